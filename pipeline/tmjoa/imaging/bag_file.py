"""A case's slices as a zarr array: (slices, rows, columns) uint8, in one chunk."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.slices import Slices

if TYPE_CHECKING:
    from zarr.core.buffer import Buffer


def bag_to_files(slices: Slices) -> dict[str, bytes]:
    """The array's files. Its attribute `affines` maps each slice's pixels into the scan."""
    import zarr

    files: dict[str, Buffer] = {}
    zarr.create_array(
        zarr.storage.MemoryStore(files),
        data=slices.images,
        chunks=slices.images.shape,
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes={"affines": slices.affines.tolist()},
    )
    return {name: buffer.to_bytes() for name, buffer in files.items()}


def read_bag_files(folder: Path) -> NDArray[np.uint8]:
    import zarr

    return np.asarray(zarr.open_array(folder, mode="r", zarr_format=3)[...])
