"""Where the shoulders, the feet and the head lie in a whole-body view."""

from dataclasses import dataclass

import numpy as np

from tmjoa.imaging.planar.silhouette import Silhouette

SHOULDER_REACH = 0.36  # from the midline, in widths of the trunk and arms; a head reaches 0.2
HEAD_SHARE = 0.14  # of the stature, from the vertex to the shoulders; a child's is nearer 0.2
MAX_HEAD_SHARE = 0.28
MARGIN = 0.008  # of the stature
CHIN_DROP = 0.025  # of the stature: lying down, the chin can reach below the shoulders' top


@dataclass(frozen=True)
class Body:
    """Boxes are (left, top, right, bottom) in the frame's pixels, the last two excluded."""

    below_shoulders: tuple[int, int, int, int]
    head: tuple[int, int, int, int]
    confidence: float


def find_body(silhouette: Silhouette) -> Body | None:
    """Return None where no shoulders lie near the top, as when the feet come first."""
    mask, step = silhouette.whole, silhouette.step
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    vertex, stature = rows[0], rows[-1] + 1 - rows[0]
    left, right = mask[rows].argmax(axis=1), mask.shape[1] - mask[rows, ::-1].argmax(axis=1)
    trunk, midline = (
        np.percentile(right - left, 85),
        np.median((left + right)[: len(rows) // 2]) / 2,
    )
    # The higher shoulder decides, so that neither is cut.
    reach = np.maximum(midline - left, right - midline)
    head_rows = int(rows[(reach >= SHOULDER_REACH * trunk).argmax()] - vertex)
    if head_rows > MAX_HEAD_SHARE * stature:
        return None

    shoulders, margin = vertex + head_rows, MARGIN * stature
    skull = np.flatnonzero(mask[vertex : vertex + head_rows * 2 // 3 + 1].any(axis=0))
    crop = (
        columns[0] - margin,
        shoulders - margin / 2,
        columns[-1] + 1 + margin,
        rows[-1] + 1 + margin,
    )
    head = (skull[0], vertex, skull[-1] + 1, shoulders + CHIN_DROP * stature)
    limits = np.tile(mask.shape[::-1], 2)
    crop_px, head_px = (
        (np.clip(box, 0, limits) * step).round().astype(int) for box in (crop, head)
    )
    confidence = 1 - abs(head_rows / stature - HEAD_SHARE) / HEAD_SHARE
    return Body(tuple(crop_px.tolist()), tuple(head_px.tolist()), max(0.0, float(confidence)))
