"""What was printed on a bone scan: text, labels, scale bars, grey ramps, frames and banners."""

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels
from tmjoa.imaging.planar.masks import EIGHT_WAYS, Mask, bridge, grow
from tmjoa.imaging.planar.page import Page
from tmjoa.imaging.planar.sharpness import hairlines, sharp_edges

MIN_BLURRED_PX = 40  # the area of a letter that counts without a sharp edge
MIN_STRETCHES_PX = 60  # of edge, which is 2 pixels thick
SATURATED = 0.9  # of the highest value, which JPEG scatters
MAX_PRINTED_SHARE = 0.5  # of the patient
MAX_CAMERA_STEP = 0.6  # of a peak, between two pixels; a Gaussian blur of one pixel gives 0.47
MIN_SHARP_OUTLINE = 0.6  # the share of a printed shape's outline that is sharp
STROKE_AREA = 3.0  # over that of the largest disc inside; a bladder has under 2, a letter over 4
# These are shares of the patient's median uptake.
AIR_LEVEL, HOT = 0.2, 5.0
BRIGHT_STROKE, DIM_STROKE = 0.6, 0.3  # a faint arm's bone stays under both


def find_ink(uptake: Pixels, page: Page) -> Mask:
    """The printed pixels of `uptake`, which has the air at zero."""
    return _above_air(np.maximum(uptake, 0), page) | _below_air(uptake, page)


def hot_tracer(counts: Pixels, ink: Mask, page: Page) -> Mask:
    """The part of `ink` that is only very hot, such as urine in a catheter.

    Counts do not saturate, so a hot source still takes several pixels to reach its peak.
    """
    labels, _ = ndimage.label(grow(ink, 3))
    tracer = np.zeros(ink.shape, bool)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        part = labels[box] == label
        peak = counts[box][part].max()
        step = max(np.abs(np.diff(counts[box], axis=axis)).max(initial=0) for axis in (0, 1))
        tracer[box] |= part & (peak > HOT * page.tissue) & (step < MAX_CAMERA_STEP * peak)
    return tracer


def _below_air(uptake: Pixels, page: Page) -> Mask:
    """Ink on the far side of a grey ground, such as white letters on a pale page."""
    grain = np.median(ndimage.morphological_gradient(uptake[::2, ::2], 2)[~page.patient[::2, ::2]])
    below = uptake < -max(DIM_STROKE * page.tissue, 3 * float(grain))
    if not below.any():
        return below
    sharp = ndimage.maximum_filter(uptake, 3) > uptake / 4
    return _printed_shapes(below, grow(below & sharp, 1), np.ones_like(below))


def _above_air(uptake: Pixels, page: Page) -> Mask:
    smooth = ndimage.gaussian_filter(uptake, 0.8)
    without_strokes = ndimage.grey_opening(smooth, max(11, round(page.patient_px / 20)))
    in_air = without_strokes < AIR_LEVEL * page.tissue
    edges = sharp_edges(uptake, in_air, page)
    ink = _inside_edges(uptake, edges, in_air, page) if edges.any() else edges
    ink |= grow(hairlines(uptake, page), 1)
    # A toe or a forearm can be as thin as a stroke, but it leads to the rest of the patient.
    tissue = (smooth > DIM_STROKE * page.tissue) & ~grow(ink, 2)
    patient = ndimage.binary_propagation(page.patient, EIGHT_WAYS, tissue)
    return ink | _blurred_strokes((smooth - without_strokes) * (in_air & ~patient), ink, page)


