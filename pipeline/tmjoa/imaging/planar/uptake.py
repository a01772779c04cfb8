"""A frame of a bone scan as the patient's uptake on black, with all print taken out."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.colour import coloured_print
from tmjoa.imaging.planar.frames import Frame, Pixels
from tmjoa.imaging.planar.ink import AIR_LEVEL, find_ink, hot_tracer
from tmjoa.imaging.planar.masks import Mask, bridge, grow
from tmjoa.imaging.planar.page import Page, survey_page

FRINGE_PX = 2  # around ink, which anti-aliasing tints
JPEG_BLOCK_PX = 8  # JPEG leaves an echo of ink throughout each block that it touches
SCATTER_PX = 5  # outside the skin, where the counts still shape the silhouette
MAX_FRAME_PX = 12  # from the picture's edge to the inside of a frame's line
ON_PATIENT = 0.45  # of the patient's median; under it lie only the skin's blur and scatter


@dataclass(frozen=True)
class Uptake:
    """`pixels` has the frame's shape, and its least value is zero."""

    pixels: Pixels
    floor: float  # what was taken off to make it so
    hidden: Mask  # where print lay on the patient, so that `pixels` is a guess


def read_uptake(frame: Frame) -> Uptake:
    """A frame without print keeps every pixel, apart from its polarity and its floor."""
    pixels = frame.pixels
    uptake, hidden = np.zeros_like(pixels), np.zeros(pixels.shape, bool)
    inside = _inside_margin(pixels, hidden)
    page = survey_page(pixels[inside])
    sign = np.float32(-1 if page.on_white else 1)
    signed = sign * pixels
    ink = np.zeros(pixels.shape, bool)
    if frame.colours is not None:
        # A palette can hide the patient from a look at brightness alone.
        seen = page.patient if page.patient.any() else ~page.patient
        ink[inside] = grow(coloured_print(frame.colours[inside], seen), 1)
    if page.tissue > 0 and page.patient.any():
        air = sign * np.float32(page.air)
        ink[inside] |= find_ink(signed[inside] - air, page)
        if frame.has_counts:
            ink[inside] &= ~hot_tracer(signed[inside] - air, ink[inside], page)
        if ink.any():
            ink[inside] |= page.surround  # The rest of a screen holds nothing of the patient.
            erased, guess, hidden[inside] = _erase(signed[inside] - air, ink[inside], page)
            signed[inside] = np.where(erased, guess + air, signed[inside])
            # A margin may have hidden behind its caption. A thin frame is none: it covers the air.
            within = _inside_margin(pixels, grow(ink, FRINGE_PX))
            inside = _unless_thin(inside[0], within[0]), _unless_thin(inside[1], within[1])
    floor = signed[inside].min()
    uptake[inside] = signed[inside] - floor
    return Uptake(uptake, 0.0 if page.on_white else float(floor), hidden)


def _inside_margin(pixels: Pixels, ink: Mask) -> tuple[slice, slice]:
    """What a margin of either colour encloses: rows and columns that are plain but for print."""
    brightest, darkest = np.where(ink, -np.inf, pixels), np.where(ink, np.inf, pixels)
    rows, columns = (np.flatnonzero(brightest.max(axis) > darkest.min(axis)) for axis in (1, 0))
    if not rows.size or not columns.size:
        return np.s_[0 : pixels.shape[0], 0 : pixels.shape[1]]
    return np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _unless_thin(outer: slice, inner: slice) -> slice:
    start = inner.start if inner.start - outer.start > MAX_FRAME_PX else outer.start
    return slice(start, inner.stop if outer.stop - inner.stop > MAX_FRAME_PX else outer.stop)


def _erase(uptake: Pixels, ink: Mask, page: Page) -> tuple[Mask, Pixels, Mask]:
    """Return the pixels to replace, their values, and the ink that lay on the patient.

    In the air whole words go, since letters filled one by one could be read against the noise.
    """
    tight = bridge(grow(ink, FRINGE_PX), 2)
    nearby, support = _mean_nearby(uptake, ~tight, 2.0)
    # Print beside the patient has air on one side, whatever lies on the other.
    lowest = ndimage.minimum_filter(nearby, 2 * FRINGE_PX + 3, mode="constant")
    hidden = ~grow(~ink, 1) & (lowest > ON_PATIENT * page.tissue)
    # Uptake falls off outside the skin. Carried on level, it would enlarge the silhouette.
    guess = np.where(grow(hidden, 2 * FRINGE_PX), nearby, nearby * np.minimum(2 * support, 1))

    in_air = ndimage.uniform_filter(guess, 5) < AIR_LEVEL * page.tissue
    open_air = ~grow(~in_air, SCATTER_PX)
    wide = grow(ink, JPEG_BLOCK_PX) & open_air
    air, _ = _mean_nearby(uptake, open_air & ~wide, JPEG_BLOCK_PX)
    return tight | wide, np.where(wide, air, guess), hidden


def _mean_nearby(values: Pixels, known: Mask, sigma_px: float) -> tuple[Pixels, Pixels]:
    """A Gaussian mean of the known values, which fades to zero far from any, and their share."""
    total, share = (
        ndimage.gaussian_filter(part.astype(np.float32), sigma_px)
        for part in (values * known, known)
    )
    return total / (share + np.float32(1e-3)), share
