"""A bag of images through the frozen part of a backbone. Training and prediction both call this.

With the backbone's own module, this is all the code in the key of a stored feature.
"""

from collections.abc import Collection

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.nets.arithmetic import arithmetic
from tmjoa.nets.backbone import POOLED, Backbone
from tmjoa.nets.device import to_device


def as_images(bag: NDArray[np.uint8]) -> Tensor:
    """(..., rows, columns) bytes -> 0..1 on the device."""
    return to_device(torch.tensor(bag)) * (1 / 255)  # as CUDA would divide


@torch.no_grad()
def frozen_features(
    backbone: Backbone,
    images: Tensor,
    tail_blocks: int,
    precision: str = "float32",
    features: Collection[str] = POOLED,
) -> dict[str, Tensor]:
    """What the store keeps of `images`, rounded to float16 as it does.

    That is the "tokens" that enter the last `tail_blocks` blocks or, if there are none to train,
    the `features` of frozen heads. Patch tokens are bytes already.
    """
    batches, frozen = images.split(backbone.images_at_once()), backbone.frozen(precision)
    with arithmetic(precision if frozen is backbone else "float32"):
        parts = [unrounded_features(frozen, batch, tail_blocks, features) for batch in batches]
    joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return {name: _as_stored(t) if t.is_floating_point() else t for name, t in joined.items()}


def _as_stored(features: Tensor) -> Tensor:
    stored = features.half()
    if not all(end.isfinite() for end in stored.aminmax()):
        raise UserError(
            "The backbone gave values that float16 cannot hold. Check its `mean` and `std` in "
            "params.yaml, or use another checkpoint."
        )
    return stored


def unrounded_features(
    backbone: Backbone, images: Tensor, tail_blocks: int, features: Collection[str] = POOLED
) -> dict[str, Tensor]:
    if tail_blocks:
        return {"tokens": backbone.trunk(images, tail_blocks)}
    return backbone.describe(images, features)
