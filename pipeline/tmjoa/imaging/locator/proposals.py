"""The coarse step: places in a scan that might be a joint, by correlation over every position."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from tmjoa.imaging.locator.matching import MIRROR, Poses, Template, motion
from tmjoa.imaging.locator.tissue import SPACING_MM, Maps, Tissue, blur

STEP_MM = 2 * SPACING_MM
RADIUS = 10  # steps
PITCHES_DEG, YAWS_DEG = (-20, 0, 20), (-12, 12)
ENERGY_MM = 14.0
# No condyle lies deeper under the skin of its own side.
MAX_DEPTH_MM = 40.0

_TURNS = motion(
    np.array([[0, 0, 0, *np.radians([p, 0, y]), 0] for p, y in product(PITCHES_DEG, YAWS_DEG)])
)


def propose(tissue: Tissue, skull: Template, count: int) -> Poses:
    """The poses of the `count` best places for a right joint and as many for a left one."""
    outline = tissue.outline[::2, ::2, ::2]
    known = ~np.isnan(outline[..., 0])
    image = np.nan_to_num(outline[..., 0] - outline[..., 1])
    energy = np.sqrt(blur(image**2, ENERGY_MM / STEP_MM) + np.float32(0.005))
    solid = tissue.maps[::2, ::2, ::2, 1] < 0.3
    shape = [fft.next_fast_len(size + RADIUS, real=True) for size in image.shape]
    spectrum = fft.rfftn(image, shape)
    window = tuple(slice(RADIUS, RADIUS + size) for size in image.shape)
    poses = []
    for inwards, turns in ((1, _TURNS), (-1, MIRROR @ _TURNS)):
        scores = np.stack(
            [fft.irfftn(spectrum * _spectrum(skull, turn, shape), shape)[window] for turn in turns]
        )
        depth_mm = STEP_MM * np.cumsum(solid[..., ::inwards], axis=2)[..., ::inwards]
        best = np.where(known & (depth_mm < MAX_DEPTH_MM), scores.max(axis=0) / energy, 0)
        peaks = np.argwhere((best == ndimage.maximum_filter(best, 5)) & (best > 0))
        for k, j, i in peaks[np.argsort(-best[tuple(peaks.T)], kind="stable")[:count]]:
            pose = turns[scores[:, k, j, i].argmax()].copy()
            pose[:3, 3] = tissue.origin_lps + STEP_MM * np.array([i, j, k])
            poses.append(pose)
    return np.array(poses).reshape(-1, 4, 4)


def _spectrum(
    skull: Template, turn: NDArray[np.float64], shape: list[int]
) -> NDArray[np.complex64]:
    """The turned template as a convolution kernel, which is its reflection through the origin."""
    probe = skull.detail
    cells = np.rint(RADIUS - probe.points @ turn[2::-1, :3].T / STEP_MM).astype(int)
    inside = ((cells >= 0) & (cells <= 2 * RADIUS)).all(axis=1)
    kernel = np.zeros((2 * RADIUS + 1,) * 3, np.float32)
    np.add.at(kernel, tuple(cells[inside].T), (probe.values[:, 0] - probe.values[:, 1])[inside])
    # One axis at a time, so that the zeros of the padding are not transformed.
    return np.asarray(fft.fft(fft.fft(fft.rfft(kernel, shape[2], 2), shape[1], 1), shape[0], 0))
