"""The direction of a condyle's long axis, along which radiologists slice it."""

import numpy as np
from scipy import ndimage

from tmjoa.imaging.intensity import BONE_GREY, SOFT_GREY
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Volume

STEP_MM, REACH_MM, SLAB_MM = 0.5, 15, 2
USUAL_DEG, RANGE_DEG = 18, (-15, 44)  # beyond 45, a sagittal view would be a coronal one
LONG_ENOUGH = 1.3  # times its width; a rounder outline has no axis to speak of


def axis_turn_deg(box: Volume) -> float:
    """How far the medial pole lies behind the lateral one, as an angle in the axial plane.

    A joint's box runs from lateral to medial along i. If no outline shows, this is the usual angle.
    """
    size, spacing = round(2 * REACH_MM / STEP_MM), box.voxel_mm[0]
    grid = np.diag([STEP_MM / spacing, STEP_MM / spacing, SLAB_MM / spacing, 1])
    middle = (np.array(box.voxels.shape[::-1]) - 1) / 2
    grid[:3, 3] = middle - grid.diagonal()[:3] * [(size - 1) / 2, (size - 1) / 2, 0]
    (plane,) = np.nan_to_num(sample(Volume(box.voxels, np.eye(4)), grid, (1, size, size)))
    bone = ndimage.gaussian_filter(plane, 1) > SOFT_GREY + 0.3 * (BONE_GREY - SOFT_GREY)
    # Opening parts the condyle from the fossa's walls, where they touch.
    pieces, _ = ndimage.label(ndimage.binary_opening(ndimage.binary_fill_holes(bone), iterations=3))
    near = pieces[size // 2 - 5 : size // 2 + 5, size // 2 - 5 : size // 2 + 5]
    if not near.any():
        return USUAL_DEG
    variances, axes = np.linalg.eigh(
        np.cov(np.nonzero(pieces == np.bincount(near[near > 0]).argmax()))
    )
    backwards, medially = axes[:, 1] * np.sign(axes[1, 1])
    turn = float(np.degrees(np.arctan2(backwards, medially)))
    clear = variances[1] > LONG_ENOUGH**2 * variances[0] and RANGE_DEG[0] <= turn <= RANGE_DEG[1]
    return turn if clear else USUAL_DEG
