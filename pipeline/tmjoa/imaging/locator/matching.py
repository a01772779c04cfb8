"""Templates, and moving them until they fit a scan.

A pose is a 4 x 4 matrix from a template's millimetres (a right joint on LPS axes, about the
condyle's centre) to the scan's LPS. The pose of a left joint is a reflection.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.locator.tissue import SPACING_MM, Grid, Maps, Tissue, band_passed

Poses = NDArray[np.float64]

MIRROR = np.diag([-1.0, 1, 1, 1])
# Row n is the matrix, flattened, that takes the cross product with axis n.
_CROSS_PRODUCTS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)
OUTLINE_POINTS, DETAIL_POINTS = 1200, 4000
# How far the fit trusts the scan over the starting pose.
PRECISION = 60.0
OUTLINE_STEPS, DETAIL_STEPS = 7, 5
SEEN_POWER = 0.3


@dataclass(frozen=True)
class Probe:
    """A template's values (n, 2) at points (n, 3), and their slopes (n, 2, 7) under `motion`."""

    points: Maps
    values: Maps
    slopes: Maps


@dataclass(frozen=True)
class Template:
    outline: Probe
    detail: Probe


def make_template(maps: Maps, weights: Maps) -> Template:
    """From a cube of tissue maps about the condyle, and how much each voxel should count."""
    corner_mm = np.full(3, -SPACING_MM * (len(maps) - 1) / 2)
    tissue = band_passed(maps, corner_mm)
    cumulative = np.cumsum(weights, dtype=np.float64)

    def scatter(count: int) -> NDArray[np.float64]:
        # Points are denser where the weight is higher, so sums over them need no weights.
        cells = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
        indices = np.stack(np.unravel_index(cells, weights.shape)[::-1], axis=1)
        jitter = np.random.default_rng(0).uniform(-0.5, 0.5, indices.shape)
        return np.asarray(corner_mm + SPACING_MM * (indices + jitter))

    return Template(
        _probe(tissue.outline, scatter(OUTLINE_POINTS)),
        _probe(tissue.detail, scatter(DETAIL_POINTS)),
    )


def _probe(grid: Grid, points: NDArray[np.float64]) -> Probe:
    at = ((points - grid.origin_lps) / grid.spacing_mm).T[::-1]
    read = np.array(
        [
            [
                ndimage.map_coordinates(field, at, order=1)
                for field in (channel, *np.gradient(channel, grid.spacing_mm)[::-1])
            ]
            for channel in np.moveaxis(np.nan_to_num(grid.values), -1, 0)
        ]
    ).transpose(2, 0, 1)
    values, gradients, arms = read[..., 0], read[..., 1:], points[:, None]
    growth = (arms * gradients).sum(axis=-1, keepdims=True)
    slopes = np.concatenate([gradients, np.cross(arms, gradients), growth], axis=-1)
    return Probe(*(np.ascontiguousarray(part, np.float32) for part in (points, values, slopes)))


def motion(steps: NDArray[np.float64]) -> Poses:
    """Poses (..., 4, 4) from (..., 7): shift in mm, rotation vector in radians, log of scale."""
    skew = (steps[..., 3:6] @ _CROSS_PRODUCTS).reshape(*steps.shape[:-1], 3, 3)
    angle = np.linalg.norm(steps[..., 3:6], axis=-1)[..., None, None] / np.pi
    turn = np.eye(3) + np.sinc(angle) * skew + np.sinc(angle / 2) ** 2 / 2 * skew @ skew
    poses = np.zeros((*steps.shape[:-1], 4, 4))
    poses[..., :3, :3] = turn * np.exp(steps[..., 6, None, None])
    poses[..., :3, 3], poses[..., 3, 3] = steps[..., :3], 1
    return poses


def steps_of(poses: Poses) -> NDArray[np.float64]:
    """The inverse of `motion`, for (n, 4, 4) poses that turn by less than a right angle."""
    scale = np.linalg.norm(poses[:, :3, :1], axis=1)
    sines = (poses[:, [2, 0, 1], [1, 2, 0]] - poses[:, [1, 2, 0], [2, 0, 1]]) / (2 * scale)
    angle = np.arcsin(np.minimum(np.linalg.norm(sines, axis=1, keepdims=True), 1))
    return np.hstack([poses[:, :3, 3], sines / np.sinc(angle / np.pi), np.log(scale)])


