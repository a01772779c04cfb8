"""The constant that scanners put outside the field they reconstruct.

It is found from the voxels, since PixelPaddingValue is often absent and converters drop it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.intensity import TEXTURED_VALUES, grey_levels, low_padding
from tmjoa.imaging.volume import Volume

PROBED_SLICES = 12
LEAST_SHARE = 0.02  # of the voxels, that bright padding must fill to be found


def probe(voxels: NDArray[Any]) -> NDArray[Any]:
    """Whole rows from all over a scan, shape (rows, i), found without reading much of it."""
    slices = np.linspace(0, len(voxels) - 1, PROBED_SLICES).astype(int)
    return voxels[slices, :: 1 + voxels.shape[1] // 64].reshape(-1, voxels.shape[2])


def mark_padding(volume: Volume) -> Volume:
    """The same scan with `padding` set, if it has any."""
    rows = probe(volume.voxels)
    if (padding := _filler(volume.voxels, rows)) is None:
        return replace(volume, padding=low_padding(rows))
    # Tissue can have this value too, as with 0 in HU. The field is convex, so padding runs in
    # from the ends of a row; the other voxels move to the next value down.
    voxels = np.require(volume.voxels, requirements="W")
    is_float = voxels.dtype.kind == "f"
    below = np.nextafter(np.float32(padding), np.float32(-np.inf)) if is_float else padding - 1
    for plane in voxels:
        equal = plane == padding
        outside = np.logical_and.accumulate(equal, axis=1)
        outside |= np.logical_and.accumulate(equal[:, ::-1], axis=1)[:, ::-1]
        plane[equal & ~outside] = below
    return replace(volume, voxels=voxels, padding=padding)


def _filler(voxels: NDArray[Any], rows: NDArray[Any]) -> float | None:
    """Padding that is brighter than air. A whole field has it in most corners, a crop in two."""
    values, counts = np.unique(voxels[np.ix_([0, -1], [0, -1], [0, -1])], return_counts=True)
    for value, corners in zip(map(float, values), counts, strict=True):
        # Bone that saturates the grey scale can fill a crop's corners too.
        fills = corners >= (2 if (rows > value).any() else 6) and (rows < value).any()
        textured = fills and len(np.unique(rows)) > TEXTURED_VALUES
        if textured and _ends_abruptly(voxels, value):
            air, soft, _ = grey_levels(rows[rows != value])
            if abs(value - air) >= 0.1 * (soft - air):
                return value
    return None


def _ends_abruptly(voxels: NDArray[Any], value: float) -> bool:
    """Whether `value` runs in from the scan's sides to a sharp rim."""
    for axis in (2, 1, 0):  # a crop's rim can lie across any one of them
        rows = probe(np.moveaxis(voxels, axis, 2))
        rows = np.concatenate([rows, rows[:, ::-1]])
        rim = (rows == value).argmin(axis=1)
        # One voxel at the end of a row may have that value by chance.
        crossing = np.flatnonzero((rim > 1) & (rim < rows.shape[1] - 2))
        if 2 * rim[crossing].sum() >= LEAST_SHARE * rows.size:
            # The flat background of a noiseless image fades into what it surrounds.
            steps = (np.abs(rows[crossing, rim[crossing] + n] - value) for n in (0, 2))
            first, third = map(np.median, steps)
            return bool(first > 0.5 * third)
    return False
