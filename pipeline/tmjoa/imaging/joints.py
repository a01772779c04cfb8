"""A CBCT scan's joints: located, and cut out as boxes."""

from collections.abc import Sequence
from dataclasses import replace

from tmjoa.errors import UserError
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.centres import Centre, SingleJoint, find_centres, is_single_joint, missing_in
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Origin, Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.params import ResampleSettings


def locate_joints(
    scan: Volume, placements: Sequence[Placement], single_joint: SingleJoint = "locate"
) -> list[tuple[Placement, Centre | Missing]]:
    """Each placement's centre. In a head, a placement with no side becomes two."""
    if not is_single_joint(scan):
        placements = [joint for each in placements for joint in each.each_joint()]
    return list(zip(placements, find_centres(scan, placements, single_joint), strict=True))


def cut_joints(
    scan: Volume, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    return [
        _cut(scan, centre, placement, settings) if isinstance(centre, Centre) else centre
        for placement, centre in locate_joints(scan, placements, settings.single_joint)
    ]


def _cut(
    scan: Volume, centre: Centre, placement: Placement, settings: ResampleSettings
) -> Prepared | Missing:
    try:
        box = cut_joint(
            replace(scan, gaps=()) if placement.allow_gaps else scan,
            centre.centre_lps,
            mirror=(centre.side == "left") != centre.mirrored,
            box_mm=settings.box_mm,
            spacing_mm=settings.spacing_mm,
        )
    except UserError as error:
        return missing_in(scan, centre.side, str(error))
    x, y, z = map(float, centre.centre_lps)
    origin = Origin.of_volume(scan, centre.source, float(centre.confidence), (x, y, z))
    return Prepared(centre.side, box, replace(origin, notes=centre.notes + box.notes))
