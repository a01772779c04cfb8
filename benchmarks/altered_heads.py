"""The public head CTs, altered to pose the problems that dental CBCT poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from tmjoa.imaging.padding import mark_padding
from tmjoa.imaging.sampling import sample
from tmjoa.imaging.volume import Side, Volume

AIR_HU, SOFT_HU = -1000, 40
CYLINDER_RADIUS_MM = 75
WHOLE_MM = np.array([(-100, -120, -90), (100, 80, 70)])
DIRECTIONS = {"front": (1, -1), "back": (1, 1), "below": (2, -1), "above": (2, 1)}


@dataclass(frozen=True)
class Head:
    """A scan in HU (until `expose`) and the centres of the condyles in view, in LPS mm."""

    volume: Volume
    centres: dict[Side, NDArray[np.float64]]

    @property
    def middle(self) -> NDArray[np.float64]:
        return np.mean(list(self.centres.values()), axis=0)


def moved(head: Head, turn_deg: Sequence[float] = (0, 0, 0), scale: float = 1) -> Head:
    """Turn (by a rotation vector) and scale the head about the point between its condyles."""
    move = np.eye(4)
    move[:3, :3] = scale * Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    move[:3, 3] = head.middle - move[:3, :3] @ head.middle
    centres = {side: move[:3, :3] @ centre + move[:3, 3] for side, centre in head.centres.items()}
    return Head(replace(head.volume, affine=move @ head.volume.affine), centres)


def field(head: Head, low_lps: NDArray, high_lps: NDArray, spacing_mm: float = 1) -> Head:
    """Resample to a box; what the CT did not cover becomes air."""
    affine = np.diag([spacing_mm] * 3 + [1.0])
    affine[:3, 3] = low_lps
    shape = tuple(int(size) for size in np.round((high_lps - low_lps) / spacing_mm)[::-1])
    voxels = np.nan_to_num(sample(head.volume, affine, shape), copy=False, nan=AIR_HU)
    inside = {s: c for s, c in head.centres.items() if ((low_lps < c) & (c < high_lps)).all()}
    return Head(Volume(np.maximum(voxels, AIR_HU, out=voxels), affine), inside)


def whole(head: Head) -> Head:
    """The head on an upright 1 mm grid, which `worn` and `opened` need."""
    return field(head, *(head.middle + WHOLE_MM))


def worn(head: Head, side: Side) -> Head:
    """Replace the top 5 mm of one condyle with soft tissue."""
    x, y, z = _offsets(head.volume, head.centres[side])
    top = ((x / 11) ** 2 + (y / 6.5) ** 2 < 1) & (z > -1) & (z < 4.5)
    return _with_voxels(head, np.where(top, SOFT_HU, head.volume.voxels))


def jawless(head: Head) -> Head:
    """Replace each condyle and ramus, roughly outlined, with soft tissue."""
    jaw = np.zeros(head.volume.voxels.shape, bool)
    for centre in head.centres.values():
        x, y, z = _offsets(head.volume, centre)
        condyle = ((x / 13) ** 2 + ((y + 1 - z / 3) / 7.5) ** 2 < 1) & (z < 5) & (z > -16)
        jaw |= condyle | ((abs(x) < 20) & (y < 3 + z / 5) & (y > -45) & (z < -11))
    voxels = head.volume.voxels
    return Head(Volume(np.where(jaw & (voxels > SOFT_HU), SOFT_HU, voxels), head.volume.affine), {})


def opened(head: Head) -> Head:
    """Open the mouth: cut out each ramus, turn it, and slide it forwards and down."""
    voxels, rest = head.volume.voxels, jawless(head).volume.voxels
    jaw = moved(_with_voxels(head, np.where(voxels > rest, voxels, AIR_HU)), (22, 0, 0))
    slide_mm = np.array([0, -13, -6])
    jaw.volume.affine[:3, 3] += slide_mm
    voxels = np.fmax(rest, sample(jaw.volume, head.volume.affine, rest.shape))
    centres = {side: centre + slide_mm for side, centre in jaw.centres.items()}
    return Head(Volume(voxels, head.volume.affine), centres)


def dental(head: Head, rng: np.random.Generator, spacing_mm: float) -> Head:
    """A 15 cm cylinder that ends 15 mm above the condyles and passes 8 to 14 mm from a centre."""
    axis = rng.normal(size=3)
    head = moved(head, rng.uniform(8, 15) * axis / np.linalg.norm(axis))
    centres = np.array(list(head.centres.values()))
    reach_mm = CYLINDER_RADIUS_MM - rng.uniform(8, 14)
    offsets = centres[:, :2] - head.middle[:2]
    forward_mm = np.min(np.sqrt(reach_mm**2 - offsets[:, 0] ** 2) - offsets[:, 1])
    top = np.array([*(head.middle[:2] - (0, forward_mm)), centres[:, 2].max() + 15])
    radius = CYLINDER_RADIUS_MM
    head = field(head, top - (radius, radius, 90), top + np.array([radius, radius, 0]), spacing_mm)
    x, y, _ = _offsets(head.volume, top)
    return shuffled(expose(head, rng, outside=np.hypot(x, y)[0] > radius), rng)


def single_joint(
    head: Head, centre_lps: NDArray, rng: np.random.Generator, spacing_mm: float = 0.8
) -> Head:
    """A cylinder 40 to 60 mm wide and high, aimed within 6 mm of `centre_lps` along each axis."""
    radius_mm = rng.uniform(20, 30)
    aim = centre_lps + rng.uniform(-6, 6, 3)
    head = field(head, aim - radius_mm, aim + radius_mm, spacing_mm)
    x, y, _ = _offsets(head.volume, aim)
    return shuffled(expose(head, rng, outside=np.hypot(x, y)[0] > radius_mm), rng)


def expose(head: Head, rng: np.random.Generator, outside: NDArray | None = None) -> Head:
    """Add shading and noise, leave HU, and pad `outside` (rows, columns)."""
    x, y, z = _offsets(head.volume, head.volume.affine[:3, 3])
    x, y, z = ((2 * u / u.max() - 1).astype(np.float32) for u in (x, y, z))
    slope = rng.uniform(-0.06, 0.06, 3).astype(np.float32)
    grey = head.volume.voxels - np.float32(AIR_HU)
    grey *= 1 + slope[0] * x + slope[1] * y + slope[2] * z + 0.1 * (x**2 + y**2 - 0.5)
    grey += 60 * rng.standard_normal(grey.shape, np.float32)
    gain, offset = rng.uniform(0.5, 2), rng.uniform(-1000, 1000)
    voxels = (grey * gain + offset).astype(np.int16)
    if outside is not None:
        voxels[:, outside] = rng.choice([-32768, round(offset)])
    return Head(mark_padding(Volume(voxels, head.volume.affine)), head.centres)


def shuffled(head: Head, rng: np.random.Generator) -> Head:
    """The same scan, stored in any order and direction of axes."""
    order, signs = rng.permutation(3), rng.choice([-1, 1], 3)
    voxels = head.volume.voxels.transpose(2 - order[::-1])[:: signs[2], :: signs[1], :: signs[0]]
    affine = head.volume.affine[:, [*order, 3]]
    affine[:, 3] += affine[:, :3] @ ((np.array(voxels.shape[::-1]) - 1) * (signs < 0))
    affine[:, :3] *= signs
    return Head(
        replace(head.volume, voxels=np.ascontiguousarray(voxels), affine=affine), head.centres
    )


def eight_bit(head: Head, black_hu: float, white_hu: float) -> Head:
    """As a viewer exports it: a window, clipped at both ends."""
    grey = np.clip((head.volume.voxels - black_hu) / (white_hu - black_hu), 0, 1)
    return _with_voxels(head, np.rint(255 * grey).astype(np.uint8))


def with_metal(head: Head, rng: np.random.Generator) -> Head:
    """Fillings of 20,000 HU among the teeth, with streaks across their slices."""
    x, y, z = _offsets(head.volume, head.middle + np.array([0, -55, -35]))
    voxels = head.volume.voxels.copy()
    for across in (-25, 25):
        distance = np.hypot(x - across, y)
        streaks = np.sin(23 * np.arctan2(y, x - across) + rng.uniform(0, 6)) * (abs(z) < 5)
        voxels += 1500 * streaks / (1 + distance / 15)
        voxels[(distance < 6) & (abs(z) < 4)] = 20_000
    return _with_voxels(head, voxels)


def cropped(head: Head, keep: str, gap_mm: float) -> Head:
    """The part of the head that lies `gap_mm` or more to one side of the condyles' centres.

    A negative gap keeps the condyles, that far inside the field.
    """
    centres = np.array(list(head.centres.values()))
    low, high = head.middle + WHOLE_MM
    axis, sign = DIRECTIONS[keep]
    edge = centres[:, axis].max() if sign * gap_mm > 0 else centres[:, axis].min()
    (low if sign > 0 else high)[axis] = edge + sign * gap_mm
    return field(head, low, high)


def half(head: Head, side: Side) -> Head:
    """The half of the head on `side`."""
    low, high = head.middle + WHOLE_MM
    (low if side == "left" else high)[0] = head.middle[0]
    return field(head, low, high)


def _offsets(volume: Volume, origin_lps: NDArray) -> list[NDArray]:
    """x, y and z from `origin_lps` on an upright grid, shaped to broadcast over its voxels."""
    k, j, i = np.ix_(*(np.arange(size) for size in volume.voxels.shape))
    start = volume.affine[:3, 3] - origin_lps
    return [start[n] + volume.affine[n, n] * index for n, index in enumerate((i, j, k))]


def _with_voxels(head: Head, voxels: NDArray) -> Head:
    return replace(head, volume=Volume(voxels, head.volume.affine))
