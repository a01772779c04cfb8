"""Small random models of other architectures, through the one generic wrapper."""

import shutil

import pytest
import torch
import transformers

from tests.nets.builders import open_folder, randomised, reloaded, save_checkpoint, tiny_model
from tmjoa.errors import UserError
from tmjoa.nets.classifiers import MeanClassifier
from tmjoa.nets.gradient_maps import gradient_evidence
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network

SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
SIZES |= {"image_size": 32, "patch_size": 8, "intermediate_size": 48}
SWIN = {"image_size": 32, "patch_size": 4, "embed_dim": 16, "window_size": 4}
# model type -> its settings, and the tokens before its patches
MODELS = {
    "dinov3_vit": (SIZES | {"num_register_tokens": 4, "use_gated_mlp": True}, 5),
    "dinov2": (SIZES | {"use_swiglu_ffn": True}, 1),
    "deit": (SIZES, 2),
    "beit": (SIZES | {"use_shared_relative_position_bias": True}, 1),
    "siglip_vision_model": (SIZES, 0),
    "swin": (SWIN | {"depths": [2, 2], "num_heads": [2, 4]}, 0),
}


def saved(folder, kind, settings):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings))
    save_checkpoint(randomised(model), folder, ([0.4] * 3, [0.3] * 3))
    return model


@pytest.mark.parametrize("kind", MODELS)
def test_outputs_and_gradients_are_the_models_own_after_storing(tmp_path, kind):
    settings, prefix = MODELS[kind]
    model, images = saved(tmp_path, kind, settings), torch.rand(3, 32, 32)
    backbone = reloaded(open_folder(tmp_path), tmp_path)
    assert (backbone.spec.kind, backbone.spec.prefix) == ("generic", prefix)
    tokens = model(((images - 0.4) / 0.3)[:, None].expand(-1, 3, -1, -1)).last_hidden_state
    expected = tokens[:, 0] if prefix else tokens.mean(1)
    torch.testing.assert_close(backbone.describe(images)["vector"], expected, atol=1e-4, rtol=0)

    tail = backbone.trainable_tail(1).train()
    ours, direction = tail(backbone.trunk(images, 1)), torch.randn_like(expected)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)
    for output in (ours, expected):
        (output * direction).sum().backward()
    last = backbone.blocks[-1].layer
    place = next(name for name, module in backbone.model.named_modules() if module is last)
    for name, theirs in model.get_submodule(place).named_parameters():
        gradient = tail.blocks[-1].layer.get_parameter(name).grad
        torch.testing.assert_close(gradient, theirs.grad, atol=1e-4, rtol=1e-3)

    network = Network(MeanClassifier(HeadSpec("mean", expected.shape[1])))
    found = gradient_evidence(backbone, network, lambda: backbone.describe(images)["vector"])
    assert found.heat.shape == (3, 4, 4)
    assert found.heat.std() > 0


def test_an_autoencoder_keeps_all_its_patches_in_order(tmp_path):
    model, pixels = saved(tmp_path, "vit_mae", SIZES), torch.rand(1, 3, 32, 32)
    embeddings = model.embeddings
    expected = embeddings.patch_embeddings(pixels) + embeddings.position_embeddings[:, 1:]
    torch.testing.assert_close(open_folder(tmp_path).stem(pixels)[:, 1:], expected)


def test_the_image_half_of_a_model_of_images_and_text_is_taken(tmp_path):
    text = {name: SIZES[name] for name in SIZES if name not in ("image_size", "patch_size")}
    model = saved(tmp_path, "clip", {"vision_config": SIZES, "text_config": text})
    backbone, images = reloaded(open_folder(tmp_path, (48, 32)), tmp_path), torch.rand(2, 48, 32)
    tokens = model.vision_model(backbone.pixels(images), interpolate_pos_encoding=True)[0]
    torch.testing.assert_close(backbone.describe(images)["vector"], tokens[:, 0], atol=1e-4, rtol=0)


def test_a_sharded_checkpoint_gives_the_whole_ones_weights_and_needs_every_shard(
    checkpoints, tmp_path
):
    shutil.copytree(checkpoints / "dinov2", tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    tiny_model("dinov2").save_pretrained(tmp_path, max_shard_size="40KB")
    shards = sorted(tmp_path.glob("model-*.safetensors"))
    assert len(shards) > 2
    whole = open_folder(checkpoints / "dinov2")
    torch.testing.assert_close(open_folder(tmp_path).weights(), whole.weights())
    shards[1].unlink()
    with pytest.raises(UserError, match="all of its shards"):
        open_folder(tmp_path)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("resnet", {"hidden_sizes": [8], "depths": [1]}),
        ("convnext", {"hidden_sizes": [8], "depths": [1], "num_stages": 1}),
    ],
)
def test_a_model_without_patch_tokens_is_refused(tmp_path, kind, settings):
    saved(tmp_path, kind, settings)
    with pytest.raises(UserError, match=f"is a {kind}, which .*patch tokens"):
        open_folder(tmp_path)
