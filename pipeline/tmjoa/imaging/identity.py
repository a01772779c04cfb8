"""A scan's identity: a hash of its voxels that every faithful copy of it shares.

Saved splits and bundles are keyed by it, so what it returns for an array must never change.
For that reason it uses nothing else of this package.
"""

import hashlib
import json
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

HEX_DIGITS = 20
# Points along each axis, by the number of axes. An array no longer than this is read whole.
LATTICE_POINTS = {2: 512, 3: 64}
# With so few grey values an array is a mask, whose shape may lie between the lattice's points.
MASK_VALUES = 16
# The rescale intercepts in use (-1000, -1024, -8192, -32768) are all multiples of this.
INTERCEPT_STEP = 8


def scan_identity(voxels: NDArray[Any]) -> str:
    """Hash a 2D or 3D array of grey values, as its file stores them.

    The order and direction of the axes and the number type do not count. Grey values count by
    their rank, so that a rescale's rounding does not, nor whether its intercept was added.
    A copy that was resampled, cropped or compressed with loss has another identity.

    >>> scan = np.arange(24).reshape(2, 3, 4) ** 2
    >>> scan_identity(scan) == scan_identity(scan.T[::-1] - 1024.0)
    True
    """
    voxels = np.atleast_2d(np.squeeze(voxels))
    lattice = voxels[np.ix_(*(_points(size, LATTICE_POINTS[voxels.ndim]) for size in voxels.shape))]
    values = np.nan_to_num(lattice.astype(np.float32), copy=False, posinf=0, neginf=0)
    levels, ranks = np.unique(values, return_inverse=True)
    lowest, highest = float(levels[0]), float(levels[-1])
    summary: list[object] = [sorted(voxels.shape), round(lowest) % INTERCEPT_STEP]
    if len(levels) <= MASK_VALUES:
        outline = _profiles(voxels > np.fmin.reduce(lattice, axis=None))
        summary += [round(highest - lowest), sorted(min(each, each[::-1]) for each in outline)]
    content = json.dumps(summary).encode() + _in_standard_order(ranks.astype("<u4"))
    return hashlib.sha256(content).hexdigest()[:HEX_DIGITS]


def _points(size: int, count: int) -> NDArray[np.intp]:
    """Indices spread along an axis, which are the same ones when counted from its other end."""
    if size <= count:
        return np.arange(size)
    first_half = np.arange(count // 2) * (size - 1) // (count - 1)
    return np.concatenate([first_half, size - 1 - first_half[::-1]])


def _profiles(array: NDArray[Any]) -> list[list[int]]:
    """For each axis, the sum of every slice across it."""
    axes = set(range(array.ndim))
    return [array.sum(tuple(axes - {axis}), np.int64).tolist() for axis in range(array.ndim)]


def _in_standard_order(ranks: NDArray[Any]) -> bytes:
    """The array's bytes, in whichever order and direction of axes sorts first."""
    profiles = _profiles(ranks)
    views = [
        (
            [profiles[axis][::step] for axis, step in zip(order, steps, strict=True)],
            ranks.transpose(order)[tuple(slice(None, None, step) for step in steps)],
        )
        for order in permutations(range(ranks.ndim))
        for steps in product((1, -1), repeat=ranks.ndim)
    ]
    # The profiles nearly always decide, which saves copying the array in all 48 orders.
    first = min(key for key, _ in views)
    return min(view.tobytes() for key, view in views if key == first)
