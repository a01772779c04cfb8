"""A scan as maps of bone and enclosed air, which look alike from every scanner."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.intensity import grey_levels
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Volume

Maps = NDArray[np.float32]

SPACING_MM = 1.5
# Of a larger field, only the middle of the top is searched.
MAX_FIELD_MM = (330.0, 330.0, 420.0)
# Shares of the way from soft tissue to dense bone, and to air. Metal saturates like any bone.
BONE_RAMP = (0.08, 0.5)
AIR_RAMP = (0.3, 0.6)
AIR_WEIGHT = 0.6
OUTLINE_MM, BACKGROUND_MM, SHADING_MM = 1.6, 6.0, 20.0


@dataclass(frozen=True)
class Grid:
    """`values[k, j, i]` is (bone, air) at `origin_lps + spacing_mm * (i, j, k)`, with a NaN rim."""

    values: Maps
    origin_lps: NDArray[np.float64]
    spacing_mm: float


@dataclass(frozen=True)
class Tissue:
    """The maps, and the same less their local mean, in fine `detail` and in coarse `outline`.

    Outside the head is NaN, like outside the field: a CBCT's padding may pass for air, so
    neither can count against a joint.
    """

    maps: Grid
    detail: Grid
    outline: Grid


def coarse_copy(volume: Volume) -> Volume:
    """The part of a scan that is searched, on LPS axes at `SPACING_MM`, with NaN for padding."""
    low, high = volume.bounds_lps
    excess = np.maximum(high - low - MAX_FIELD_MM, 0)
    low, high = low + excess * (0.5, 0.5, 1), high - excess * (0.5, 0.5, 0)
    affine = np.diag([SPACING_MM] * 3 + [1.0])
    shape = np.ceil(np.round((high - low) / SPACING_MM, 6)).astype(int)
    affine[:3, 3] = (low + high - SPACING_MM * (shape - 1)) / 2
    return Volume(sample(volume, affine, tuple(shape[::-1])), affine)


def read_tissue(volume: Volume) -> Tissue:
    coarse = coarse_copy(volume)
    grey, affine = coarse.voxels, coarse.affine
    levels = grey_levels(grey[::2, ::2, ::2])
    grey -= levels.soft
    to_air, to_bone = levels.air - levels.soft, levels.bone - levels.soft
    solid = grey > to_air * sum(AIR_RAMP) / 2
    box = _bounding_box(solid)
    grey, solid = grey[box], solid[box]
    maps = np.empty((*grey.shape, 2), np.float32)
    maps[..., 0] = _ramp(grey - _shading(grey, 0.2 * to_bone), to_bone, BONE_RAMP)
    maps[..., 1] = AIR_WEIGHT * _ramp(grey, to_air, AIR_RAMP)
    maps[~(_between(solid, 0) & _between(solid, 1))] = np.nan
    corner = np.array([part.start for part in box[::-1]])
    return band_passed(maps, affine[:3, 3] + SPACING_MM * corner)


def band_passed(maps: Maps, origin_lps: NDArray[np.float64]) -> Tissue:
    """Remove the local mean: any large lump of bone would otherwise match any other."""
    rim = [(2, 2 + size % 2) for size in maps.shape[:3]]
    maps = np.pad(maps, [*rim, (0, 0)], constant_values=np.nan)
    origin_lps = origin_lps - 2 * SPACING_MM
    # As complex numbers, both maps go through each strided step in one pass.
    pairs = maps.view(np.complex64)[..., 0]
    corners = [np.s_[k::2, j::2, i::2] for k, j, i in product(range(2), repeat=3)]
    total = np.zeros(pairs[corners[0]].shape, np.complex64)
    count = np.zeros(total.shape, np.float32)
    for corner in corners:
        known = ~np.isnan(pairs[corner].real)
        np.add(total, pairs[corner], out=total, where=known)
        count += known

    def local_mean(sigma_mm: float) -> NDArray[np.complex64]:
        bone, air, weight = (
            blur(part, sigma_mm / (2 * SPACING_MM)) for part in (total.real, total.imag, count)
        )
        return np.asarray((bone + 1j * air) / (weight + 1e-6), np.complex64)

    background = local_mean(BACKGROUND_MM)
    outline = local_mean(OUTLINE_MM) - background
    outline[count < 4] = complex(np.nan, np.nan)
    detail = np.empty_like(pairs)
    for corner in corners:
        np.subtract(pairs[corner], background, out=detail[corner])
    return Tissue(
        Grid(maps, origin_lps, SPACING_MM),
        Grid(detail[..., None].view(np.float32), origin_lps, SPACING_MM),
        Grid(outline[..., None].view(np.float32), origin_lps + SPACING_MM / 2, 2 * SPACING_MM),
    )


def blur(values: Maps, sigma_voxels: float) -> Maps:
    """A 3D Gaussian with zeros outside, as matrix products, which beat a filter's loops."""
    kernels = []
    for size in values.shape:
        apart = np.abs(np.arange(size)[:, None] - np.arange(size)) / sigma_voxels
        bell = np.exp(-0.5 * np.minimum(apart, 4) ** 2) * (apart < 4)
        kernels.append((bell / (sigma_voxels * np.sqrt(2 * np.pi))).astype(np.float32))
    planes = kernels[1] @ np.ascontiguousarray(values) @ kernels[2]
    return np.asarray(kernels[0] @ planes.reshape(len(planes), -1)).reshape(values.shape)


def _shading(grey: Maps, reach: float) -> Maps:
    """The slow drift of soft tissue, the values within `reach` of 0, across a CBCT's field."""
    step = 4
    coarse = grey[::step, ::step, ::step]
    soft = np.abs(coarse) < reach
    sigma = SHADING_MM / (step * SPACING_MM)
    drift = blur(np.where(soft, coarse, 0), sigma) / (blur(soft.astype(np.float32), sigma) + 0.02)
    for axis in (2, 1, 0):
        drift = drift.take(np.arange(grey.shape[axis]) // step, axis)
    return drift


def _ramp(values: Maps, scale: float, ends: tuple[float, float]) -> Maps:
    ramp = values - scale * ends[0]
    ramp /= scale * (ends[1] - ends[0])
    return np.clip(ramp, 0, 1, out=ramp)


def _bounding_box(solid: NDArray[np.bool_]) -> tuple[slice, ...]:
    used = [np.flatnonzero(solid.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(indices[0], indices[-1] + 1) for indices in used)


def _between(solid: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    """Voxels with something solid at or before them along `axis`, and at or after them."""
    before = np.logical_or.accumulate(solid, axis)
    return before & np.flip(np.logical_or.accumulate(np.flip(solid, axis), axis), axis)
