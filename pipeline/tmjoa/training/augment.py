"""Random flips, turns, shifts and brightness for grey images and boxes."""

import math
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.nets.device import device
from tmjoa.nets.frozen import as_images

if TYPE_CHECKING:
    from tmjoa.params import AugmentSettings


@dataclass(frozen=True)
class SlicedBox:
    """Pixel (column, row) of slice n is voxel (i, j, k) = `to_box[n] @ (column, row, 0, 1)`."""

    voxels: NDArray[np.uint8]  # a cube, indexed [k, j, i]
    to_box: NDArray[np.float64]
    pixels: int  # a side of each slice


# What is augmented: a 3D box as a whole, or each image of a bag on its own.
Unmoved = SlicedBox | NDArray[np.uint8]


def augmented_view(unmoved: Unmoved, view: int, limits: "AugmentSettings") -> Tensor:
    """The bag's augmented copy of that number, by draws that its pixels alone decide."""
    values = unmoved.voxels if isinstance(unmoved, SlicedBox) else unmoved
    generator = torch.Generator().manual_seed(zlib.crc32(values.tobytes(), view))
    return augmented_bag(unmoved, limits, generator)


def augmented_bag(
    unmoved: Unmoved, limits: "AugmentSettings", generator: torch.Generator
) -> Tensor:
    """(slices, rows, columns), in 0..1."""
    if isinstance(unmoved, SlicedBox):
        return move_box(unmoved, limits, generator)
    return augment(as_images(unmoved), limits, generator)


def move_box(box: SlicedBox, limits: "AugmentSettings", generator: torch.Generator) -> Tensor:
    """The same slices after one turn, shift, zoom and grey change of the whole box.

    A flip swaps left and right, and no other direction. A shear lies in the axial plane.
    """
    turns, shifts, (zoom, flip, gain) = torch.rand(3, 3, generator=generator) * 2 - 1
    about = (turns * math.radians(limits.rotation_deg)).expand(3, 3)
    motion = torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3), about))
    motion *= 1 + zoom * limits.zoom
    if limits.shear_deg:
        shear = torch.rand((), generator=generator) * 2 - 1
        motion[0] += (shear * math.radians(limits.shear_deg)).tan() * motion[1]
    if limits.flip and flip < 0:
        motion[0] *= -1
    size, steps = len(box.voxels), torch.arange(float(box.pixels))
    to_box = torch.tensor(box.to_box[:, None, None, :3], dtype=torch.float32)
    places = (
        to_box[..., 0] * steps[:, None] + to_box[..., 1] * steps[:, None, None] + to_box[..., 3]
    )
    # grid_sample takes the box as -1..1, and a shift is a share of what a slice shows.
    grid = ((2 * places + 1) / size - 1) @ motion.T + 2 * shifts * limits.shift * box.pixels / size
    volume = as_images(box.voxels)[None, None]
    moved = functional.grid_sample(volume, grid[None].to(device()), align_corners=False)[0, 0]
    return (moved * float(1 + gain * limits.brightness)).clamp(0, 1)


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
