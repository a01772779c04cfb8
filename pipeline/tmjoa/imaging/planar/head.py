"""Where the jaw joint lies in a lateral view, from the outline of the head alone.

Uptake inside the outline does not move the fit, so a hot joint is placed no better than a normal
one and the crop's position cannot betray the label.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from tmjoa.imaging.planar.silhouette import Silhouette

# An adult's profile in mm from the condyle: forwards, downwards, and how far the point is trusted.
# The nose is too faint to show; the jaw and the neck move against the skull.
PROFILE = np.array(
    [
        (20, 108, 0.3),  # throat
        (70, 100, 0.5),  # under the chin
        (88, 84, 0.5),  # chin
        (95, 50, 1.0),  # lips
        (95, 10, 0.7),
        (87, -25, 1.0),  # nasion
        (86, -50, 1.0),
        (77, -82, 1.0),
        (55, -110, 1.0),
        (22, -128, 1.0),
        (-15, -134, 1.0),  # vertex
        (-52, -127, 1.0),
        (-83, -106, 1.0),
        (-103, -75, 1.0),
        (-110, -42, 1.0),  # occiput
        (-104, -10, 1.0),
        (-87, 18, 1.0),
        (-72, 42, 0.5),  # nape
        (-72, 70, 0.2),
    ]
)
HEAD_LENGTH_MM = 196.0
PARIETAL_MM = -45 - 80j
MIDFACE_MM = (np.linspace(50, 75, 4) + 1j * np.linspace(5, 50, 5)[:, None]).ravel()
CRANIUM_MM, CRANIUM_RADIUS_MM = -12 - 40j, 92.0  # the largest circle inside the profile
TOLERANCE_MM = 5.0
START_PITCHES_DEGREES = (-25, 0, 25)

_ALONG = np.linspace(0, len(PROFILE) - 1, 3 * len(PROFILE) - 2)
_POINTS_MM = np.interp(_ALONG, np.arange(len(PROFILE)), PROFILE[:, 0] + 1j * PROFILE[:, 1])
_TRUST = np.interp(_ALONG, np.arange(len(PROFILE)), PROFILE[:, 2])


@dataclass(frozen=True)
class HeadFit:
    """The profile laid on a frame. Points are `column + 1j * row`, in the frame's pixels."""

    joint_px: complex
    parietal_px: complex
    length_px: float
    fit: float  # 0 to 1: the share of the profile that lies on the outline
    face_uptake: float  # turned the wrong way, the profile's face lies on the dim nape


def fit_head(silhouette: Silhouette, faces_right: bool) -> HeadFit:
    """Move, turn and scale the profile onto the silhouette's edge."""
    mask, step = silhouette.mask, silhouette.step

    def mirror(points: ArrayLike) -> NDArray[Any]:
        return np.asarray(points) if faces_right else -np.asarray(points).conj()

    points = mirror(_POINTS_MM)
    centre, radius = _cranium(mask)
    # A pose maps a point p to joint + turn * p; the complex `turn` holds both pitch and scale.
    pitches = np.radians(START_PITCHES_DEGREES)[:, None]
    turn: NDArray[Any] = radius / CRANIUM_RADIUS_MM * np.exp(1j * pitches)
    joint: NDArray[Any] = centre - turn * mirror(CRANIUM_MM)

    inward, outward = (ndimage.distance_transform_edt(part) for part in (mask, ~mask))
    distance = np.where(mask, 0.5 - inward, outward - 0.5)
    fields = distance, *np.gradient(distance)
    for tolerance_mm in np.geomspace(6 * TOLERANCE_MM, TOLERANCE_MM, 12):
        # Gauss-Newton. The tolerance narrows so that hair, a headrest or a shoulder lets go.
        placed = np.asarray(joint + turn * points, complex)
        miss, down, across = (_sample(field, placed) for field in fields)
        seen = _TRUST * _in_frame(placed, mask)
        weight = seen / (1 + (miss / (tolerance_mm * abs(turn))) ** 2)
        lever = (across - 1j * down) * points / HEAD_LENGTH_MM
        slopes = np.stack([across, down, lever.real, -lever.imag], axis=1)
        weighted = slopes * weight[:, None]
        damped = weighted @ slopes.mT + 0.02 * np.eye(4)
        move = np.linalg.solve(damped, -weighted @ miss[..., None])
        joint = joint + move[:, 0] + 1j * move[:, 1]
        turn = turn + (move[:, 2] + 1j * move[:, 3]) / HEAD_LENGTH_MM

    fits = weight.sum(axis=1) / _TRUST.sum()
    best = fits.argmax()
    joint_px = complex(joint[best, 0]) * step + (step - 1) / 2 * (1 + 1j)
    turn_px = complex(turn[best, 0]) * step
    parietal_px = joint_px + turn_px * complex(mirror(PARIETAL_MM))
    face = np.median(_sample(silhouette.uptake, joint[best] + turn[best] * mirror(MIDFACE_MM)))
    return HeadFit(
        joint_px, parietal_px, abs(turn_px) * HEAD_LENGTH_MM, float(fits[best]), float(face)
    )


def _cranium(mask: NDArray[np.bool_]) -> tuple[complex, float]:
    """The largest inscribed circle that reaches the top, as the chest may hold a larger one."""
    radii = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    depth = np.arange(len(mask))[:, None] - mask.any(axis=1).argmax()
    row, column = np.unravel_index((radii * (radii >= 0.85 * depth)).argmax(), mask.shape)
    return complex(column, row), float(radii[row, column])


def _sample(field: NDArray[Any], points: NDArray[np.complex128]) -> NDArray[np.float64]:
    return np.asarray(
        ndimage.map_coordinates(field, [points.imag, points.real], order=1, mode="nearest")
    )


def _in_frame(points: NDArray[np.complex128], mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    (rows, columns), row, column = mask.shape, points.imag, points.real
    return np.asarray((row >= 0) & (row <= rows - 1) & (column >= 0) & (column <= columns - 1))
