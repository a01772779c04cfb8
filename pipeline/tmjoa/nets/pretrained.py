"""A downloaded checkpoint as one of our backbones."""

import json
from collections.abc import Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.nets.backbone import Backbone, through
from tmjoa.nets.checkpoints import LITE
from tmjoa.nets.efficientnet import EfficientNet
from tmjoa.nets.vgg import CONVOLUTIONS, Vgg, VggLite
from tmjoa.nets.weights import build_backbone

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
HALVES = {"mean": [0.5] * 3, "std": [0.5] * 3}
# model_type -> its transformers class, and the grey scale that its image processor defaults to
CLASSES = {
    "vit": ("ViTModel", HALVES),
    "dinov2": ("Dinov2Model", IMAGENET),
    "dinov2_with_registers": ("Dinov2WithRegistersModel", IMAGENET),
    "efficientnet": ("EfficientNetModel", HALVES),
}


def open_checkpoint(files: Sequence[Path], shape: tuple[int, int]) -> Backbone:
    """The backbone in `files` (see `checkpoint_files`), for images of `shape` (rows, columns)."""
    if not files:
        spec = {"kind": LITE, "shape": list(shape), "mean": [0.0] * 3, "std": [1.0] * 3}
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return build_backbone(spec, VggLite(spec).state_dict())
    try:
        config, *processor = (json.loads(path.read_bytes()) for path in files[:-1])
        if config.get("model_type") in CLASSES:
            return _open_transformers(
                files[0].parent, config["model_type"], dict(*processor), shape
            )
        if config.get("architecture") in CONVOLUTIONS:
            return _open_vgg(files[-1], config, shape)
    except (OSError, ValueError, SafetensorError, UnpicklingError) as error:
        raise UserError(f"The checkpoint in {files[0].parent} is damaged: {error}") from None
    raise UserError(
        f"The checkpoint in {files[0].parent} is a "
        f"{config.get('model_type') or config.get('architecture')}; "
        f"a backbone must be one of {', '.join([*CLASSES, *CONVOLUTIONS])}."
    )


def _open_vgg(weights: Path, config: dict[str, Any], shape: tuple[int, int]) -> Backbone:
    if min(shape) < 32:
        raise UserError(f"VGG needs an image_size of at least 32, not {min(shape)}.")
    scale = {key: config["pretrained_cfg"][key] for key in IMAGENET}
    spec = {"kind": config["architecture"], "shape": list(shape), **scale}
    theirs = load_file(weights)
    numbers = sorted({int(name.split(".")[1]) for name in theirs if name.startswith("features.")})
    tensors = [theirs[f"features.{n}.{part}"] for n in numbers for part in ("weight", "bias")]
    with torch.device("meta"):
        names = Vgg(spec).state_dict()
    return build_backbone(spec, dict(zip(names, tensors, strict=True)))


def _open_transformers(
    folder: Path, kind: str, processor: dict[str, Any], shape: tuple[int, int]
) -> Backbone:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    class_name, scale = CLASSES[kind]
    scale = {key: processor.get(f"image_{key}", default) for key, default in scale.items()}
    # ViTModel's pooler is untrained, and absent from most checkpoints.
    options = {"add_pooling_layer": False} if kind == "vit" else {}
    model, report = getattr(transformers, class_name).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    if missing := sorted(name for name in report["missing_keys"] if "mask_token" not in name):
        raise UserError(f"The checkpoint in {folder} lacks weights, such as {missing[0]}.")
    if kind != "efficientnet":
        return from_transformers(model, shape, scale)
    if processor.get("include_top"):  # its processor then divides by the deviation twice
        scale["std"] = [deviation**2 for deviation in scale["std"]]
    config = {k: v for k, v in model.config.to_diff_dict().items() if "label" not in k}
    spec = {"kind": kind, "shape": list(shape), **scale, "config": config}
    return build_backbone(spec, EfficientNet(spec, model).state_dict())


@torch.no_grad()
def from_transformers(model: Any, shape: tuple[int, int], scale: dict[str, Any]) -> Backbone:
    """Take over the weights of a transformers model, and check that ours gives its output."""
    config = model.eval().config
    patch, plain_vit = config.patch_size, config.model_type == "vit"
    if shape[0] % patch or shape[1] % patch:
        raise UserError(
            f"image_size {shape[0]} x {shape[1]} would drop the edge of each image: this "
            f"backbone needs a multiple of {patch}, such as {max(1, shape[0] // patch) * patch}."
        )
    if getattr(config, "use_swiglu_ffn", False) or config.num_channels != 3:
        raise UserError("Backbones with SwiGLU blocks or without three channels are not supported.")
    options = {"interpolate_pos_encoding": True} if plain_vit else {}
    blank = torch.zeros(1, 3, *shape, device=model.device)
    tensors = {
        "patches.weight": model.embeddings.patch_embeddings.projection.weight.flatten(1),
        "offsets": model.embeddings(blank, **options)[0],
        **model.layernorm.state_dict(prefix="norm."),
    }
    for index, layer in enumerate(model.layers if plain_vit else model.encoder.layer):
        tensors |= {f"blocks.{index}.{k}": v for k, v in _block_weights(layer, plain_vit).items()}
    spec = {
        "kind": "vit",
        "shape": list(shape),
        **scale,
        "patch": patch,
        "prefix": 1 + getattr(config, "num_register_tokens", 0),
        "width": config.hidden_size,
        "mlp_width": len(tensors["blocks.0.expand.bias"]),
        "depth": config.num_hidden_layers,
        "heads": config.num_attention_heads,
        "eps": config.layer_norm_eps,
        "layer_scale": not plain_vit,
    }
    backbone = build_backbone(spec, {name: t.detach().clone() for name, t in tensors.items()})

    probe = torch.rand(blank.shape, generator=torch.Generator().manual_seed(0))
    expected = model(probe.to(model.device), **options).last_hidden_state[:, 0].cpu()
    tokens = backbone.stem(probe.to(next(backbone.parameters()).device))
    ours = backbone.shared_tail(1)(through(backbone.blocks[:-1], tokens)).cpu()
    if (ours - expected).abs().max() > 1e-3 * expected.abs().max():
        raise UserError("This checkpoint's blocks differ from the standard ViT and DINOv2 ones.")
    return backbone


def _block_weights(layer: Any, plain_vit: bool) -> dict[str, Tensor]:
    attention = layer.attention
    qkv = (attention.q_proj, attention.k_proj, attention.v_proj)
    modules = {
        "norm1": layer.layernorm_before if plain_vit else layer.norm1,
        "norm2": layer.layernorm_after if plain_vit else layer.norm2,
        "mix": attention.o_proj,
        "expand": layer.mlp.fc1,
        "reduce": layer.mlp.fc2,
    }
    tensors = {
        f"{name}.{part}": tensor
        for name, module in modules.items()
        for part, tensor in module.state_dict().items()
    }
    tensors["qkv.weight"] = torch.cat([p.weight for p in qkv])
    tensors["qkv.bias"] = torch.cat(
        [p.weight.new_zeros(p.out_features) if p.bias is None else p.bias for p in qkv]
    )
    if not plain_vit:
        tensors["scales"] = torch.stack([layer.layer_scale1.lambda1, layer.layer_scale2.lambda1])
    return tensors
