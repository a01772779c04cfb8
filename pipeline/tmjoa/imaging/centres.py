"""Where each condyle is: what the user says, or else what the search finds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.anatomy import joint_at, lies_across_the_head, shows_joint
from tmjoa.imaging.label_maps import read_mandible
from tmjoa.imaging.limits import ONE_JOINT_MM, SINGLE_JOINT_MM
from tmjoa.imaging.locator.orientation import Misoriented, search_as_stored
from tmjoa.imaging.locator.search import Match, fitted_templates
from tmjoa.imaging.mandible import mask_condyles
from tmjoa.imaging.markups import read_markup
from tmjoa.imaging.placement import SIDES, Missing, Placement
from tmjoa.imaging.read import UNORIENTED
from tmjoa.imaging.volume import Point, Side, Volume

Source = Literal["sheet", "landmarks", "mask", "located", "middle"]
SingleJoint = Literal["locate", "middle"]
MaskCondyles = Callable[[Path], dict[Side | None, Point]]

# Dental scanners span 0.07 to 0.6 mm and CT up to 5 mm. Far outside that, the unit is wrong.
POSSIBLE_VOXEL_MM = (0.035, 10.0)
# The widths of the smallest dental field and of the largest, with some room.
USUAL_FIELD_MM = (30.0, 350.0)
# The search errs by up to 4.5 mm, and wear lowers a condyle's centre by about as much again.
STRAY_MM = 10.0
MARK_IT = "give its centre (x, y, z), a Slicer markups file or a mandible mask"
LOOKS_LIKE_RAS = "negate x and y: it looks like RAS"


@dataclass(frozen=True)
class Centre:
    """The middle of a condylar head. `confidence` runs from 0 to 1, and is 1 unless located.

    `mirrored`: the scan shows the joint as if it were on the other side.
    `notes`: what was irregular about the scan, and any reason to doubt the centre.
    """

    side: Side
    centre_lps: Point
    confidence: float
    source: Source
    mirrored: bool = False
    notes: tuple[str, ...] = ()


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
    def searched() -> list[Match] | Misoriented:
        return search_as_stored(volume, fitted_templates(), single)

    @cache
    def masked(path: Path) -> dict[Side | None, Point]:
        return mask_condyles(read_mandible(path, volume), volume)

    def find(placement: Placement) -> Centre:
        _check_voxel_size(volume)
        if (side := placement.side) is None:
            what = "the scan shows a single joint, and its side" if single else "the joint's side"
            raise UserError(
                f"{what} is unknown; give it in the sheet's side column or with --side"
                + _odd_size(volume)
            )
        stored = _stored_side(side, placement.mirrored)
        if given := _override(volume, placement, stored, masked):
            _check_override(volume, given, stored)
            joint = joint_at(volume, given.centre_lps, stored)
            centre = _beside(given, joint) if joint else _unrecognised(volume, given, stored)
        elif single and single_joint == "middle":
            x, y, z = volume.bounds_lps.mean(axis=0).tolist()
            centre = Centre(side, (x, y, z), 1.0, "middle")
            joint = joint_at(volume, centre.centre_lps, stored)
        else:
            if not single:
                _check_oriented(volume)
            joint = _choose(searched(), volume, side, stored)
            centre = Centre(side, joint.centre_lps, joint.confidence, "located")
            if joint.is_doubtful:
                doubt = f"The {side} condyle was barely recognised; check its centre."
                centre = replace(centre, notes=(doubt,))
        centre = replace(centre, mirrored=placement.mirrored, notes=volume.notes + centre.notes)
        return _weigh_side(volume, centre, joint) if joint and joint.side != stored else centre

    results: list[Centre | Missing] = []
    for placement in placements:
        try:
            results.append(find(placement))
        except UserError as error:
            results.append(missing_in(volume, placement.side, str(error)))
    return [_unless_on_both_sides(result, results) for result in results]


def missing_in(volume: Volume, side: Side | None, reason: str) -> Missing:
    """What the reader found irregular may be why a joint is missing, so it is said as well."""
    notes = "; ".join(note for note in volume.notes if note not in reason)
    return Missing(side, f"{reason}. Also, {notes}" if notes else reason)


def _stored_side(side: Side, mirrored: bool) -> Side:
    """Which side the patient's `side` is on in the scan as stored."""
    return SIDES[(side == "left") != mirrored]


def _choose(found: list[Match] | Misoriented, volume: Volume, side: Side, stored: Side) -> Match:
    if isinstance(found, Misoriented):
        raise UserError(found.reason)
    for joint in found:
        if is_single_joint(volume) or joint.side == stored:
            return joint
    other = f" (the {SIDES[side == 'right']} one was)" if found else ""
    raise UserError(
        f"the {side} condyle was not found{other}; if it is in view, {MARK_IT}{_odd_size(volume)}"
    )


