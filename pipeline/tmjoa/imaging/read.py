"""One way in for every 3D scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.files import NIFTI_SUFFIXES, VOLUME_SUFFIXES, reading
from tmjoa.imaging.formats import read_itk, read_nifti
from tmjoa.imaging.intensity import padding_value
from tmjoa.imaging.volume import Volume

PROBED_SLICES = 12
UNORIENTED = "the file does not say reliably where the patient's left is"


def read_volume(path: Path, series: str | None = None) -> Volume:
    """Read a NIfTI, NRRD or MetaImage file, or DICOM as a folder, a zip or one multi-frame file.

    `series`, a series number or UID, chooses between the volumes of a DICOM export. Anything
    that cannot be read as one 3D scan raises a UserError that starts with the path.
    """
    with reading(path):
        name = path.name.lower()
        if path.is_dir() or not name.endswith(VOLUME_SUFFIXES):
            from tmjoa.imaging.dicom import read_dicom

            volume = read_dicom(path, series)
        else:
            volume = read_nifti(path) if name.endswith(NIFTI_SUFFIXES) else read_itk(path)
        if not (np.isfinite(volume.affine).all() and abs(np.linalg.det(volume.affine)) > 0):
            raise UserError("its voxel size or orientation is not valid; export it again")
        if not volume.oriented:
            volume = replace(volume, notes=(*volume.notes, UNORIENTED))
        return _with_padding(volume)


def _with_padding(volume: Volume) -> Volume:
    """Mark the padding, and refuse a scan that holds nothing else."""
    voxels = volume.voxels
    probe = voxels[np.linspace(0, len(voxels) - 1, PROBED_SLICES).astype(int), ::3, ::3]
    # A small structure can fall between the probed slices, so all are read before refusing.
    if not any(
        np.fmin.reduce(part, axis=None) < np.fmax.reduce(part, axis=None)
        for part in (probe, voxels)
    ):
        raise UserError("every voxel has the same value; export it again")
    padding = padding_value(probe) if volume.padding is None else volume.padding
    if padding is None or padding <= np.fmin.reduce(probe, axis=None):
        return replace(volume, padding=padding)
    if (voxels[:: len(voxels) - 1, :: voxels.shape[1] - 1, [0, -1]] != padding).sum() > 2:
        return replace(volume, padding=None)
    return _padded_within_range(volume, padding)


def _padded_within_range(volume: Volume, padding: float) -> Volume:
    """Tell padding from tissue of the same value, such as 0 in HU.

    The field is convex, so padding runs in from the ends of a row. Tissue that happens to have
    its value is moved to the next value down.
    """
    voxels = np.require(volume.voxels, requirements="W")
    is_float = voxels.dtype.kind == "f"
    below = np.nextafter(np.float32(padding), np.float32(-np.inf)) if is_float else padding - 1
    for plane in voxels:
        equal = plane == padding
        outside = np.logical_and.accumulate(equal, axis=1)
        outside |= np.logical_and.accumulate(equal[:, ::-1], axis=1)[:, ::-1]
        plane[equal & ~outside] = below
    return replace(volume, voxels=voxels, padding=padding)
