"""Measuring a phantom in millimetres from its condyle."""

import numpy as np
from scipy import ndimage


def hu_at(joint, scanner, offsets_lps):
    i, j, k, _ = np.linalg.solve(
        joint.affine, np.c_[offsets_lps + joint.centre_lps, np.ones(len(offsets_lps))].T
    )
    grey = ndimage.map_coordinates(joint.voxels, [k, j, i], float, order=1, mode="nearest")
    return (grey - scanner.offset) / scanner.gain


def offsets_lps(joint, mask):
    return (
        np.argwhere(mask)[:, ::-1] @ joint.affine[:3, :3].T + joint.affine[:3, 3] - joint.centre_lps
    )


def millimetres_from_centre(joint, mask):
    return np.linalg.norm(offsets_lps(joint, mask), axis=1)
