"""Detail that is too fine for a gamma camera, and too strong for its counting noise.

A camera blurs everything over several pixels, while print goes from paper to ink in one or two.
The constants were set on pictures like those of tests/imaging/printed_pages.py.
"""

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels
from tmjoa.imaging.planar.masks import EIGHT_WAYS, Mask, grow, large_parts, tiles
from tmjoa.imaging.planar.page import Page

# Heights are in units of the highest that noise reaches in a typical tile of the same picture.
FAINT_EDGE, CLEAR_EDGE = 1.3, 2.0
HAIRLINE = 1.0
# Counts of connected pixels. Noise makes shorter runs.
MIN_EDGE_PX, MIN_FAINT_EDGE_PX = 10, 40
MIN_HAIRLINE_PX, MIN_LETTERS_PX = 5, 14
SHARPNESS, SHARPNESS_IN_AIR = 0.75, 0.55  # the share of a rise over 7 pixels that takes only 3


def sharp_edges(uptake: Pixels, in_air: Mask, page: Page) -> Mask:
    """The pixels on both sides of each step from paper to ink."""
    root = _with_even_noise(uptake, page)
    height = np.zeros_like(root)
    for axis in (0, 1):
        along = ndimage.uniform_filter1d(root, 3, 1 - axis)
        for across in ((-1, 0, 1), (-0.5, 1, -0.5)):  # a step, and a line one pixel wide
            height = np.maximum(height, np.abs(ndimage.correlate1d(along, across, axis)))
    noise, air_noise = _noise(height, root, page)
    on_patient = grow(~in_air, 2) & grow(page.patient, round(page.patient_px / 12))
    unit = np.where(on_patient, np.float32(noise), np.float32(air_noise))

    rise = ndimage.morphological_gradient(root, 7) - unit
    sharp = height > np.where(on_patient, SHARPNESS, SHARPNESS_IN_AIR) * rise
    faint = large_parts(sharp & (height > FAINT_EDGE * unit), MIN_EDGE_PX)
    clear = ndimage.binary_propagation(faint & (height > CLEAR_EDGE * unit), EIGHT_WAYS, faint)
    return np.asarray(clear | large_parts(faint, MIN_FAINT_EDGE_PX))


def hairlines(uptake: Pixels, page: Page) -> Mask:
    """Small letters, brighter or darker than their ground, with strokes under 3 pixels wide."""
    root = _with_even_noise(uptake, page)
    # In an enlarged picture the grain is wider than a hairline, so it is measured over more pixels.
    unit = _noise(np.abs(root - ndimage.uniform_filter(root, 7)), root, page)[0]
    lines = np.zeros(root.shape, bool)
    for values in (root, -root):
        height, with_wider = (ndimage.white_tophat(values, width) for width in (3, 7))
        least = max(HAIRLINE * _noise(height, root, page)[0], unit)
        lines |= large_parts((height > least) & (height > 0.6 * with_wider), MIN_HAIRLINE_PX)
    # Resizing leaves a ripple along the end of the camera's field.
    lines[:3] = lines[-3:] = lines[:, :3] = lines[:, -3:] = False
    labels, _ = ndimage.label(grow(lines, 3))
    size = np.bincount(labels[lines], minlength=labels.max() + 1)
    return np.asarray(lines & (size >= MIN_LETTERS_PX)[labels])


def _with_even_noise(uptake: Pixels, page: Page) -> Pixels:
    """The square root gives counting noise the same size at every level of uptake.

    The offset, of about one count, keeps single counts in the air from standing out.
    """
    return np.asarray(np.sqrt(uptake + np.float32(0.08 * page.tissue)))


def _noise(height: Pixels, root: Pixels, page: Page) -> tuple[float, float]:
    """The greatest height in a typical tile of the patient, and in one of the air around.

    A saturated or logarithmic grey scale has the most noise at low uptake. So the patient's tiles
    are taken in three groups by their level, and the noisiest group counts.
    """
    side = min(max(12, round(page.patient_px / 12)), *height.shape)
    highest, level = tiles(height, side).max(axis=2), tiles(root, side).mean(axis=2)
    share = tiles(page.patient.astype(np.float32), side).mean(axis=2)
    inner = share >= 0.7 * share.max()
    groups = np.array_split(highest[inner][level[inner].argsort()], min(3, inner.sum()))
    # The lower quartile, raised to the median of plain noise, since print may be in most tiles.
    noise = max(1.08 * float(np.percentile(group, 25)) for group in groups)
    around = highest[grow(share > 0, 2) & (share == 0)]
    air = float(np.clip(np.median(around), noise / 2, 3 * noise)) if around.size else noise
    return max(noise, air), air
