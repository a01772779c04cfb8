import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.nets.builders import KINDS, open_folder, reloaded, save_checkpoint, tiny_model
from tmjoa.errors import UserError
from tmjoa.nets.backbone import BackboneSpec
from tmjoa.nets.backbones.vgg16 import Vgg16
from tmjoa.nets.backbones.vit import _block_weights, from_transformers
from tmjoa.nets.checkpoints import IMAGENET, find_checkpoint
from tmjoa.nets.classifiers import MeanClassifier
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network


def assert_fast_path_is_exact(model, shape, blocks, images):
    plain_vit = model.config.model_type == "vit"
    backbone = from_transformers(model, shape, *IMAGENET)
    options = {"interpolate_pos_encoding": True} if plain_vit else {}
    hidden = model(backbone.pixels(images), **options).last_hidden_state
    expected = hidden[:, 0]
    tail = backbone.trainable_tail(blocks).train()
    ours = tail(backbone.trunk(images, blocks))
    torch.testing.assert_close(ours, expected, atol=2e-4, rtol=1e-4)
    described = backbone.describe(images)
    torch.testing.assert_close(described["vector"], expected, atol=2e-4, rtol=1e-4)
    patches = hidden[:, 1 + getattr(model.config, "num_register_tokens", 0) :]
    last = torch.cat([expected, patches.mean(1), patches.amax(1)], 1)
    torch.testing.assert_close(described["summary"][:, -last.shape[1] :], last, atol=2e-3, rtol=0)

    direction = torch.randn_like(expected)
    (expected * direction).sum().backward()
    (ours * direction).sum().backward()
    layers = (model.layers if plain_vit else model.encoder.layer)[-blocks:]
    for layer in [*layers, model.layernorm]:
        for parameter in layer.parameters():
            parameter.data = parameter.grad
    gradients = model.layernorm.state_dict(prefix="norm.")
    for index, layer in enumerate(layers):
        gradients |= {f"blocks.{index}.{k}": v for k, v in _block_weights(layer, plain_vit).items()}
    assert gradients.keys() == dict(tail.named_parameters()).keys()
    for name, parameter in tail.named_parameters():
        assert (parameter.grad - gradients[name]).norm() <= 1e-4 * gradients[name].norm(), name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "blocks", "width"),
    [((32, 32), 1, 32), ((48, 24), 2, 32), ((32, 32), 4, 32), ((96, 96), 2, 256)],
    ids=["one block", "another size", "all blocks", "large enough for oneDNN"],
)
def test_outputs_and_gradients_equal_those_of_transformers(kind, shape, blocks, width):
    assert_fast_path_is_exact(tiny_model(kind, width), shape, blocks, torch.rand(5, 40, 40))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["google/vit-base-patch16-224", "facebook/dinov2-small", "facebook/dinov2-with-registers-base"],
)
def test_they_also_do_on_real_weights(name):
    model = transformers.AutoModel.from_pretrained(find_checkpoint(name, Path()).files[0].parent)
    torch.manual_seed(0)
    assert_fast_path_is_exact(model, (112, 112), 2, torch.rand(2, 40, 40))


def test_grey_scale_comes_from_the_checkpoint_and_nothing_is_cropped(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints / "dinov2", tmp_path / "own")
    processor = {"image_mean": [0.2] * 3, "image_std": [0.4] * 3, "crop_size": 16}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    image = torch.zeros(1, 32, 32)
    image[0, 0, 0] = 1
    pixels = open_folder(folder).pixels(image)
    assert pixels[0, :, 0, :2].flatten().tolist() == pytest.approx([2, -0.5] * 3)


