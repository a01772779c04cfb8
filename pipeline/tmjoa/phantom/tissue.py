"""From shapes to Hounsfield units on a grid of voxels.

Distances vary slowly, so they are evaluated on a coarse lattice and interpolated; edges stay sharp
because they are cut afterwards. Only the lesions are evaluated voxel by voxel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmjoa.phantom.anatomy import Anatomy, along_condyle, mandible, skull
from tmjoa.phantom.lesions import REACH_MM, Lesion, plant
from tmjoa.phantom.scanner import blur, white_noise
from tmjoa.phantom.shapes import Field, Points, inside, meet
from tmjoa.phantom.variants import Variant, plant_variants

AIR_HU = -1000.0
SOFT_HU = 40.0

_STEP = 3  # voxels between lattice points
_SLAB_VOXELS = 80_000  # small enough for the arithmetic to stay in the processor's cache
_CHANGED_HU = 150.0

Region = tuple[slice, slice, slice]


@dataclass(frozen=True)
class ScannerGrid:
    """Voxel `[k, j, i]` lies at `to_head @ (i, j, k, 1)`.

    The head's frame is LPS for a head held straight, with its origin between the condyles.
    """

    shape: tuple[int, int, int]
    spacing_mm: float
    to_head: NDArray[np.float64]


def render(
    anatomy: Anatomy,
    lesions: Mapping[int, Sequence[Lesion]],
    variants: Mapping[int, Sequence[Variant]],
    grid: ScannerGrid,
    rng: np.random.Generator,
) -> tuple[Field, list[tuple[Region, NDArray[np.bool_]]]]:
    """Return the grid's Hounsfield units and, for each joint, a region and what changed in it.

    `lesions` and `variants` are keyed by the sign of the joint's x: 1 for left, -1 for right.
    Only lesions count as a change.
    """
    lattice = [np.arange(0, size + _STEP, _STEP) for size in grid.shape]
    points = _joint_frame(anatomy, grid, lattice)
    bones = skull(anatomy, points)
    shape = points[0].shape
    fields = np.stack(
        [
            bones.outline,
            bones.brain,
            bones.cortex_mm,
            bones.air,
            bones.air_cells,
            # The walls between air cells lie where this random field is near zero.
            blur(blur(white_noise(rng, shape), 0.25), 0.1) * 4,
            anatomy.cortex_mm - 0.08 * (points[2] + 2).clip(-14, 0),
            SOFT_HU - (500 * blur(blur(white_noise(rng, shape), 0.33), 0.33)).clip(0, 130),
            mandible(anatomy, points),
        ]
    )
    fields = _refine(_refine(fields, 3, 0, grid.shape[2]), 2, 0, grid.shape[1])
    trabeculae = blur(white_noise(rng, grid.shape), 0.25)

    hu = np.empty(grid.shape, np.float32)
    planes = _STEP * max(1, _SLAB_VOXELS // hu[:_STEP].size)
    for start in range(0, len(hu), planes):
        stop = min(start + planes, len(hu))
        slab = _refine(fields, 1, start, stop)
        hu[start:stop] = _compose(anatomy, slab, trabeculae[start:stop])

    changes = []
    for sign, planted in lesions.items():
        region = k, j, i = _around_condyle(anatomy, grid, sign)
        healthy: NDArray[np.floating] = hu[region].copy()
        if planted or variants[sign]:
            box = _refine(fields[:, :, j, i], 1, k.start, k.stop)
            points = _joint_frame(anatomy, grid, [np.arange(s.start, s.stop) for s in region])
            points = along_condyle(anatomy, points)
            box[-1], islands, spaces = plant_variants(anatomy, variants[sign], points, box[-1])
            healthy = _compose(anatomy, box, trabeculae[region], islands, spaces)
            box[-1], dense, lost = plant(anatomy, planted, points, box[-1])
            dense, lost = np.maximum(dense, islands), np.maximum(lost, spaces)
            hu[region] = _compose(anatomy, box, trabeculae[region], dense, lost)
        changes.append((region, np.abs(hu[region] - healthy) > _CHANGED_HU))
    return hu, changes


def _compose(
    anatomy: Anatomy,
    fields: Field,
    trabeculae: Field,
    dense: Field | float = 0.0,
    lost: Field | float = 0.0,
) -> Field:
    """Paint soft tissue, then the skull, the mandible and the air over it."""
    outline, brain, base_cortex_mm, air, cell_zone, cell_walls, cortex_mm, soft, jaw = fields
    edge_mm = 0.5
    marrow = anatomy.marrow_hu + 650 * trabeculae
    to_cortex = anatomy.cortex_hu - marrow
    base = np.maximum(outline, -brain)
    base_hu = marrow + to_cortex * inside(-base_cortex_mm - base, 1.0)
    jaw_hu = marrow + to_cortex * np.maximum(inside(-cortex_mm - jaw, edge_mm), dense)
    hu = soft + inside(base, edge_mm) * (base_hu - soft)
    hu += inside(jaw, edge_mm) * (1 - lost) * (jaw_hu - hu)
    air = np.minimum(air, meet(cell_zone, 0.3 - np.abs(cell_walls)))
    hu += inside(air, edge_mm) * (AIR_HU - hu)
    return np.asarray(hu, np.float32)


def _joint_frame(
    anatomy: Anatomy, grid: ScannerGrid, indices: Sequence[NDArray[np.int_]]
) -> Points:
    """The voxels with these k, j and i, each in the frame of the joint on its side of the head."""
    k, j, i = np.ix_(*(axis.astype(np.float32) for axis in indices))
    x, y, z = (a * i + b * j + d + c * k for a, b, c, d in grid.to_head[:3].tolist())
    return np.abs(x) - anatomy.midline_mm, y, z


def _around_condyle(anatomy: Anatomy, grid: ScannerGrid, sign: int) -> Region:
    centre = np.linalg.solve(grid.to_head, (sign * anatomy.midline_mm, 0, 0, 1))[2::-1]
    reach = REACH_MM / grid.spacing_mm
    k, j, i = (slice(int(middle - reach), int(middle + reach) + 1) for middle in centre)
    return k, j, i


def _refine(fields: Field, axis: int, start: int, stop: int) -> Field:
    """Interpolate one axis from the lattice to the voxels `start:stop`."""
    first, before = divmod(start, _STEP)
    lattice = fields.swapaxes(0, axis)[first : (stop - 1) // _STEP + 2]
    low, rise = lattice[:-1], lattice[1:] - lattice[:-1]
    fine = np.empty_like(low, shape=(_STEP * len(low), *low.shape[1:]))
    fine[::_STEP] = low
    for step in range(1, _STEP):
        np.add(low, rise * (step / _STEP), out=fine[step::_STEP])
    return fine[before : before + stop - start].swapaxes(0, axis)
