"""A case's slices as a zarr array: (slices, rows, columns) uint8, in one chunk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.imaging.slices import Slices
from tmjoa.store.shelf import Shelf


def to_zarr(slices: Slices) -> dict[str, bytes]:
    """The array's files. Its attribute `affines` maps each slice's pixels into the scan."""
    import zarr

    files: dict[str, Any] = {}
    zarr.create_array(
        zarr.storage.MemoryStore(files),
        data=slices.images,
        chunks=slices.images.shape,
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes={"affines": slices.affines.tolist()},
    )
    return {name: buffer.to_bytes() for name, buffer in files.items()}


def read_bag(shelf: Shelf, case: str) -> NDArray[np.uint8]:
    import zarr

    return np.asarray(zarr.open_array(shelf.checked(case), mode="r", zarr_format=3)[...])
