"""Condyle centres from a mask of the mandible."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.errors import UserError
from tmjoa.imaging.volume import Point, Side, Volume

Points = NDArray[np.float64]

# Up and back: the coronoid process may be higher than the condyle and the angle as far back,
# but neither leads in this direction until the head is pitched by about 30 degrees.
TOWARDS_CONDYLE = (0.0, 0.7, 0.7)
ALONG_NECK = (0.0, 0.2, 0.98)
HEAD_DEPTH_MM = 9.0
HEAD_REACH_MM = 14.0  # takes in both poles, and never the coronoid process
MIN_HEAD_MM = 8.0  # from side to side; a coronoid process is thinner
MAX_LAG_MM = 40.0  # a side that trails the other by more has lost its condyle to surgery
MIN_JAW_WIDTH_MM = 75.0
MIN_PIECE_MM3 = 300.0
# This far from a condyle's centre, past its poles and short of the coronoid process, there is
# only its neck, below it. Any part of the skull runs on to the sides or upwards.
SHELL_MM = (16.0, 20.0)
NECK_DROP_MM = 3.0  # the public masks have 4.5 or more, even when pitched by 20 degrees
# From side to side, over the head's width: up to 0.71 in the public masks, and 1 for teeth.
MAX_NECK_WIDTH = 0.85


def mask_condyles(mask: Volume, scan: Volume) -> dict[Side | None, Point]:
    """Return the centre of each condylar head in the mask, in LPS mm.

    A mask that spans the jaw gives "right" and "left"; one of a single condyle or ramus gives
    the key None. A condyle that is absent or runs out of the scan's field is left out.
    """
    points = mandible_points(mask)
    if not len(points):
        raise UserError("the mask holds no mandible; segment it again, or leave the mask out")
    if _at_or_past_edge(points, scan).all():
        raise UserError("the mask lies outside the scan; give the mask of this very scan")
    heads = _heads(points, scan)
    necks = [_neck(points, head) for head in heads.values()]
    # A mask of the head alone has no neck.
    if not all(_hangs_below(neck) for neck in necks if len(neck)):
        raise UserError(
            "the mask does not end in a condyle, so it holds another bone or is stored in the "
            "wrong orientation; give a mask of the mandible alone, or leave the mask out"
        )
    return {side: _centre(head) for side, head in heads.items()}


def shaped_condyles(mask: Volume, scan: Volume) -> list[Point]:
    """The condyles of a mask that may be of anything: heads that stand free on a narrower neck."""
    points = mandible_points(mask)
    centres = []
    for head in _heads(points, scan).values() if len(points) else ():
        neck = _neck(points, head)
        narrows = len(neck) and np.ptp(neck[:, 0]) < MAX_NECK_WIDTH * np.ptp(head[:, 0])
        if narrows and _hangs_below(neck):
            centres.append(_centre(head))
    return centres


def at_millimetres(mask: Volume) -> Volume:
    """A mask thinned to voxels of about 1 mm, which is all that a centre needs."""
    i, j, k = np.maximum(1, (1 / np.array(mask.voxel_mm)).astype(int))
    return replace(mask, voxels=mask.voxels[::k, ::j, ::i], affine=mask.affine * (i, j, k, 1))


def mandible_points(mask: Volume) -> Points:
    """Return (n, 3) LPS positions, about 1 mm apart, that fill the mask less stray specks."""
    mask = at_millimetres(mask)
    indices = np.stack(np.unravel_index(np.flatnonzero(mask.voxels), mask.voxels.shape), axis=1)
    if len(indices):
        indices = indices[_piece_sizes(indices) * np.prod(mask.voxel_mm) >= MIN_PIECE_MM3]
    return np.asarray(indices[:, ::-1] @ mask.affine[:3, :3].T + mask.affine[:3, 3])


def _heads(points: Points, scan: Volume) -> dict[Side | None, Points]:
    """The points of whatever lies where a mandible has its condylar heads."""
    across = points[:, 0]
    parts: dict[Side | None, Points] = {None: points}
    if np.ptp(across) >= MIN_JAW_WIDTH_MM:
        is_left = across > (across.min() + across.max()) / 2
        parts = {"right": points[~is_left], "left": points[is_left]}
    tips = {side: part[np.argmax(part @ TOWARDS_CONDYLE)] for side, part in parts.items()}
    lead_mm = (points @ TOWARDS_CONDYLE).max()
    heads = {}
    for side, tip in tips.items():
        head = _head(parts[side], tip)
        present = tip @ TOWARDS_CONDYLE > lead_mm - MAX_LAG_MM and np.ptp(head[:, 0]) > MIN_HEAD_MM
        if present and not _cut_off(parts[side], tip, scan):
            heads[side] = head
    return heads


def _centre(head: Points) -> Point:
    x, y, z = head.mean(axis=0).tolist()
    return x, y, z


def _neck(points: Points, head: Points) -> Points:
    """The offsets from a head's centre of the points that lie `SHELL_MM` from it."""
    offsets = points - _centre(head)
    distances_mm = np.linalg.norm(offsets, axis=1)
    return np.asarray(offsets[(SHELL_MM[0] < distances_mm) & (distances_mm < SHELL_MM[1])])


def _hangs_below(neck: Points) -> bool:
    return bool(max((neck @ TOWARDS_CONDYLE).max(), neck[:, 2].mean()) < -NECK_DROP_MM)


def _piece_sizes(indices: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each voxel, the number of voxels connected to it."""
    local = tuple((indices - indices.min(axis=0)).T)
    solid = np.zeros(np.ptp(indices, axis=0) + 1, bool)
    solid[local] = True
    pieces = ndimage.label(solid, np.ones((3, 3, 3)))[0][local]
    return np.asarray(np.bincount(pieces)[pieces])


def _head(points: Points, tip: Points) -> Points:
    centre = tip
    for _ in range(3):  # the tip may lie on either pole
        near = points[np.linalg.norm(points - centre, axis=1) <= HEAD_REACH_MM]
        height_mm = near @ ALONG_NECK
        head = near[height_mm > height_mm.max() - HEAD_DEPTH_MM]
        centre = head.mean(axis=0)
    return np.asarray(head)


def _cut_off(points: Points, tip: Points, scan: Volume) -> bool:
    """Whether the bone near the tip meets the scan's edge, other than below or in front of it."""
    offset = points - tip
    near = points[(np.abs(offset[:, 0]) < 25) & (offset[:, 1] > -10) & (offset[:, 2] > -18)]
    return bool(_at_or_past_edge(near, scan).any())


def _at_or_past_edge(points: Points, scan: Volume) -> NDArray[np.bool_]:
    to_index = np.linalg.inv(scan.affine)
    indices = points @ to_index[:3, :3].T + to_index[:3, 3]
    margin = np.maximum(0.5, 1 / np.linalg.norm(scan.affine[:3, :3], axis=0) - 0.5)
    last = np.array(scan.voxels.shape[::-1]) - 1
    return np.asarray(((indices < margin) | (indices > last - margin)).any(axis=1))