def _inside_edges(uptake: Pixels, edges: Mask, in_air: Mask, page: Page) -> Mask:
    """The ink that the edges bound. An edge alone may be where the camera's field ends."""
    # Every pixel is judged by the paper and the ink on either side of its nearest edge.
    to_edge, nearest = ndimage.distance_transform_edt(~edges, return_indices=True)
    paper = ndimage.minimum_filter(uptake, 3)[*nearest]
    peak = ndimage.maximum_filter(uptake, 3)[*nearest]
    bright, beside_edge = uptake > (paper + peak) / 2, to_edge < 1.5
    in_air = in_air | (ndimage.minimum_filter(paper, 3) < AIR_LEVEL * page.tissue)
    # Where the field ends across a limb, the sliver along that edge has tissue on its other side.
    tissue = ~grow(bright, 1) & (uptake > 0.75 * paper + 0.25 * peak) & page.patient
    beside_edge &= ~(grow(tissue, 2) & (paper < AIR_LEVEL * page.tissue))

    ink = _printed_shapes(bright, beside_edge, in_air)
    if ink[page.patient].mean() > MAX_PRINTED_SHARE:  # The field's own edge surrounds the patient.
        ink &= ~grow(page.patient, round(page.patient_px / 20))
    # A frame that touches the patient is one shape with the patient, whose part has a soft outline.
    soft = _outline(ink) & page.patient & (to_edge > 3)
    if soft.any():
        ink &= (to_edge <= ndimage.distance_transform_edt(~soft)) | (to_edge <= 2)
    # So are dim letters that touch the patient, but they are thinner.
    reach_px = round(page.patient_px / 40)
    thin = bright & ~grow(~grow(~bright, reach_px), reach_px + 1)
    ink |= _printed_shapes(thin & (to_edge <= reach_px), beside_edge)
    # Letters darker than the patient. The gaps inside bright ones come along, which is no loss.
    wide = ndimage.binary_propagation(~grow(bright, 2 * reach_px), EIGHT_WAYS, ~bright)
    ink |= _printed_shapes(~bright & ~wide, beside_edge)
    # Bold, dim letters merge with the bone around, and leave only stretches of edge. A hot spot's
    # edge is sharp only where it saturates the grey scale, and the field's has air on one side.
    stretches = edges & page.patient & ~in_air & (peak < SATURATED * uptake.max())
    labels, _ = ndimage.label(grow(stretches, 4))
    length = np.bincount(labels[stretches], minlength=labels.max() + 1)
    ink |= grow(stretches & (length >= MIN_STRETCHES_PX)[labels], 1)
    return np.asarray(ink | (edges & grow(ink, 2)))


def _printed_shapes(shapes: Mask, beside_edge: Mask, in_air: Mask | None = None) -> Mask:
    """The shapes with a sharp outline that are strokes, or that stand alone `in_air`.

    A bladder or an injection site that saturates the grey scale is sharp too, but is neither.
    """
    labels, count = ndimage.label(shapes, EIGHT_WAYS)
    outline = _outline(shapes)
    length = np.bincount(labels[outline], minlength=count + 1)
    sharp = np.bincount(labels[outline & beside_edge], minlength=count + 1)
    boxes = ndimage.find_objects(labels)
    printed = np.zeros(count + 1, bool)
    for label in np.flatnonzero((sharp > MIN_SHARP_OUTLINE * length) & (sharp >= 4)):
        box = boxes[label - 1]
        shape = labels[box] == label
        alone = in_air is not None and in_air[box][shape & outline[box]].mean() > 0.9
        printed[label] = alone or _is_stroke(shape)
    return np.asarray(printed[labels])


def _blurred_strokes(raised: Pixels, ink: Mask, page: Page) -> Mask:
    """Thin marks in the air without sharp edges: the rest of a word, or print that was resized."""
    labels, _ = ndimage.label(raised > BRIGHT_STROKE * page.tissue, EIGHT_WAYS)
    seeds = ink.copy()
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        shape = labels[box] == label
        # A hard window can part a limb's bone from the patient, though not by much.
        around = tuple(slice(max(0, span.start - 6), span.stop + 6) for span in box)
        if shape.sum() >= MIN_BLURRED_PX and not page.patient[around].any():
            seeds[box] |= shape & _is_stroke(shape)
    if not seeds.any():
        return seeds
    marks = raised > DIM_STROKE * page.tissue
    return np.asarray(marks & ndimage.binary_propagation(seeds, EIGHT_WAYS, grow(marks | seeds, 3)))


def _outline(shapes: Mask) -> Mask:
    """It leaves out the smallest holes, such as fine lettering on a banner."""
    return shapes & grow(~bridge(shapes, 1), 1)


def _is_stroke(shape: Mask) -> bool:
    radius_px = ndimage.distance_transform_edt(np.pad(shape, 1)).max() - 0.25
    return bool(shape.sum() > STROKE_AREA * np.pi * radius_px**2)