def test_missing_weights_are_never_made_up(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints / "vit", tmp_path / "short")
    tensors = load_file(folder / "model.safetensors")
    del tensors["layernorm.weight"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(UserError, match=r"lacks weights, such as layernorm\.weight"):
        open_folder(folder)


def test_a_checkpoint_runs_none_of_its_code(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints / "dinov2", tmp_path / "coded")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Net: ...")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "custom.Net", "AutoConfig": "custom.Net"}
    (folder / "config.json").write_text(json.dumps(config))
    assert len(open_folder(folder).blocks) == 4

    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (folder / "model.safetensors").unlink()
    torch.save({"layernorm.weight": Writer()}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="damaged"):
        open_folder(folder)
    assert not (tmp_path / "ran").exists()


def test_a_size_that_would_drop_the_edge_is_refused(checkpoints):
    with pytest.raises(UserError, match="multiple of 8, such as 32"):
        open_folder(checkpoints / "vit", (36, 36))


def test_a_local_folder_is_recorded_without_its_path(checkpoints):
    assert find_checkpoint(str(checkpoints / "vit"), Path()).name == "vit (local folder)"


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("shape", "hidden", "total", "finetuned"),
    [((224, 224), 128, 17_926_209, 10_290_945), ((608, 224), 256, 32_147_777, 24_512_513)],
)
def test_vgg16_has_the_papers_parameters(shape, hidden, total, finetuned):
    with torch.device("meta"):
        backbone = Vgg16(BackboneSpec("vgg16", shape, *IMAGENET))
        width = backbone.describe(torch.empty(1, *shape))["vector"].shape[1]
        head = MeanClassifier(HeadSpec("mean", width, hidden=hidden))
        assert count(backbone) + count(head) == total
        assert count(Network(head, backbone.trainable_tail(1))) == finetuned


def test_lite_has_the_papers_parameters():
    network = Network(
        MeanClassifier(HeadSpec("mean", 128)),
        open_folder("vgg16-lite", (224, 224)).trainable_tail(1),
    )
    running = sum(b.numel() for name, b in network.named_buffers() if "running" in name)
    assert (count(network), count(network) + running) == (288_033, 288_929)


@pytest.mark.parametrize(("kind", "layout"), [("vgg16", "22333"), ("vgg19", "22444")])
def test_vgg_takes_weights_in_the_published_layout(tmp_path, kind, layout):
    features, channels = torch.nn.Sequential(), 3
    for convolutions, width in zip(layout, (64, 128, 256, 512, 512), strict=True):
        for _ in range(int(convolutions)):
            features.extend([torch.nn.Conv2d(channels, width, 3, padding=1), torch.nn.ReLU()])
            torch.nn.init.kaiming_normal_(features[-2].weight)
            channels = width
        features.append(torch.nn.MaxPool2d(2))
    save_file(features.state_dict(prefix="features."), tmp_path / "model.safetensors")
    config = {"architecture": kind, "pretrained_cfg": {"mean": IMAGENET[0], "std": IMAGENET[1]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    backbone, images = open_folder(tmp_path, (64, 32)), torch.rand(2, 64, 32)
    ours = backbone.shared_tail(1)(backbone.trunk(images, 1))
    torch.testing.assert_close(
        ours, features(backbone.pixels(images)).flatten(1), atol=1e-3, rtol=0
    )


def test_efficientnet_equals_that_of_transformers_and_is_rebuilt_from_its_spec(tmp_path):
    config = transformers.EfficientNetConfig(
        width_coefficient=0.25, depth_coefficient=0.25, hidden_dim=320
    )
    torch.manual_seed(0)
    model, images = transformers.EfficientNetModel(config), torch.rand(6, 64, 64)
    images *= torch.linspace(0, 1, 6)[:, None, None]
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.BatchNorm2d):
            module.reset_parameters()
            module.momentum = 1.0
    model.train()(images[:, None].repeat(1, 3, 1, 1) * 2 - 1)  # sets the running statistics
    save_checkpoint(model.eval(), tmp_path, ([0.5] * 3, [0.5] * 3))
    opened = open_folder(tmp_path, (64, 64))
    backbone = reloaded(opened, tmp_path)
    expected = model(backbone.pixels(images)).pooler_output
    assert expected.std(0).mean() > 0.01
    ours = backbone.trainable_tail(2).train()(backbone.trunk(images, 2))
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)
