"""Whether a head lies the way its file says: the same search, with the axes turned.

A head is nearly symmetric, so the search shows how it is turned but never whether it is also
mirrored. That is why a wrong orientation is named and not repaired.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.locator.matching import MIRROR
from tmjoa.imaging.locator.search import USUAL_POSE, Match, Templates, search
from tmjoa.imaging.locator.tissue import coarse_copy
from tmjoa.imaging.volume import Volume

Rotation = NDArray[np.float64]

# From the usual pose. Past this, a head is more likely stored a quarter turn off than held so.
MAX_TURN_DEG = 50.0
# Other bones, in the public heads stored every wrong way, scored up to 0.48.
CLEAR_SCORE = 0.5
# They scored less, or were turned further, than these; in a large field they also stood alone.
UPRIGHT_SCORE, UPRIGHT_DEG = 0.45, 25.0
# How much better another orientation must fit, to outweigh a joint that was found as stored.
RIVAL_LEAD = 0.04
DIRECTIONS = {
    (1, 0, 0): "left",
    (-1, 0, 0): "right",
    (0, 1, 0): "backwards",
    (0, -1, 0): "forwards",
    (0, 0, 1): "up",
    (0, 0, -1): "down",
}


@dataclass(frozen=True)
class Misoriented:
    """`turn` takes the axes of an upright head to those that it has in the scan as stored."""

    turn: Rotation

    @property
    def reason(self) -> str:
        face, crown = _direction(-self.turn[:, 1]), _direction(self.turn[:, 2])
        if crown == "down":
            how = "is upside down"
        elif (face, crown) == ("backwards", "up"):
            how = "faces backwards"
        else:
            how = "is turned as if two axes were swapped"
        return (
            f"the file's orientation is wrong: the head {how} (its face points {face} and its "
            f"crown {crown}), so the patient's left is unknown; use the scanner's own DICOM "
            "export, or convert it again with its orientation"
        )


def search_as_stored(
    volume: Volume, templates: Templates, single: bool
) -> list[Match] | Misoriented:
    """The joints in a scan, unless it shows them better in another orientation.

    Other orientations are tried only when the stated one shows no clear joint.
    """
    look = partial(search, templates=templates, single=single)
    joints = look(volume)
    if _is_clear(joints, single):
        return joints
    return misorientation(volume, look, single, joints) or upright(joints)


def upright(joints: list[Match]) -> list[Match]:
    """The joints, or none if they are turned too far."""
    return joints if joints and _turn_deg(joints) <= MAX_TURN_DEG else []


def misorientation(
    volume: Volume, look: Callable[[Volume], list[Match]], single: bool, as_stored: list[Match]
) -> Misoriented | None:
    """The first other orientation in which `look` finds clear joints, better than `as_stored`."""
    to_beat = as_stored[0].score + RIVAL_LEAD if upright(as_stored) else 0
    coarse = coarse_copy(volume)
    for turn in _other_turns():
        undo = np.eye(4)
        undo[:3, :3] = turn.T
        joints = look(replace(coarse, affine=undo @ coarse.affine))
        if _is_clear(joints, single) and joints[0].score > to_beat:
            return Misoriented(turn)
    return None


def _is_clear(joints: list[Match], single: bool) -> bool:
    if not upright(joints):
        return False
    usual = _turn_deg(joints) <= UPRIGHT_DEG and (single or len(joints) == 2)
    return joints[0].score >= (UPRIGHT_SCORE if usual else CLEAR_SCORE)


def _turn_deg(joints: list[Match]) -> float:
    """The angle from the usual pose. Both joints toe in or out alike, which their mean cancels."""
    poses = [joint.skull_pose @ (MIRROR if joint.side == "left" else np.eye(4)) for joint in joints]
    left, _, right = np.linalg.svd(np.mean(poses, axis=0)[:3, :3])
    cosine = (np.trace(left @ right @ USUAL_POSE[:3, :3].T) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _other_turns() -> list[Rotation]:
    """The 23 turns by right angles. Reversed axes are the commonest slip, and come first."""
    swaps = [np.eye(3)[list(order)] for order in permutations(range(3))]
    turns = [swap * signs for swap in swaps for signs in product((1, -1), repeat=3)]
    return [turn for turn in turns[1:] if np.linalg.det(turn) > 0]


def _direction(vector: NDArray[np.float64]) -> str:
    x, y, z = map(int, vector)
    return DIRECTIONS[x, y, z]
