"""Where each condyle is: what the user says, or else what the search finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.intensity import grey_levels
from tmjoa.imaging.limits import SINGLE_JOINT_MM
from tmjoa.imaging.locator.search import Match, fitted_templates, search
from tmjoa.imaging.mandible import mask_condyles
from tmjoa.imaging.markups import read_markup
from tmjoa.imaging.placement import SIDES, Missing, Placement
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.sampling import centred_grid, sample
from tmjoa.imaging.volume import Point, Side, Volume

Source = Literal["sheet", "landmarks", "mask", "located", "middle"]
SingleJoint = Literal["locate", "middle"]
MaskCondyles = Callable[[Path], dict[Side | None, Point]]

# A condyle's centre lies 15 to 30 mm under the skin of its own side.
MAX_DEPTH_MM = 45.0
MARK_IT = "give its centre (x, y, z), a Slicer markups file or a mandible mask"


@dataclass(frozen=True)
class Centre:
    """The middle of a condylar head. `confidence` runs from 0 to 1, and is 1 unless located."""

    side: Side
    centre_lps: Point
    confidence: float
    source: Source


def is_single_joint(volume: Volume) -> bool:
    return max(volume.field_mm) <= SINGLE_JOINT_MM


def find_centres(
    volume: Volume, placements: Sequence[Placement], single_joint: SingleJoint = "locate"
) -> list[Centre | Missing]:
    """One result per placement, from its coordinates, markups or mask, or else from the search.

    With `single_joint="middle"`, the middle of a single-joint scan stands in for the search.
    """
    single = is_single_joint(volume)

    @cache
    def searched() -> list[Match]:
        return search(volume, fitted_templates(), single)

    @cache
    def masked(path: Path) -> dict[Side | None, Point]:
        return mask_condyles(read_volume(path), volume)

    def find(placement: Placement) -> Centre:
        if placement.side is None:
            what = "the scan shows a single joint, and its side" if single else "the joint's side"
            raise UserError(f"{what} is unknown; give it in the sheet's side column or with --side")
        # Which side the joint is on in the scan as stored.
        stored = SIDES[(placement.side == "left") != placement.mirrored]
        if given := _override(volume, placement, stored, masked):
            _check_override(volume, given, stored)
            return given
        if single and single_joint == "middle":
            x, y, z = volume.bounds_lps.mean(axis=0).tolist()
            return Centre(placement.side, (x, y, z), 1.0, "middle")
        if not single:
            _check_oriented(volume)
        for joint in searched():
            if single or joint.side == stored:
                return Centre(placement.side, joint.centre_lps, joint.confidence, "located")
        other = f" (the {SIDES[placement.side == 'right']} one was)" if searched() else ""
        raise UserError(
            f"the {placement.side} condyle was not found{other}; if it is in view, {MARK_IT}"
        )

    results: list[Centre | Missing] = []
    for placement in placements:
        try:
            results.append(find(placement))
        except UserError as error:
            results.append(Missing(placement.side, str(error)))
    return results


def _override(
    volume: Volume, placement: Placement, stored: Side, masked: MaskCondyles
) -> Centre | None:
    """The first of the user's own centres. A file that lacks this side passes it on."""
    assert placement.side is not None
    if placement.centre_lps is not None:
        return Centre(placement.side, placement.centre_lps, 1.0, "sheet")
    leftwards = (-1 if placement.mirrored else 1) if volume.oriented else None
    if placement.landmarks and (
        point := read_markup(placement.landmarks, placement.side, leftwards)
    ):
        return Centre(placement.side, point, 1.0, "landmarks")
    if placement.mask:
        condyles = masked(placement.mask)
        if None not in condyles:
            _check_oriented(volume)
        if point := condyles.get(stored, condyles.get(None)):
            return Centre(placement.side, point, 1.0, "mask")
    return None


def _check_oriented(volume: Volume) -> None:
    if not volume.oriented:
        raise UserError(
            "the file does not say where the patient's left is, so the joints cannot be told "
            "apart; export it again with its orientation, or give each joint's centre (x, y, z)"
        )


def _check_override(volume: Volume, centre: Centre, stored: Side) -> None:
    """Refuse a centre outside the scan, or one with most of the head on its outer side."""
    what = "the {} centre from the {}, ({:.1f}, {:.1f}, {:.1f}),".format(
        centre.side, centre.source, *centre.centre_lps
    )
    if not _in_field(volume, centre.centre_lps):
        x, y, z = centre.centre_lps
        fix = "negate x and y: it looks like RAS" if _in_field(volume, (-x, -y, z)) else None
        raise UserError(
            f"{what} is outside the scan; {fix or 'give it in LPS millimetres, for this very scan'}"
        )
    if is_single_joint(volume) or not volume.oriented:
        return
    step_mm, reach, girth = 3.0, 50, 7
    affine = centred_grid(centre.centre_lps, step_mm, girth)
    affine[0, 3] = centre.centre_lps[0] - step_mm * reach
    bar = sample(volume, affine, (girth, girth, 2 * reach + 1))
    levels = grey_levels(bar)
    solid_mm = step_mm * (bar > (levels.air + levels.soft) / 2).mean(axis=(0, 1))
    beside = {"right": solid_mm[:reach].sum(), "left": solid_mm[reach + 1 :].sum()}
    if beside[stored] > max(MAX_DEPTH_MM, 1.5 * beside[SIDES[stored == "right"]]):
        raise UserError(
            f"{what} lies on the other side of the head; correct the side, mark the scan as "
            "mirrored if it is, or negate x and y if they are RAS"
        )


def _in_field(volume: Volume, point_lps: Point) -> bool:
    index = np.linalg.solve(volume.affine, (*point_lps, 1))[2::-1]
    return bool(((index >= -0.5) & (index <= np.array(volume.voxels.shape) - 0.5)).all())
