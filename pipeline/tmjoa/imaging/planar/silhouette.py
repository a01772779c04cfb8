"""A bone scan as uptake on black, and the patient's silhouette in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels

COARSE_PX = 128  # side of the square whose area the silhouette is worked out on
SKIN_LEVEL = 0.25  # of the body's median; scatter in the air stays under it, soft tissue over


@dataclass(frozen=True)
class Silhouette:
    """Each cell of `mask` covers `step` x `step` pixels of the frame."""

    mask: NDArray[np.bool_]
    step: int
    runner_up: float  # area of the next largest shape, as a share of this one's
    bone_level: float  # the value that nine tenths of the silhouette stay under

    @property
    def tallness(self) -> float:
        return float(self.mask.any(axis=1).sum() / self.mask.any(axis=0).sum())


def as_uptake(pixels: Pixels) -> Pixels:
    """Return the frame with air at zero and uptake above it, whichever way it was displayed.

    The header cannot settle this: MONOCHROME1 is written both over true counts, to show them
    dark on white, and over inverted ones. The air around the patient does.
    """
    # A page's plain margin may have either colour, so only what it encloses is asked.
    rows, columns = (np.flatnonzero(np.ptp(pixels, axis=axis)) for axis in (1, 0))
    if not rows.size or not columns.size:
        return pixels - pixels.min()
    inside = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    picture = pixels[inside]
    rim = max(1, min(picture.shape) // 10)
    edges = picture[:rim], picture[-rim:], picture[:, :rim], picture[:, -rim:]
    air = np.median(np.concatenate([edge.ravel() for edge in edges]))
    low, high = picture.min(), picture.max()
    uptake = np.zeros_like(pixels)
    uptake[inside] = high - picture if air > (low + high) / 2 else picture - low
    return uptake


def find_silhouette(uptake: Pixels) -> Silhouette | None:
    """Return the largest shape that stands out from the air, or None if nothing does."""
    step = max(1, min(round(uptake.size**0.5 / COARSE_PX), *uptake.shape))
    rows, columns = uptake.shape[0] // step, uptake.shape[1] // step
    bands = uptake[: rows * step, : columns * step].reshape(rows, step, -1).mean(axis=1)
    smooth = ndimage.gaussian_filter(sum(bands[:, i::step] for i in range(step)) / step, 0.8)

    # Ranks rather than means throughout, so that a hot bladder or injection site moves nothing.
    ranked = np.sort(smooth, axis=None)
    air, skin = ranked[ranked.size // 20], ranked[ranked.size * 9 // 10]
    for _ in range(8):
        body = ranked[min(np.searchsorted(ranked, skin, "right"), ranked.size - 1) :]
        skin = air + SKIN_LEVEL * (body[body.size // 2] - air)
    labels, count = ndimage.label(smooth > skin)
    if not count or body[body.size // 2] < 3 * air:
        return None
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    mask = ndimage.binary_fill_holes(labels == areas.argmax())
    runner_up = float(np.sort(areas)[-2] / areas.max())
    return Silhouette(mask, step, runner_up, float(np.percentile(smooth[mask], 90)))
