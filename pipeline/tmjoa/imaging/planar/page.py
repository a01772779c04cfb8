"""A first look at a frame that may be a whole screen: its polarity, and roughly where the scan is.

Print has not been found yet, so all here is judged on what is too thick to be lettering.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels
from tmjoa.imaging.planar.masks import Mask, tiles
from tmjoa.imaging.planar.silhouette import SKIN_LEVEL

CELLS = 96  # along the side of a square of the frame's area
RIM_CELLS = 5  # more than twice as wide as the line of a frame
MAX_PANELS = 3  # a window, a margin and a border, one inside the other
PANEL_FILL = 0.92  # of its bounding box; a disc fills 0.79, and a patient less


@dataclass(frozen=True)
class Page:
    on_white: bool  # uptake is darker than the air
    air: float  # the air's grey value
    tissue: float  # how far the patient's median lies from `air`
    patient: Mask  # rough, and empty if nothing stands out
    surround: Mask  # what lies well outside the panel that holds the scan

    @property
    def patient_px(self) -> float:
        """The side of a square of the patient's area, by which other sizes scale."""
        return float(self.patient.sum() ** 0.5)


def survey_page(pixels: Pixels) -> Page:
    """Step into each rectangular panel that holds the scan, until air surrounds a rounder shape.

    The header cannot settle the polarity: MONOCHROME1 is written both over true counts, to show
    them dark on white, and over inverted ones. The air around the patient does.
    """
    side = min(max(3, round(pixels.size**0.5 / CELLS)), *pixels.shape)
    squares = tiles(ndimage.uniform_filter(pixels, 3), side)
    cells = np.sort(squares, axis=2)
    low, middle, high = cells[..., 0], cells[..., side**2 // 2], cells[..., -1]
    # Counts vary both ways in every cell. Paper and large letters are flat, and a ramp is one way.
    squares = squares.reshape(*low.shape, side, side)
    twist = np.abs(np.diff(np.diff(squares, axis=2), axis=3)).max(axis=(2, 3), initial=0)
    grainy = twist > _one_level(middle) / 20

    panel = np.s_[0 : low.shape[0], 0 : low.shape[1]]
    surround = np.zeros(pixels.shape, bool)
    shape, around = np.zeros(low.shape, bool), middle.ravel()
    for _ in range(MAX_PANELS + 1):
        inner = _stands_out(low[panel], middle[panel], high[panel], grainy[panel])
        if inner.sum() <= 0.02 * shape.sum() or inner.all():
            break
        shape[:] = False
        shape[panel], around, outer = inner, middle[panel][~inner], panel
        # A panel was found from the cells that lie wholly inside it, so it may reach further.
        spans = (slice(max(0, span.start - 2) * side, (span.stop + 2) * side) for span in outer)
        surround[:], surround[*spans] = True, False
        panel = ndimage.find_objects(shape.view(np.uint8))[0]
        if _row_fill(shape[panel]) < PANEL_FILL or panel == outer:
            break

    air = _commonest(around)
    seen = middle[shape & grainy]
    if not seen.size:
        on_white = bool(air > (pixels.min() + pixels.max()) / 2)
        return Page(on_white, air, 0.0, np.zeros(pixels.shape, bool), surround)
    darkest, brightest = np.percentile(seen, (2, 98))
    on_white = bool(air > (darkest + brightest) / 2)
    uptake = (air - middle if on_white else middle - air) * (shape & grainy)
    tissue = float(np.percentile(uptake[shape & grainy], 85))
    for _ in range(4):  # The shape may hold a wide halo of scatter, which each round sheds.
        patient = uptake >= SKIN_LEVEL * tissue
        tissue = float(np.median(uptake[patient]))
    least = air - high if on_white else low - air
    patient &= ndimage.binary_opening(least > SKIN_LEVEL * tissue / 3, np.ones((3, 3)))
    patient = patient.repeat(side, axis=0).repeat(side, axis=1)
    rest = [(0, whole - part) for whole, part in zip(pixels.shape, patient.shape, strict=True)]
    return Page(on_white, air, tissue, np.pad(patient, rest), surround)


def _stands_out(low: Pixels, middle: Pixels, high: Pixels, grainy: Mask) -> Mask:
    """The thick shape with the most grain, among those that differ from the panel's rim."""
    rim = np.ones(middle.shape, bool)
    rim[RIM_CELLS:-RIM_CELLS, RIM_CELLS:-RIM_CELLS] = False
    paper = _commonest(middle[rim])
    # Lettering leaves some paper in nearly every cell, so the cell's range still spans it.
    apart = np.maximum(low - paper, paper - high) > _one_level(middle)
    labels, count = ndimage.label(ndimage.binary_opening(apart, np.ones((3, 3))))
    if not count:
        return np.zeros(low.shape, bool)
    grain = np.bincount(labels.ravel(), ndimage.binary_erosion(grainy, np.ones((3, 3))).ravel())
    return np.asarray(labels == 1 + grain[1:].argmax())


def _row_fill(shape: Mask) -> float:
    """The share that lies between each row's ends, since a patient may have the paper's grey."""
    from_left = np.maximum.accumulate(shape, axis=1)
    return float((from_left & np.maximum.accumulate(shape[:, ::-1], axis=1)[:, ::-1]).mean())


def _commonest(values: Pixels) -> float:
    """The middle of the most crowded third. A median could fall between two colours."""
    ranked, third = np.sort(values), len(values) // 3
    start = (ranked[third:] - ranked[: len(ranked) - third]).argmin()
    return float(ranked[start + third // 2])


def _one_level(values: Pixels) -> float:
    """One count, or one of 255 greys if that is less. Ink may be a thousand times the counts."""
    return min(1.0, float(np.ptp(values)) / 255)
