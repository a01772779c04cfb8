"""Put parallel slices, wherever each lies, on one regular grid."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.identity import scan_identity
from tmjoa.imaging.limits import check_shape
from tmjoa.imaging.padding import mark_padding
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Volume

SAME_PLACE_MM = 1e-3
# Positions are written with few decimals; this share of a voxel is put down to rounding.
ROUNDING = 0.2
# A step this many times the usual one on both sides of it has lost a slice.
GAP_STEPS = 1.6
NEIGHBOURS = 7


def stack_slices(slices: Volume, axes: NDArray[Any], positions: NDArray[Any]) -> Volume:
    """Place `slices.voxels[n]`, whose first pixel lies at `positions[n]` (LPS), in any order.

    `axes`, shape (3, 2), holds the steps to the next column and row. Gantry tilt becomes a shear
    of the affine. Only uneven or missing slices are interpolated.
    """
    normal = np.cross(*axes.T)
    heights = positions @ (normal / np.linalg.norm(normal))
    if heights[0] > heights[-1]:  # Keeping the order of the files saves a copy.
        heights = -heights
    order = _without_repeats(slices.voxels, heights)
    notes = list(slices.notes)
    if repeats := len(heights) - len(order):
        notes.append(f"{repeats} repeated slices were left out")
    positions, heights = positions[order], heights[order] - heights[order[0]]
    steps = np.diff(heights)
    missing = _missing(steps)
    if missing.any():
        places = ", ".join(f"{z:.1f}" for z in positions[:-1][missing > 0, 2][:5])
        notes.append(f"{missing.sum()} slices are missing, next to z = {places} mm")

    count = len(order) + int(missing.sum())
    slots = np.concatenate([[0], np.cumsum(missing + 1)])
    if np.abs(heights / heights[-1] * (count - 1) - slots).max() > ROUNDING:
        notes.append(f"the slices are {steps.min():.2g} to {steps.max():.2g} mm apart")
        finest = max(np.quantile(steps, 0.1), np.median(steps) / 4)
        # Few of the new slices meet an old one, so a finer step keeps the blur small.
        count = round(heights[-1] / max(finest / 2, min(finest, 0.5))) + 1
        slots = heights / heights[-1] * (count - 1)
    check_shape((count, *slices.voxels.shape[1:]))

    affine = np.eye(4)
    affine[:3] = np.column_stack([axes, (positions[-1] - positions[0]) / (count - 1), positions[0]])
    on_line = positions[0] + np.outer(heights / heights[-1], positions[-1] - positions[0])
    shifts = (positions - on_line) @ np.linalg.pinv(axes).T
    shifts[np.abs(shifts).max(axis=1) <= ROUNDING] = 0
    voxels = slices.voxels
    if not np.array_equal(order, np.arange(len(voxels))):
        voxels = voxels[order]
    # Converters stack the slices as they are, so the identity is taken before interpolating.
    slices = replace(slices, identity=scan_identity(voxels))
    if shifts.any() or not np.array_equal(slots, np.arange(len(order))):
        voxels = _interpolate(voxels, slots, shifts)
    gaps = tuple((float(slots[n]), float(slots[n + 1])) for n in np.flatnonzero(missing))
    return replace(slices, voxels=voxels, affine=affine, gaps=gaps, notes=tuple(notes))


def _without_repeats(voxels: NDArray[Any], heights: NDArray[Any]) -> NDArray[np.intp]:
    """The indices of the slices from the lowest up, with one for each place."""
    order = np.argsort(heights, kind="stable")
    repeated = np.diff(heights[order]) < SAME_PLACE_MM
    pairs = zip(order[:-1][repeated], order[1:][repeated], strict=True)
    # Stitched scans overlap by a slice or two; more than that is a second scan.
    if sum(not np.array_equal(voxels[a], voxels[b]) for a, b in pairs) > max(2, len(order) / 20):
        raise UserError(
            "its series holds different images at the same positions, as two scans would; "
            "move each scan into a folder of its own"
        )
    return np.delete(order, np.flatnonzero(repeated) + 1)


def _missing(steps: NDArray[Any]) -> NDArray[np.intp]:
    """How many slices each step has lost. A lasting change of step is the protocol, not a loss."""
    missing = np.zeros(len(steps), np.intp)
    for n in np.flatnonzero(steps > GAP_STEPS * steps.min()):
        sides = steps[max(n - NEIGHBOURS, 0) : n], steps[n + 1 : n + 1 + NEIGHBOURS]
        usual = max(np.sort(side)[(len(side) - 1) // 2] for side in sides if len(side))
        if steps[n] > GAP_STEPS * usual:
            missing[n] = round(steps[n] / usual) - 1
    return missing


def _interpolate(voxels: NDArray[Any], slots: NDArray[Any], shifts: NDArray[Any]) -> NDArray[Any]:
    """Slices at whole k, from `voxels` at k = `slots`, moved in plane by `shifts` (i, j)."""
    marked = mark_padding(Volume(voxels, np.eye(4)))
    voxels, padding = marked.voxels, marked.padding
    fill = np.fmin.reduce(voxels, axis=None) if padding is None else padding

    def placed(n: int) -> NDArray[Any]:
        if not shifts[n].any():
            return np.asarray(voxels[n], np.float32)
        grid = np.eye(4)
        grid[:2, 3] = -shifts[n]
        one = voxels[n, None]
        moved = sample(Volume(one, np.eye(4), padding), grid, one.shape)
        return np.nan_to_num(moved, nan=fill).squeeze(0)

    result = np.empty((round(slots[-1]) + 1, *voxels.shape[1:]), voxels.dtype)
    for k, place in enumerate(np.interp(range(len(result)), slots, range(len(slots)))):
        below, share = int(place), np.float32(place % 1)
        plane = placed(below)
        if share:
            above = placed(below + 1)
            mixed = plane + share * (above - plane)
            if padding is not None:  # Tissue mixed with padding would be neither.
                nearer = plane if share < 0.5 else above
                np.copyto(mixed, nearer, where=(plane == padding) | (above == padding))
            plane = mixed
        result[k] = plane if voxels.dtype.kind == "f" else np.rint(plane)
    return result
