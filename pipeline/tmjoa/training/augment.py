"""Random flips, turns, shifts and brightness for grey images."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Augmentation:
    """Each number is the largest change in either direction; shares are of the image or value."""

    flip: bool = True
    rotation_deg: float = 10
    shift: float = 0
    zoom: float = 0
    shear_deg: float = 0
    brightness: float = 0


def augment(images: Tensor, limits: Augmentation, generator: torch.Generator) -> Tensor:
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
