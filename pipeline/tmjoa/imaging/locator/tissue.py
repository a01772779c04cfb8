"""A scan as maps of bone and enclosed air, which look alike from every scanner."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.intensity import grey_levels
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Volume

Maps = NDArray[np.float32]

SPACING_MM = 1.5
# Of a larger field, only the middle of the top is searched.
MAX_FIELD_MM = (330.0, 330.0, 420.0)
# On a scale from soft tissue (0) to dense bone (1). Spongy bone saturates, and so does metal.
BONE_RAMP = (0.08, 0.35)
AIR_RAMP = (0.3, 0.6)
AIR_WEIGHT = 0.6
BACKGROUND_VOXELS = 9
SHADING_MM = 20.0


@dataclass(frozen=True)
class Tissue:
    """`maps[k, j, i]` holds (bone, air) at `origin_lps + SPACING_MM * (i, j, k)`.

    Outside the head is NaN, like outside the field: a CBCT's padding may pass for air, so
    neither can count against a joint. `detail` and `outline` are the maps band-passed, finely
    and coarsely.
    """

    maps: Maps
    detail: Maps
    outline: Maps
    origin_lps: NDArray[np.float64]


def read_tissue(volume: Volume) -> Tissue:
    low, high = volume.bounds_lps
    excess = np.maximum(high - low - MAX_FIELD_MM, 0)
    low, high = low + excess * (0.5, 0.5, 1), high - excess * (0.5, 0.5, 0)
    affine = np.diag([SPACING_MM] * 3 + [1.0])
    affine[:3, 3] = low + SPACING_MM / 2
    shape = np.maximum((high - low) // SPACING_MM, 1).astype(int)
    grey = sample(volume, affine, tuple(shape[::-1]))
    levels = grey_levels(grey[::2, ::2, ::2])
    grey -= np.float32(levels.soft)
    air = _ramp(grey / np.float32(levels.air - levels.soft), AIR_RAMP)
    solid = air < 0.5
    inside = _between(solid, 0) & _between(solid, 1) & ~np.isnan(grey)
    box = ndimage.find_objects(inside.view(np.uint8))[0]
    grey, air, inside = grey[box] / np.float32(levels.bone - levels.soft), air[box], inside[box]
    maps = np.stack([_ramp(grey - _shading(grey), BONE_RAMP), AIR_WEIGHT * air], axis=-1)
    maps[~inside] = np.nan
    corner = np.array([part.start for part in box[::-1]])
    return band_passed(maps, affine[:3, 3] + SPACING_MM * corner)


def band_passed(maps: Maps, origin_lps: NDArray[np.float64]) -> Tissue:
    """Remove the local mean: any large lump of bone would otherwise match any other."""
    maps = np.pad(maps, [(1, 1)] * 3 + [(0, 0)], constant_values=np.nan)
    known = ~np.isnan(maps[..., :1])
    stack = np.concatenate([np.where(known, maps, 0), known], axis=-1, dtype=np.float32)
    near = blur(stack, 1.3)
    wide = blur(stack, 4.0)
    with np.errstate(invalid="ignore", divide="ignore"):
        background = wide[..., :2] / wide[..., 2:]
        outline = np.where(known, near[..., :2] / near[..., 2:] - background, np.nan)
    return Tissue(maps, maps - background, outline, origin_lps - SPACING_MM)


def blur(values: Maps, sigma_voxels: float) -> Maps:
    """A Gaussian along the first three axes, as matrix products, which beat a filter's loops."""
    shape = values.shape
    for axis in range(3):
        steps = np.arange(shape[axis])
        kernel = np.exp(-0.5 * np.minimum(((steps[:, None] - steps) / sigma_voxels) ** 2, 60))
        kernel = (kernel / (sigma_voxels * np.sqrt(2 * np.pi))).astype(np.float32)
        values = kernel @ values.reshape(int(np.prod(shape[:axis])), shape[axis], -1)
    return values.reshape(shape)


def _shading(grey: Maps) -> Maps:
    """The slow drift of soft tissue's level across a CBCT field."""
    coarse = grey[::4, ::4, ::4]
    soft = np.abs(coarse) < 0.2
    stack = np.stack([np.where(soft, coarse, 0), soft], axis=-1, dtype=np.float32)
    total, weight = np.moveaxis(blur(stack, SHADING_MM / (4 * SPACING_MM)), -1, 0)
    drift = total / (weight + np.float32(0.02))
    return np.asarray(drift[np.ix_(*(np.arange(size) // 4 for size in grey.shape))])


def _ramp(values: Maps, ends: tuple[float, float]) -> Maps:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)


def _between(solid: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    """Voxels with something solid at or before them along `axis`, and at or after them."""
    before = np.logical_or.accumulate(solid, axis)
    return before & np.flip(np.logical_or.accumulate(np.flip(solid, axis), axis), axis)
