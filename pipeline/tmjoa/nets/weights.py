"""Backbones from checkpoints, and networks to and from safetensors."""

from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.nets.backbone import Backbone
from tmjoa.nets.checkpoints import BACKBONES, Checkpoint, SpecJson


def open_backbone(checkpoint: Checkpoint, shape: tuple[int, int]) -> Backbone:
    """The backbone in `checkpoint`, for images of `shape` (rows, columns)."""
    try:
        accepting = (kind for kind in BACKBONES.values() if kind.accepts(checkpoint))
        return (next(accepting, None) or BACKBONES["generic"]).open(checkpoint, shape)
    except (OSError, ValueError, SafetensorError, UnpicklingError) as error:
        folder = checkpoint.files[0].parent
        raise UserError(f"The checkpoint in {folder} is damaged: {error}") from None


def load_backbone(spec: SpecJson, weights: Path) -> Backbone:
    kind = BACKBONES[spec["kind"]]
    return kind.build(kind.spec_class(**spec), load_file(weights))


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
