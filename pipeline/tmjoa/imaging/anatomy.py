"""Whether what a scan shows agrees with the side and the centre that the user gave."""

from tmjoa.errors import UserError
from tmjoa.imaging.intensity import grey_levels
from tmjoa.imaging.locator.orientation import misorientation, upright
from tmjoa.imaging.locator.search import Match, fitted_templates, search_origin
from tmjoa.imaging.locator.tissue import SPACING_MM
from tmjoa.imaging.placement import SIDES
from tmjoa.imaging.sampling import centred_grid, sample
from tmjoa.imaging.volume import Point, Side, Volume

# A condyle's centre lies 15 to 30 mm under the skin of its own side.
MAX_DEPTH_MM = 45.0
AROUND_MM = 60.0  # the cube about a centre that is searched: as much as a single-joint scan shows
# The ear canal, which can pass for a joint of the other side, lies 16 mm or more from the condyle.
AT_CENTRE_MM = 14.0


def joint_at(volume: Volume, centre_lps: Point, expected: Side) -> Match | None:
    """The joint that the search recognises at a given centre, which it takes for its origin.

    Unless that is a joint of the `expected` side, other orientations are tried, and a wrong one
    raises a UserError.
    """
    around = _around(volume, centre_lps)
    joints = upright(_at_origin(around))
    agrees = joints and joints[0].side == expected
    if not agrees and (wrong := misorientation(around, _at_origin, True, joints)):
        raise UserError(wrong.reason)
    return joints[0] if joints else None


def shows_joint(volume: Volume, centre_lps: Point, side: Side) -> bool:
    """Whether the scan, as it is stored, has a joint of that side there."""
    joints = upright(_at_origin(_around(volume, centre_lps)))
    return bool(joints) and joints[0].side == side


def _around(volume: Volume, centre_lps: Point) -> Volume:
    size = round(AROUND_MM / SPACING_MM)
    voxels = sample(volume, centred_grid(centre_lps, SPACING_MM, size), (size,) * 3)
    return Volume(voxels, centred_grid((0, 0, 0), SPACING_MM, size))


def _at_origin(around: Volume) -> list[Match]:
    return search_origin(around, fitted_templates(), AT_CENTRE_MM)


def lies_across_the_head(volume: Volume, centre_lps: Point, side: Side) -> bool:
    """Whether most of the head lies on what would be the outer side of a joint on `side`."""
    step_mm, reach, girth = 3.0, 50, 7
    affine = centred_grid(centre_lps, step_mm, girth)
    affine[0, 3] = centre_lps[0] - step_mm * reach
    bar = sample(volume, affine, (girth, girth, 2 * reach + 1))
    levels = grey_levels(bar)
    solid_mm = step_mm * (bar > (levels.air + levels.soft) / 2).mean(axis=(0, 1))
    beside = {"right": solid_mm[:reach].sum(), "left": solid_mm[reach + 1 :].sum()}
    return bool(beside[side] > max(MAX_DEPTH_MM, 1.5 * beside[SIDES[side == "right"]]))
