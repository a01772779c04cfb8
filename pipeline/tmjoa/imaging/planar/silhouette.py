"""The patient's silhouette in a bone scan."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels

COARSE_PX = 128  # side of the square whose area the silhouette is worked out on
SKIN_LEVEL = 0.25  # of the body's median; scatter in the air stays under it, soft tissue over
MIN_PART = 0.02  # of the largest shape's area; markers and stray counts are smaller
MIN_SIDE_PX = 32


@dataclass(frozen=True)
class Silhouette:
    """Each cell of the arrays covers `step` x `step` pixels of the frame."""

    mask: NDArray[np.bool_]  # the largest shape
    whole: NDArray[np.bool_]  # with the limbs or the head that a hard window cut off from it
    uptake: Pixels  # smoothed
    step: int
    has_rival: bool  # a shape of like size stands beside it

    @property
    def tallness(self) -> float:
        rows, columns = ndimage.find_objects(self.whole.view(np.uint8))[0]
        return float((rows.stop - rows.start) / (columns.stop - columns.start))


def find_silhouette(uptake: Pixels) -> Silhouette | None:
    """Return the largest shape that stands out from the air, or None if nothing does."""
    if min(uptake.shape) < MIN_SIDE_PX:
        return None
    step = max(1, min(round(uptake.size**0.5 / COARSE_PX), min(uptake.shape) // 2))
    rows, columns = uptake.shape[0] // step, uptake.shape[1] // step
    bands = uptake[: rows * step, : columns * step].reshape(rows, step, -1).mean(axis=1)
    smooth = ndimage.gaussian_filter(sum(bands[:, i::step] for i in range(step)) / step, 0.8)

    # Ranks rather than means throughout, so that a hot bladder or injection site moves nothing.
    ranked = np.sort(smooth, axis=None)
    air, skin = ranked[ranked.size // 20], ranked[ranked.size * 94 // 100]
    for _ in range(8):
        body = ranked[min(np.searchsorted(ranked, skin, "right"), ranked.size - 1) :]
        skin = air + SKIN_LEVEL * (body[body.size // 2] - air)
    labels, count = ndimage.label(smooth > skin)
    if not count or body[body.size // 2] < 3 * air:
        return None
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    largest, share = areas.argmax(), areas / areas.max()
    spans = np.array([(0, 0)] + [(x.start, x.stop) for _, x in ndimage.find_objects(labels)])
    in_line = abs(spans.mean(axis=1) - spans[largest].mean()) < 0.75 * np.ptp(spans[largest])
    mask = ndimage.binary_fill_holes(labels == largest)
    whole = mask | (in_line & (share > MIN_PART))[labels]
    return Silhouette(mask, whole, smooth, step, bool((share[~in_line] > 0.6).any()))
