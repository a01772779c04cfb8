"""Networks to and from safetensors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device
from tmjoa.nets.efficientnet import EfficientNet
from tmjoa.nets.vgg import Vgg, VggLite
from tmjoa.nets.vit import Vit

KINDS: dict[str, type[Backbone]] = {
    "vit": Vit,
    "vgg16": Vgg,
    "vgg19": Vgg,
    "vgg16-lite": VggLite,
    "efficientnet": EfficientNet,
}


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})


def build_backbone(spec: dict[str, Any], tensors: Mapping[str, Tensor]) -> Backbone:
    with torch.device("meta"):  # skips drawing random weights that would be overwritten
        backbone = KINDS[spec["kind"]](spec)
    # Convolutions run channels-last, and would otherwise reorder their weights at every call.
    last = {
        n: t.contiguous(memory_format=torch.channels_last)
        for n, t in tensors.items()
        if t.ndim == 4
    }
    backbone.load_state_dict({**tensors, **last}, assign=True)
    return backbone.requires_grad_(False).eval().to(device())


def load_backbone(spec: dict[str, Any], path: Path) -> Backbone:
    return build_backbone(spec, load_file(path))
