"""Voxels as the page takes them. Nothing here names a patient, so a reader may be sent all."""

from dataclasses import dataclass

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.condyle_axis import axis_turn_deg
from tmjoa.imaging.prepared import Origin
from tmjoa.imaging.read import UNORIENTED
from tmjoa.imaging.volume import Volume
from tmjoa.review.joints import Joint, Joints


@dataclass(frozen=True)
class Looks:
    """How to draw a volume."""

    flip: int = 1  # -1 if x grows towards the patient's right, or towards a 2D crop's left
    turn_deg: float = 0  # of the condyle's axis, from the patient's left towards the back
    oriented: bool = False
    edges: str = ""  # see `Modality.edges`
    unit_mm: float | None = 1
    white: int = 255


@dataclass(frozen=True)
class Geometry:
    """Places are in the scan's own coordinates: LPS millimetres, or the pixels of a 2D scan."""

    shape: tuple[int, ...]  # k, j, i
    to_voxel: list[list[float]]  # from a place to (i, j, k)
    middle: list[float]
    field: float  # the widest extent
    step: float  # of scrolling
    looks: Looks


Shown = tuple[Geometry, bytes]


def shown(volume: Volume, looks: Looks) -> Shown:
    middle = volume.affine @ [*(np.array(volume.voxels.shape[::-1]) - 1) / 2, 1]
    sizes = volume.field_mm[: 2 if len(volume.voxels) == 1 else 3]
    to_voxel = np.linalg.inv(volume.affine)[:3].tolist()
    shape, step = volume.voxels.shape, volume.voxel_mm[0]
    geometry = Geometry(shape, to_voxel, middle[:3].tolist(), max(sizes), step, looks)
    return geometry, volume.voxels.tobytes()


def box_of(joints: Joints, joint: Joint) -> Shown:
    verdicts, modality, row = joints.reviews.verdicts(), joints.modality, joint.row
    if isinstance(outcome := joints.outcome(joint.checked(verdicts.get(joint.key)), verdicts), str):
        raise UserError("This joint was not found in its scan.")  # the reason may hold a path
    box, origin = joints.cutter.box(outcome), outcome.record_as(Origin)
    along_x, oriented = int(np.sign(box.affine[0, 0])), UNORIENTED not in origin.notes
    if modality.flat:
        edges = "" if row.mirrored and not modality.per_joint else modality.edges
        return shown(box, Looks(flip=along_x, edges=edges, unit_mm=origin.voxel_mm))
    if not modality.per_joint:
        return shown(box, Looks(flip=-1 if row.mirrored else 1, oriented=oriented))
    # A joint's box runs from lateral to medial, also in a file that is a mirror image.
    leftwards = 1 if row.side == "right" else -1
    turn_deg = leftwards * axis_turn_deg(box)
    return shown(
        box, Looks(flip=along_x * leftwards, turn_deg=turn_deg, oriented=oriented, white=200)
    )


def whole_scan(joints: Joints, joint: Joint) -> Shown:
    row = joint.row
    if not joints.modality.whole:
        raise UserError("These scans have no centre to correct.")
    scan = joints.modality.whole(row.path, row.series, row.placement)
    if joints.modality.flat:
        return shown(scan, Looks(unit_mm=None))
    return shown(scan, Looks(flip=-1 if row.mirrored else 1, oriented=scan.oriented))
