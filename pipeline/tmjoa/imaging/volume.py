"""Voxels with their place in the patient."""

from dataclasses import dataclass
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
    """

    voxels: NDArray[Any]
    affine: NDArray[np.float64]
