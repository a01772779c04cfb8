"""One way in for every 3D scan."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.files import NIFTI_SUFFIXES, VOLUME_SUFFIXES, reading
from tmjoa.imaging.formats import read_itk
from tmjoa.imaging.identity import scan_identity
from tmjoa.imaging.padding import mark_padding, probe
from tmjoa.imaging.volume import Volume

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
        elif name.endswith(NIFTI_SUFFIXES):
            from tmjoa.imaging.nifti import read_nifti

            volume = read_nifti(path)
        else:
            volume = read_itk(path)
        if not (np.isfinite(volume.affine).all() and abs(np.linalg.det(volume.affine)) > 0):
            raise UserError("its voxel size or orientation is not valid; export it again")
        if not volume.oriented:
            volume = replace(volume, notes=(*volume.notes, UNORIENTED))
        # A small structure can fall between the probed rows, so all are read before refusing.
        if not (_varies(probe(volume.voxels)) or _varies(volume.voxels)):
            raise UserError("every voxel has the same value; export it again")
        if lost := _count_not_finite(volume.voxels):
            note = f"{lost:,} voxels are NaN or infinite, and count as outside the field"
            volume = replace(volume, notes=(*volume.notes, note))
        identity = volume.identity or scan_identity(volume.voxels)
        return mark_padding(replace(volume, identity=identity))


def _count_not_finite(voxels: NDArray[Any]) -> int:
    if voxels.dtype.kind != "f":
        return 0
    return voxels.size - sum(int(np.count_nonzero(np.isfinite(plane))) for plane in voxels)


def _varies(values: NDArray[Any]) -> bool:
    return bool(np.fmin.reduce(values, axis=None) < np.fmax.reduce(values, axis=None))
