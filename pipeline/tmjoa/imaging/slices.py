"""The 2D slices of a box that make up a bag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.volume import Volume

# For each plane, the box axis (0 is x, 1 is y, 2 is z) along its columns, its rows and across it.
PLANE_AXES = {"axial": (0, 1, 2), "sagittal": (1, 2, 0), "coronal": (0, 2, 1)}


@dataclass(frozen=True)
class Slices:
    """`images[n, row, column]` lies at `affines[n] @ (column, row, 0, 1)` in the scan, in LPS."""

    images: NDArray[np.uint8]
    affines: NDArray[np.float64]


def cut_slices(box: Volume, planes: Sequence[str], count: int, span: float) -> Slices:
    """Cut `count` evenly spaced slices per plane from the middle `span` (0 to 1) of a cube.

    Slices face as radiologists view them: axial with the front at the top, sagittal with the
    front on the left, and the patient's right on the left. Each is the box's own layer nearest
    the middle of one of `count` equal slabs, so none is blurred.
    """
    size = len(box.voxels)
    middles = size / 2 + span * size * ((np.arange(count) + 0.5) / count - 0.5)
    layers = np.clip(np.floor(middles + 1e-6), 0, size - 1).astype(int)
    images, affines = [], []
    for plane in planes:
        columns, rows, across = PLANE_AXES[plane]
        stack = box.voxels.transpose(2 - across, 2 - rows, 2 - columns)
        affine = box.affine[:, [columns, rows, across, 3]]
        if rows == 2:  # z grows upwards, and rows downwards.
            stack = stack[:, ::-1]
            affine[:, 3] += affine[:, 1] * (size - 1)
            affine[:, 1] *= -1
        for layer in layers:
            images.append(stack[layer])
            affines.append(np.column_stack([affine[:, :3], affine @ (0, 0, layer, 1)]))
    return Slices(np.stack(images), np.stack(affines))
