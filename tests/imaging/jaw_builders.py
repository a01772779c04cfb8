"""A toy mandible whose condyles are known, and synthetic scans of jaw joints."""

from functools import cache

import numpy as np

from tests.imaging.scan_builders import points_of
from tmjoa.imaging.padding import mark_padding
from tmjoa.imaging.volume import Volume
from tmjoa.phantom.cbct import make_head, make_joint

CONDYLES = {"right": (-50.0, 0.0, 0.0), "left": (50.0, 0.0, 0.0)}


def toy_mandible(without=None):
    """A mask with coronoid processes higher than its condyles. `without` names a lost condyle."""
    affine = np.eye(4)
    affine[:3, 3] = (-66, -80, -70)
    x, y, z = np.moveaxis(points_of(affine, (86, 96, 133)), -1, 0)
    out = np.abs(x) - 50
    condyle = (out / 10) ** 2 + (y / 5) ** 2 + (z / 5) ** 2 < 1
    condyle |= (np.abs(out) < 2.5) & (np.abs(y + 2) < 3) & (z < 0) & (z > -40)
    if without:
        condyle &= (x < 0) != (without == "right")
    coronoid = (np.abs(out) < 2) & (np.abs(y + 32) < 4) & (z < 6) & (z > -60)
    body = (np.abs(out) < 3) & (y < 0) & (y > -70) & (np.abs(z + 48) < 12)
    chin = (out < 0) & (np.abs(y + 68) < 5) & (np.abs(z + 50) < 10)
    return Volume((condyle | coronoid | body | chin).astype(np.uint8), affine)


@cache
def phantom_head():
    """A scan of both joints, and their centres."""
    joints = make_head(0, 1)
    scan = mark_padding(Volume(joints["left"].voxels, joints["left"].affine))
    return scan, {side: joint.centre_lps for side, joint in joints.items()}


@cache
def phantom_joint(side):
    joint = make_joint(0, 1, side)
    return Volume(joint.voxels, joint.affine), joint.centre_lps


def apart_mm(point, other):
    return np.linalg.norm(np.subtract(point, other))