def look_up(grid: Grid, poses: Poses, points: Maps) -> Maps:
    """The nearest voxels' values, (poses, points, 2). Over scattered points, rounding evens out."""
    to_index = poses[:, :3] / grid.spacing_mm
    to_index[:, :, 3] += 0.5 - grid.origin_lps / grid.spacing_mm
    to_index = to_index.astype(np.float32)
    index = to_index[:, :, :3] @ points.T + to_index[:, :, 3:]
    depth, height, width = grid.values.shape[:3]
    # The maps have a rim of NaN, on which every point outside them lands.
    np.clip(index, 0, np.array([[width - 1], [height - 1], [depth - 1]], np.float32), out=index)
    i, j, k = index.astype(np.int32).transpose(1, 0, 2)
    # As one complex number, both maps of a voxel are fetched at once.
    pairs = grid.values.view(np.complex64).take((k * height + j) * width + i)
    return np.asarray(pairs[..., None].view(np.float32))


def align(
    grid: Grid, probe: Probe, poses: Poses, freedom: NDArray[np.float64], steps: int
) -> Poses:
    """Take Gauss-Newton steps from each of `poses` towards a better match.

    `freedom` is how far each of `motion`'s seven numbers may be expected to go.
    """
    stiffness = np.diag(1 / freedom**2)
    gain = PRECISION / np.sum(probe.values**2)
    curvature = gain * (probe.slopes.transpose(0, 2, 1) @ probe.slopes).reshape(-1, 49)
    slopes, expected = gain * probe.slopes.reshape(-1, 7), probe.values.ravel()
    travelled = np.zeros((len(poses), 7))
    for _ in range(steps):
        found, known = _observe(grid, probe, poses)
        contrast = found @ expected / (known @ expected**2 + 1e-6)
        misfit = known * expected - found / np.maximum(contrast, 0.5)[:, None]
        hessian = (known[:, ::2] @ curvature).reshape(-1, 7, 7) + stiffness
        pull = misfit @ slopes - travelled @ stiffness
        step = np.linalg.solve(hessian, pull[..., None])[..., 0]
        poses, travelled = poses @ motion(step), travelled + step
    return poses


def best_fit(
    tissue: Tissue, template: Template, starts: Poses, freedom: NDArray[np.float64]
) -> tuple[Poses, Maps]:
    """For each row of `starts` (rows, tries, 4, 4), the best pose reached and its likeness."""
    tried = align(
        tissue.outline, template.outline, starts.reshape(-1, 4, 4), freedom, OUTLINE_STEPS
    )
    best = _likeness(tissue.detail, template.detail, tried).reshape(starts.shape[:2]).argmax(axis=1)
    poses = tried.reshape(starts.shape)[range(len(starts)), best]
    poses = align(tissue.detail, template.detail, poses, freedom / 2, DETAIL_STEPS)
    return poses, _likeness(tissue.detail, template.detail, poses)


def _likeness(grid: Grid, probe: Probe, poses: Poses) -> Maps:
    """Correlation with the template, less where part of it is out of view and chance is kinder."""
    found, known = _observe(grid, probe, poses)
    expected = probe.values.ravel()
    seen = known @ expected**2
    # The floor keeps faint noise from matching.
    energy = np.sum(found**2, axis=1) + 0.1 * seen
    correlation = found @ expected / np.sqrt(energy * seen + 1e-6)
    return np.asarray(correlation * (seen / np.sum(expected**2)) ** SEEN_POWER)


def _observe(grid: Grid, probe: Probe, poses: Poses) -> tuple[Maps, Maps]:
    found = look_up(grid, poses, probe.points).reshape(len(poses), -1)
    unknown = np.isnan(found)
    np.putmask(found, unknown, 0)
    return found, (~unknown).astype(np.float32)
