"""Random flips, turns, shifts and brightness for grey images."""

import math
import zlib
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.nets.frozen import as_images

if TYPE_CHECKING:
    from tmjoa.params import AugmentSettings


def augmented_view(bag: NDArray[np.uint8], view: int, limits: "AugmentSettings") -> Tensor:
    """The bag's augmented copy of that number, by draws that its pixels alone decide."""
    generator = torch.Generator().manual_seed(zlib.crc32(bag.tobytes(), view))
    return augment(as_images(bag), limits, generator)


def augment(images: Tensor, limits: "AugmentSettings", generator: torch.Generator) -> Tensor:
    """Change each of (images, rows, columns), in 0..1, in its own way."""
    count, rows, columns = images.shape
    draws = torch.rand(7, count, generator=generator) * 2 - 1
    flip, turn, zoom, shear, across, down, gain = draws
    mirror = torch.where(flip < 0, -1.0, 1.0) if limits.flip else torch.ones(count)
    angle = turn * math.radians(limits.rotation_deg)
    cos, sin = (part * (1 + zoom * limits.zoom) for part in (angle.cos(), angle.sin()))
    slant = (shear * math.radians(limits.shear_deg)).tan()
    # The grid spans -1..1 on both axes, so turning an oblong image needs its aspect.
    aspect = rows / columns
    transform = torch.stack(
        [
            *(cos * mirror, (cos * slant - sin) * aspect, 2 * across * limits.shift),
            *(sin * mirror / aspect, sin * slant + cos, 2 * down * limits.shift),
        ],
        dim=1,
    ).to(images.device)
    grid = functional.affine_grid(transform.view(count, 2, 3), [count, 1, rows, columns], False)
    moved = functional.grid_sample(images[:, None], grid, align_corners=False)[:, 0]
    gains: Tensor = 1 + gain * limits.brightness
    return (moved * gains.to(images.device)[:, None, None]).clamp(0, 1)
