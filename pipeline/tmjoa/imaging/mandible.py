"""Condyle centres from a segmentation of the mandible."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.errors import UserError
from tmjoa.imaging.volume import Point, Side, Volume

Points = NDArray[np.float64]

DENTAL_SEGMENTATOR_MANDIBLE = 2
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


def mask_condyles(mask: Volume, scan: Volume) -> dict[Side | None, Point]:
    """Return the centre of each condylar head in the mask, in LPS mm.

    A mask that spans the jaw gives "right" and "left"; one of a single condyle or ramus gives
    the key None. A condyle that is absent or runs out of the scan's field is left out.
    """
    points = mandible_points(mask)
    across = points[:, 0]
    parts: dict[Side | None, Points] = {None: points}
    if np.ptp(across) >= MIN_JAW_WIDTH_MM:
        is_left = across > (across.min() + across.max()) / 2
        parts = {"right": points[~is_left], "left": points[is_left]}
    tips = {side: part[np.argmax(part @ TOWARDS_CONDYLE)] for side, part in parts.items()}
    lead_mm = (points @ TOWARDS_CONDYLE).max()
    centres = {}
    for side, tip in tips.items():
        head = _head(parts[side], tip)
        present = tip @ TOWARDS_CONDYLE > lead_mm - MAX_LAG_MM and np.ptp(head[:, 0]) > MIN_HEAD_MM
        if present and not _cut_off(parts[side], tip, scan):
            x, y, z = head.mean(axis=0).tolist()
            centres[side] = (x, y, z)
    return centres


def mandible_points(mask: Volume) -> Points:
    """Return (n, 3) LPS positions, about 1 mm apart, that fill the mandible less stray specks."""
    spacing_mm = np.linalg.norm(mask.affine[:3, :3], axis=0)
    steps = np.maximum(1, (1 / spacing_mm).astype(int))
    labels = mask.voxels[:: steps[2], :: steps[1], :: steps[0]]
    indices = np.stack(np.unravel_index(np.flatnonzero(labels), labels.shape), axis=1)
    values = labels[tuple(indices.T)]
    present = np.unique(values)
    if len(present) > 1:
        if not set(present) <= {1, 2, 3, 4, 5} or DENTAL_SEGMENTATOR_MANDIBLE not in present:
            raise UserError(
                f"the mask holds {len(present)} values besides 0; give a mask of the mandible "
                "alone, or DentalSegmentator's label map, in which the mandible is 2"
            )
        indices = indices[values == DENTAL_SEGMENTATOR_MANDIBLE]
    if len(indices):
        indices = indices[_piece_sizes(indices) * np.prod(spacing_mm * steps) >= MIN_PIECE_MM3]
    if not len(indices):
        raise UserError("the mask holds no mandible; segment it again, or leave the mask out")
    return np.asarray((indices[:, ::-1] * steps) @ mask.affine[:3, :3].T + mask.affine[:3, 3])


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
    to_index = np.linalg.inv(scan.affine)
    indices = near @ to_index[:3, :3].T + to_index[:3, 3]
    margin = np.maximum(0.5, 1 / np.linalg.norm(scan.affine[:3, :3], axis=0) - 0.5)
    last = np.array(scan.voxels.shape[::-1]) - 1
    return bool(((indices < margin) | (indices > last - margin)).any())
