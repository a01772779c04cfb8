"""Whether a view shows a patient at all, rather than a camera's test source or empty air."""

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels
from tmjoa.imaging.planar.masks import Mask, tiles
from tmjoa.imaging.planar.silhouette import Silhouette

NO_PATIENT = (
    "no patient is in view: it shows only noise, or an even shape without bones such as a "
    "flood source; check the path and `frame`, and that the window does not saturate the picture"
)
# Of the frame's shorter side. Stray counts and a line source are narrower, as is a point source.
MIN_WIDTH, MIN_REGULAR_WIDTH = 0.05, 0.25
MIN_BONE_CONTRAST = 0.08  # a flood source is even to within a few per cent
MAX_SYMMETRY = 0.96  # the share of a shape that it covers again after half a turn


def shows_anatomy(uptake: Pixels, silhouette: Silhouette | None) -> bool:
    """False for noise, a small source, or an even one. A close-up without an outline passes."""
    if silhouette is None:
        return _has_bones(uptake, np.ones(uptake.shape, bool))
    mask, step = silhouette.mask, silhouette.step
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    width = 2 * depth.max() / min(mask.shape)
    if width < (MIN_REGULAR_WIDTH if is_regular(silhouette) else MIN_WIDTH):
        return False
    # The rim is left out, where any source fades.
    core = (depth > min(4, depth.max() / 2)).repeat(step, axis=0).repeat(step, axis=1)
    return _has_bones(uptake[: core.shape[0], : core.shape[1]], core)


def is_regular(silhouette: Silhouette) -> bool:
    """True for a disc or a rectangle, as of a bar phantom. No head or body is the same upturned."""
    shape = silhouette.mask[ndimage.find_objects(silhouette.mask.view(np.uint8))[0]]
    return bool(shape[::-1, ::-1][shape].mean() > MAX_SYMMETRY)


def _has_bones(uptake: Pixels, region: Mask) -> bool:
    """Whether tiles differ from their neighbours by more than counting noise explains."""
    side = max(2, round(region.sum() ** 0.5 / 16))
    if min(uptake.shape) < side:
        return False
    squares, whole = tiles(uptake, side), tiles(region.astype(np.float32), side).all(axis=2)
    means = squares.mean(axis=2)
    if not means[whole].any():
        return False
    # Against the neighbours, so that a slope across the field does not count.
    total, weight = (ndimage.uniform_filter(part * 1.0, 3) for part in (means * whole, whole))
    departure = np.percentile(np.abs(means[whole] - total[whole] / weight[whole]), 80)
    noise = np.median(squares[whole].std(axis=1)) / side
    return bool(departure > max(MIN_BONE_CONTRAST * np.median(means[whole]), 2 * noise))