def _weigh_side(volume: Volume, centre: Centre, joint: Match) -> Centre:
    """Decide about a joint that looks like one of the other side."""
    looks = f"the joint given as the {centre.side} one looks like a {joint.side} one"
    if centre.mirrored:
        looks = f"the scan is marked as mirrored, yet its {centre.side} joint does not look it"
    if not joint.side_is_clear:
        doubt = f"{looks.capitalize()}, though not clearly; check its side."
        return replace(centre, notes=(*centre.notes, doubt))
    if not volume.oriented:
        # The file makes no claim about left, so the anatomy alone says how the joint is stored.
        return replace(centre, mirrored=not centre.mirrored)
    if centre.mirrored:
        raise UserError(f"{looks}; correct the side, or clear `mirrored`")
    raise UserError(
        f"{looks}; correct the side or, if the scan is a mirror image, set `mirrored` in the "
        "sheet or give --mirrored"
    )


def _unless_on_both_sides(
    result: Centre | Missing, results: list[Centre | Missing]
) -> Centre | Missing:
    if isinstance(result, Centre) and any(
        isinstance(other, Centre)
        and other.side != result.side
        and math.dist(other.centre_lps, result.centre_lps) < ONE_JOINT_MM
        for other in results
    ):
        return Missing(
            result.side,
            "one joint of this scan is given as both the left and the right one; "
            "correct the path, the side or the centre",
        )
    return result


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


def _check_voxel_size(volume: Volume) -> None:
    if not all(POSSIBLE_VOXEL_MM[0] <= step <= POSSIBLE_VOXEL_MM[1] for step in volume.voxel_mm):
        voxel = "{:.3g} x {:.3g} x {:.3g} mm".format(*volume.voxel_mm)
        raise UserError(
            f"its header gives voxels of {voxel}, which no scan of a jaw has; correct the unit of "
            "its voxel size (in NIfTI, xyzt_units), or export it again in millimetres"
        )


def _odd_size(volume: Volume) -> str:
    """A sentence to add to a failure, if a wrong voxel size may be its cause."""
    if USUAL_FIELD_MM[0] < np.median(volume.field_mm) < USUAL_FIELD_MM[1]:
        return ""
    field = "{:.0f} x {:.0f} x {:.0f} mm".format(*volume.field_mm)
    return f". By its header the scan spans {field}; if not, its voxel size or unit is wrong"


def _check_oriented(volume: Volume) -> None:
    if not volume.oriented:
        raise UserError(
            f"{UNORIENTED}, so the joints cannot be told apart; export it again with its "
            "orientation, or give each joint's centre (x, y, z)"
        )


def _check_override(volume: Volume, centre: Centre, stored: Side) -> None:
    """Refuse a centre outside the scan, or one with most of the head on its outer side."""
    what = _in_words(centre)
    if not _in_field(volume, centre.centre_lps):
        fix = LOOKS_LIKE_RAS if _in_field(volume, _from_ras(centre.centre_lps)) else None
        raise UserError(
            f"{what} is outside the scan; {fix or 'give it in LPS millimetres, for this very scan'}"
        )
    if is_single_joint(volume) or not volume.oriented:
        return
    if lies_across_the_head(volume, centre.centre_lps, stored):
        raise UserError(
            f"{what} lies on the other side of the head; correct the side, mark the scan as "
            "mirrored if it is, or negate x and y if they are RAS"
        )


def _beside(centre: Centre, joint: Match) -> Centre:
    """`joint` is measured from `centre`. A mask that lacks the condyle's head ends in its neck."""
    if (apart_mm := math.hypot(*joint.centre_lps)) <= STRAY_MM:
        return centre
    doubt = f"The joint lies {apart_mm:.0f} mm from the centre from the {centre.source}; check it."
    return replace(centre, notes=(doubt,))


def _unrecognised(volume: Volume, centre: Centre, stored: Side) -> Centre:
    """A ruined joint is not recognised either, so a centre is refused only for a clear slip."""
    meant = _from_ras(centre.centre_lps)
    if centre.source == "sheet" and _in_field(volume, meant) and shows_joint(volume, meant, stored):
        raise UserError(f"{_in_words(centre)} lies beside the joint; {LOOKS_LIKE_RAS}")
    doubt = f"No joint was recognised at the centre from the {centre.source}; check it."
    return replace(centre, notes=(doubt,))


def _in_words(centre: Centre) -> str:
    return "the {} centre from the {}, ({:.1f}, {:.1f}, {:.1f}),".format(
        centre.side, centre.source, *centre.centre_lps
    )


def _from_ras(point: Point) -> Point:
    return -point[0], -point[1], point[2]


def _in_field(volume: Volume, point_lps: Point) -> bool:
    index = np.linalg.solve(volume.affine, (*point_lps, 1))[2::-1]
    return bool(((index >= -0.5) & (index <= np.array(volume.voxels.shape) - 0.5)).all())
