"""Voxels with their place in the patient."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Side = Literal["left", "right"]
Point = tuple[float, float, float]


@dataclass(frozen=True)
class Volume:
    """`voxels[k, j, i]` lies at `affine @ (i, j, k, 1)`, in LPS millimetres.

    LPS: x grows to the patient's left, y to the back, z to the top. The affine may rotate,
    reflect and shear.

    Voxels equal to `padding`, or not finite, hold no data. `gaps` are the ranges of k, ends
    excluded, that were interpolated because slices are missing. `notes` tell the user what was
    irregular. When `oriented` is false the file does not say where the patient's left is, so no
    side may be read from the affine. `identity` is `scan_identity` of the voxels as the file
    stores them, before any was interpolated or marked; only a scan that was read has one.
    """

    voxels: NDArray[Any]
    affine: NDArray[np.float64]
    padding: float | None = None
    gaps: tuple[tuple[float, float], ...] = ()
    notes: tuple[str, ...] = ()
    oriented: bool = True
    identity: str = ""

    @property
    def voxel_mm(self) -> Point:
        """The spacing along i, j and k."""
        i, j, k = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return i, j, k

    @property
    def field_mm(self) -> Point:
        """The extent along i, j and k."""
        i, j, k = np.multiply(self.voxel_mm, self.voxels.shape[::-1]).tolist()
        return i, j, k

    @property
    def bounds_lps(self) -> NDArray[np.float64]:
        """The lowest and the highest (x, y, z) that the field reaches, shape (2, 3)."""
        edges = [(-0.5, size - 0.5) for size in self.voxels.shape[::-1]]
        corners = np.array(list(product(*edges))) @ self.affine[:3, :3].T + self.affine[:3, 3]
        return np.stack([corners.min(axis=0), corners.max(axis=0)])
