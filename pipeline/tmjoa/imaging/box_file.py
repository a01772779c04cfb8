"""A box as an HDF5 file, with the datasets `voxels` and `affine`."""

import io
from pathlib import Path

import h5py

from tmjoa.imaging.volume import Volume


def box_to_bytes(box: Volume) -> bytes:
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.create_dataset("voxels", data=box.voxels, track_times=False)
        file.create_dataset("affine", data=box.affine, track_times=False)
    return buffer.getvalue()


def read_box_file(path: Path) -> Volume:
    with h5py.File(path, locking=False) as file:
        return Volume(file["voxels"][()], file["affine"][()])
