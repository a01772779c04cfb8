"""The coarse step: places in a scan that might be a joint, by correlation at every position."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from tmjoa.imaging.locator.matching import MIRROR, Poses, Probe, Template, motion
from tmjoa.imaging.locator.tissue import Tissue, blur

RADIUS = 10  # of the kernel, in voxels
PITCHES_DEG, YAWS_DEG = (-20, 0, 20), (-12, 12)
ENERGY_MM = 18.0
ENERGY_FLOOR = 0.005
PEAKS_APART = 5  # voxels


def propose(tissue: Tissue, skull: Template, count: int) -> Poses:
    """The poses of the `count` best places for a right joint, and as many for a left one."""
    grid = tissue.outline
    image = grid.values[..., 0] - grid.values[..., 1]
    known = ~np.isnan(image)
    image[~known] = 0
    gain = known / np.sqrt(blur(image**2, ENERGY_MM / grid.spacing_mm) + ENERGY_FLOOR)
    shape = [fft.next_fast_len(size + RADIUS, real=True) for size in image.shape]
    spectrum = fft.rfftn(image, shape)
    window = tuple(slice(RADIUS, RADIUS + size) for size in image.shape)
    angles = np.radians([(pitch, 0, yaw) for pitch in PITCHES_DEG for yaw in YAWS_DEG])
    right = motion(np.pad(angles, [(0, 0), (3, 1)]))
    poses = []
    for turns in (right, MIRROR @ right):
        kernels = (_kernel(skull.detail, turn / grid.spacing_mm, shape) for turn in turns)
        scores = np.stack([fft.irfftn(spectrum * kernel, shape)[window] for kernel in kernels])
        best = scores.max(axis=0) * gain
        peaks = np.argwhere((best == ndimage.maximum_filter(best, PEAKS_APART)) & (best > 0))
        for k, j, i in peaks[np.argsort(-best[tuple(peaks.T)], kind="stable")[:count]]:
            pose = turns[scores[:, k, j, i].argmax()].copy()
            pose[:3, 3] = grid.origin_lps + grid.spacing_mm * np.array([i, j, k])
            poses.append(pose)
    return np.array(poses).reshape(-1, 4, 4)


def _kernel(probe: Probe, to_voxels: Poses, shape: list[int]) -> NDArray[np.complex64]:
    """The spectrum of the turned template, reflected so that convolving with it correlates."""
    cells = np.rint(RADIUS - probe.points @ to_voxels[2::-1, :3].T).astype(int)
    inside = ((cells >= 0) & (cells <= 2 * RADIUS)).all(axis=1)
    kernel = np.zeros((2 * RADIUS + 1,) * 3, np.float32)
    np.add.at(kernel, tuple(cells[inside].T), (probe.values[:, 0] - probe.values[:, 1])[inside])
    # One axis at a time, so that most of the zero padding is never transformed.
    return np.asarray(fft.fft(fft.fft(fft.rfft(kernel, shape[2], 2), shape[1], 1), shape[0], 0))
