"""Which way a slice faces, and how large it is, for the letters and the scale bar drawn on it."""

from dataclasses import dataclass

import numpy as np

from tmjoa.imaging.slices import Slices
from tmjoa.imaging.volume import Side, Volume

TOWARDS = (("R", "L"), ("A", "P"), ("I", "S"))  # down and up each LPS axis
BARS_MM = (100, 50, 20, 10, 5, 2, 1)
LONGEST_BAR = 0.4  # of the slice's width


@dataclass(frozen=True)
class Bearings:
    """The side of the patient at each edge of a slice."""

    left: str
    right: str
    top: str
    bottom: str
    bar_mm: int
    bar_share: float  # of the slice's width


def bearings(box: Volume, side: Side | None, slices: Slices, index: int) -> Bearings | None:
    """None for a 2D scan, and for a file that does not say how the patient lay."""
    if len(box.voxels) == 1 or not box.oriented:
        return None
    steps = slices.affines[index][:3, :2].copy()  # in LPS mm, for one column and for one row
    if side:
        # A joint's box runs from lateral to medial, also in a file that is a mirror image.
        steps[0] *= np.sign(box.affine[0, 0]) * (1 if side == "right" else -1)
    edges: list[str] = []
    for step in steps.T:
        axis = int(np.abs(step).argmax())
        edges += TOWARDS[axis][:: 1 if step[axis] > 0 else -1]
    width_mm = float(np.linalg.norm(steps[:, 0])) * slices.images.shape[2]
    bar_mm = next((mm for mm in BARS_MM if mm <= LONGEST_BAR * width_mm), BARS_MM[-1])
    left, right, top, bottom = edges
    return Bearings(left, right, top, bottom, bar_mm, bar_mm / width_mm)
