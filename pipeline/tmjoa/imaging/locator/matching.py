"""Templates, and moving them until they fit a scan.

A pose is a 4 x 4 matrix from a template's millimetres (a right joint on LPS axes, about the
condyle's centre) to the scan's LPS. The pose of a left joint is a reflection.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.locator.tissue import SPACING_MM, Maps, Tissue, band_passed

Poses = NDArray[np.float64]

MIRROR = np.diag([-1.0, 1, 1, 1])
OUTLINE_POINTS, DETAIL_POINTS = 1200, 4000
# How far the fit trusts the scan over the starting pose.
PRECISION = 60.0


@dataclass(frozen=True)
class Probe:
    """A template's values (n, 2) at scattered points (n, 3), and their slopes (n, 2, 7) with
    respect to shift, turn and scale."""

    points: Maps
    values: Maps
    slopes: Maps


@dataclass(frozen=True)
class Template:
    tissue: Tissue
    outline: Probe
    detail: Probe


def make_template(maps: Maps, weights: Maps) -> Template:
    """From a cube of tissue maps about the condyle, and how much each voxel should count."""
    tissue = band_passed(maps, np.full(3, -SPACING_MM * (len(maps) - 1) / 2))
    rng = np.random.default_rng(0)

    def probe(band: Maps, count: int) -> Probe:
        # Points are denser where the weight is higher, so sums over them need no weights.
        cumulative = np.cumsum(weights, dtype=np.float64)
        cells = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
        at = np.array(np.unravel_index(cells, weights.shape)) + rng.uniform(0.5, 1.5, (3, count))
        fields = [
            [channel, *np.gradient(channel, SPACING_MM)[::-1]]
            for channel in np.moveaxis(np.nan_to_num(band), -1, 0)
        ]
        read = np.array([[ndimage.map_coordinates(f, at, order=1) for f in c] for c in fields])
        values, gradients = read[:, 0].T, read[:, 1:].transpose(2, 0, 1)
        points = tissue.origin_lps + SPACING_MM * at[::-1].T
        arms = points[:, None]
        growth = (arms * gradients).sum(axis=-1, keepdims=True)
        slopes = np.concatenate([gradients, np.cross(arms, gradients), growth], axis=-1)
        return Probe(*(np.ascontiguousarray(a, np.float32) for a in (points, values, slopes)))

    return Template(
        tissue, probe(tissue.outline, OUTLINE_POINTS), probe(tissue.detail, DETAIL_POINTS)
    )


def motion(steps: NDArray[np.float64]) -> Poses:
    """Poses (..., 4, 4) from (..., 7): shift in mm, rotation vector in radians, log of scale."""
    skew = np.cross(np.eye(3), steps[..., None, 3:6])
    angle = np.linalg.norm(steps[..., 3:6], axis=-1)[..., None, None] / np.pi
    turn = np.eye(3) + np.sinc(angle) * skew + np.sinc(angle / 2) ** 2 / 2 * skew @ skew
    poses = np.zeros((*steps.shape[:-1], 4, 4))
    poses[..., :3, :3] = turn * np.exp(steps[..., 6, None, None])
    poses[..., :3, 3], poses[..., 3, 3] = steps[..., :3], 1
    return poses


def look_up(band: Maps, origin_lps: NDArray[np.float64], poses: Poses, points: Maps) -> Maps:
    """The nearest voxels' values, (poses, points, 2). Over scattered points, rounding evens out."""
    to_index = poses[:, :3] / SPACING_MM
    to_index[:, :, 3] += 0.5 - origin_lps / SPACING_MM
    to_index = to_index.astype(np.float32)
    index = to_index[:, :, :3] @ points.T + to_index[:, :, 3:]
    depth, height, width = band.shape[:3]
    # The maps have a rim of NaN, on which every point outside them lands.
    np.clip(index, 0, np.array([[width - 1], [height - 1], [depth - 1]], np.float32), out=index)
    i, j, k = index.astype(np.int32).transpose(1, 0, 2)
    return band.reshape(-1, 2).take((k * height + j) * width + i, axis=0)


def align(
    tissue: Tissue,
    template: Template,
    poses: Poses,
    freedom: NDArray[np.float64],
    steps: tuple[int, int],
) -> Poses:
    """Gauss-Newton `steps` on the outline, then on the detail, from each of `poses`.

    `freedom` is how far each of `motion`'s seven numbers may be expected to go.
    """
    stiffness = np.diag(1 / freedom**2)
    travelled = np.zeros((len(poses), 7))
    levels = [(tissue.outline, template.outline), (tissue.detail, template.detail)]
    for (band, probe), count in zip(levels, steps, strict=True):
        gain = PRECISION / np.sum(probe.values**2)
        curvature = gain * (probe.slopes.transpose(0, 2, 1) @ probe.slopes).reshape(-1, 49)
        slopes, expected = gain * probe.slopes.reshape(-1, 7), probe.values.ravel()
        for _ in range(count):
            found, known = _observe(band, tissue, poses, probe)
            contrast = found @ expected / (known @ expected**2 + 1e-6)
            misfit = known * expected - found / np.maximum(contrast, 0.5)[:, None]
            hessian = (known[:, ::2] @ curvature).reshape(-1, 7, 7) + stiffness
            pull = misfit @ slopes - travelled @ stiffness
            step = np.linalg.solve(hessian, pull[..., None])[..., 0]
            poses, travelled = poses @ motion(step), travelled + step
    return poses


def likeness(tissue: Tissue, template: Template, poses: Poses) -> tuple[Maps, Maps]:
    """At each pose, the correlation with the template and the share of it that is in view."""
    found, known = _observe(tissue.detail, tissue, poses, template.detail)
    expected = template.detail.values.ravel()
    seen = known @ expected**2
    # The floor keeps faint noise from matching by chance.
    energy = np.sum(found**2, axis=1) + 0.1 * seen
    return found @ expected / np.sqrt(energy * seen + 1e-6), seen / np.sum(expected**2)


def _observe(band: Maps, tissue: Tissue, poses: Poses, probe: Probe) -> tuple[Maps, Maps]:
    found = look_up(band, tissue.origin_lps, poses, probe.points).reshape(len(poses), -1)
    unknown = np.isnan(found)
    found[unknown] = 0
    return found, (~unknown).astype(np.float32)
