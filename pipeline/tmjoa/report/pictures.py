"""Small pictures of boxes and heat maps."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tmjoa.imaging.slices import cut_slices
from tmjoa.imaging.volume import Volume

Pixels = NDArray[np.uint8]
PLANES = ("axial", "sagittal", "coronal")
# Weak evidence is red and faint, strong evidence yellow and solid.
WEAK, STRONG = np.array([235, 40, 20]), np.array([255, 235, 60])
OPACITY = 0.65


def overview(box: Volume, height: int = 160, *, crosshair: bool = False) -> Pixels:
    """The three planes through the middle of a box side by side, or a 2D scan's one image."""
    flat = len(box.voxels) == 1
    images = box.voxels if flat else cut_slices(box, PLANES, 1, 1).images
    width = round(height * images.shape[2] / images.shape[1])
    panels = [np.array(Image.fromarray(image).resize((width, height))) for image in images]
    if crosshair and not flat:
        ticks = np.r_[: height // 12, -height // 12 : 0]
        for panel in panels:
            panel[height // 2, ticks] = panel[ticks, width // 2] = 255
    return np.hstack(panels)


def overlay(image: Pixels, heat: NDArray[np.float32]) -> Pixels:
    """Colour a grey image by `heat`, of the same shape and in 0..1."""
    strength = heat[..., None]
    colour = WEAK + (STRONG - WEAK) * strength
    grey = image[..., None]
    return np.asarray(grey + OPACITY * strength * (colour - grey), np.uint8)


def colour_bar(steps: int = 128) -> Pixels:
    """What `overlay` makes of mid grey, from no heat to the most."""
    return overlay(np.full((1, steps), 110, np.uint8), np.linspace(0, 1, steps, dtype="f4")[None])


def mosaic(maps: NDArray[np.float32], columns: int = 8, cell: int = 56) -> Pixels:
    """Activation maps (a multiple of `columns`, rows, columns) in a grid, on one grey scale."""
    maps = maps.clip(min=0)  # EfficientNet's activation dips below zero
    grey = (255 * np.sqrt(maps / max(float(maps.max()), 1e-9))).astype(np.uint8)
    size = (cell, round(cell * maps.shape[1] / maps.shape[2]))
    cells = [
        np.array(Image.fromarray(each).resize(size, Image.Resampling.NEAREST)) for each in grey
    ]
    framed = [np.pad(each, 1, constant_values=90) for each in cells]
    return np.block([framed[first : first + columns] for first in range(0, len(framed), columns)])
