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
        if corners < (2 if (rows > value).any() else 6) or not (rows < value).any():
            continue
        # A crop's rim can lie across any axis.
        probes = (probe(np.moveaxis(voxels, axis, 2)) for axis in (2, 1, 0))
        if any(_ends_abruptly(each, value) for each in probes):
            return value
    return None


def _ends_abruptly(rows: NDArray[Any], value: float) -> bool:
    """Whether `value` runs in from the ends of the rows, up to a sharp rim, and is not air."""
    rows = np.concatenate([rows, rows[:, ::-1]])
    equal = rows == value
    outside = np.logical_and.accumulate(equal, axis=1)
    if 2 * outside.mean() < 0.03 or len(np.unique(rows)) <= TEXTURED_VALUES:
        return False
    # The flat background of a noiseless image fades into what it surrounds.
    rim = equal.argmin(axis=1)
    crossing = np.flatnonzero((rim > 0) & (rim < rows.shape[1] - 2))
    if not crossing.size:
        return False
    first, third = (np.median(np.abs(rows[crossing, rim[crossing] + n] - value)) for n in (0, 2))
    air, soft, _ = grey_levels(rows[~equal])
    is_air = abs(value - air) < 0.1 * (soft - air)
    return bool(first > 0.5 * third and not is_air)
