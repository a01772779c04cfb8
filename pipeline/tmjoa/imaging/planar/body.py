"""Where the shoulders, the feet and the head lie in a whole-body view."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tmjoa.imaging.planar.silhouette import SKIN_LEVEL, Silhouette

SHOULDER_REACH = 0.36  # from the midline, in widths of the trunk and arms; a head reaches 0.2
HEAD_SHARE = 0.14  # of the stature, from the vertex to the shoulders; a child's is nearer 0.2
MIN_HEAD_SHARE, MAX_HEAD_SHARE = 0.03, 0.28
MARGIN = 0.008  # of the stature
CHIN_DROP = 0.025  # of the stature: lying down, the chin can reach below the shoulders' top
SHOULDER_SLOPE = 0.015  # of the stature: by how much even shoulders differ
SHOULDER_DEPTH = 0.08  # of the stature, from the skin on the shoulder to below the joint
ARM_WIDTH = 0.04  # of the stature, which is also the least length of an arm that counts
FAINT_ARM = 0.03  # of the body's median: how far an arm must rise above the air on both sides


@dataclass(frozen=True)
class Body:
    """Boxes are (left, top, right, bottom) in the frame's pixels, the last two excluded."""

    below_shoulders: tuple[int, int, int, int]
    head: tuple[int, int, int, int]
    confidence: float


def find_body(silhouette: Silhouette) -> Body | None:
    """Return None where no shoulders lie near the top, as when the feet come first."""
    mask, step = silhouette.whole, silhouette.step
    rows = np.flatnonzero(mask.any(axis=1))
    vertex, stature = int(rows[0]), int(rows[-1] + 1 - rows[0])
    left, right = mask[rows].argmax(axis=1), mask.shape[1] - mask[rows, ::-1].argmax(axis=1)
    trunk, midline = (
        np.percentile(right - left, 85),
        np.median((left + right)[: len(rows) // 2]) / 2,
    )
    reach = np.maximum(midline - left, right - midline)
    head_rows = int(rows[(reach >= SHOULDER_REACH * trunk).argmax()] - vertex)
    if not MIN_HEAD_SHARE <= head_rows / stature <= MAX_HEAD_SHARE:
        return None

    shoulders, margin = vertex + head_rows, MARGIN * stature
    skull = np.flatnonzero(mask[vertex : vertex + head_rows * 2 // 3 + 1].any(axis=0))
    top = shoulders - margin / 2
    tops = _shoulder_tops(silhouette, int(skull[0]), int(skull[-1]) + 1, stature)
    for skin, bone in tops:
        if bone < shoulders:  # A raised or narrow shoulder starts above the body's full width.
            top = min(top, skin)
    first, end = _arm_to_arm(silhouette, shoulders, stature, skull.mean())
    crop = (first - margin, top, end + margin, rows[-1] + 1 + margin)
    # A raised shoulder brings the jaw into the crop, so the lower one says where the chin is.
    lower = max((skin for skin, _ in tops), default=shoulders)
    chin = np.clip(lower - SHOULDER_SLOPE * stature, shoulders, shoulders + head_rows / 2)
    head = (skull[0], vertex, skull[-1] + 1, chin + CHIN_DROP * stature)
    limits = np.tile(mask.shape[::-1], 2)
    crop_px, head_px = (
        (np.clip(box, 0, limits) * step).round().astype(int) for box in (crop, head)
    )
    confidence = 1 - abs(head_rows / stature - HEAD_SHARE) / HEAD_SHARE
    return Body(tuple(crop_px.tolist()), tuple(head_px.tolist()), max(0.0, float(confidence)))


def _shoulder_tops(
    silhouette: Silhouette, skull_left: int, skull_right: int, stature: int
) -> list[tuple[int, int]]:
    """For each shoulder, the rows at which its skin and its bone begin."""
    clear = (skull_right - skull_left) // 3  # of the ears and the neck
    tops = []
    for side in (np.s_[:, : max(0, skull_left - clear)], np.s_[:, skull_right + clear :]):
        mask = silhouette.whole[side]
        if mask.any():
            skin = int(mask.any(axis=1).argmax())
            uptake = (silhouette.uptake[side] * mask)[skin : skin + round(SHOULDER_DEPTH * stature)]
            highest = uptake.max(axis=1)
            tops.append((skin, skin + int((highest >= np.median(highest) / 2).argmax())))
    return tops


def _arm_to_arm(
    silhouette: Silhouette, shoulders: int, stature: int, midline: float
) -> tuple[int, int]:
    """The first column and the end of the body, with an arm that is too faint for the silhouette.

    Scatter only falls away from the body. An arm is a ridge that runs down beside it, or lies
    where the other arm's mirror image does.
    """
    first, last = np.flatnonzero(silhouette.whole.any(axis=0))[[0, -1]]
    width = max(3, round(ARM_WIDTH * stature))
    uptake = silhouette.uptake[shoulders : shoulders + stature * 2 // 3]
    lengthwise = ndimage.uniform_filter1d(uptake, width // 2 + 1, axis=0)
    ridge = ndimage.white_tophat(lengthwise, (1, 2 * width + 1), mode="constant")
    air = silhouette.uptake[~ndimage.maximum_filter(silhouette.whole, 5) & (silhouette.uptake > 0)]
    tissue = np.median(silhouette.uptake[silhouette.whole])
    # A camera's field, with its even scatter, is itself a ridge on a blank page.
    least = FAINT_ARM * tissue + (np.median(air) if air.size else 0)
    crest = (ridge > least) & (lengthwise == ndimage.maximum_filter1d(lengthwise, 3, axis=1))
    crest &= lengthwise < 2 * SKIN_LEVEL * tissue  # A brighter arm is in the silhouette whole.
    labels, _ = ndimage.label(ndimage.maximum_filter(crest, 3))
    long = [down.stop - down.start >= width for down, _ in ndimage.find_objects(labels)]
    crest &= np.array([False, *long])[labels]
    # An arm ends where it has fallen to half the height of its crest.
    height = ndimage.maximum_filter1d(ridge * crest, width + 1, axis=1)
    arms = ((height > 0) & (ridge > height / 2)).any(axis=0)

    reach = np.arange(len(arms)) - midline
    short, far = sorted((first - midline, last - midline), key=abs)
    if abs(far) - abs(short) > width / 2:
        mirrored = (reach * short > 0) & (abs(reach) <= abs(far))
        faint = mirrored & ((lengthwise > least).sum(axis=0) >= width)
        if (abs(reach[faint]) > abs(short) + width / 3).any():  # further than the skin's blur
            arms |= faint
    columns = np.flatnonzero(arms & (abs(reach) < abs(far) + 4 * width))
    return int(columns.min(initial=first)), int(columns.max(initial=last)) + 1
