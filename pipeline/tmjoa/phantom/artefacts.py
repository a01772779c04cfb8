"""What spoils the scans of a hard cohort: a patient who moved, and streaks from a filling."""

import numpy as np

from tmjoa.phantom.shapes import Field
from tmjoa.phantom.tissue import ScannerGrid

# These numbers are the generator's own, chosen so that the artefacts show and the bone still does.
MOTION_CHANCE = 0.4
STREAK_CHANCE = 0.4
_MOTION_MM = 1.0
_STREAK_HU = (60, 180)
_STREAK_WAVES = 12
_FILLING_MM = (25.0, -45.0)  # x and y of a back tooth, in the head's frame


def spoil(hu: Field, grid: ScannerGrid, rng: np.random.Generator) -> Field:
    """Return the Hounsfield units with motion, streaks, both or neither."""
    moves, has_filling = rng.random(2) < (MOTION_CHANCE, STREAK_CHANCE)
    if moves:
        hu = with_motion(hu, grid, rng)
    return hu + streaks(grid, rng) if has_filling else hu


def with_motion(hu: Field, grid: ScannerGrid, rng: np.random.Generator) -> Field:
    """Spend part of the exposure in a second position, which doubles every contour."""
    steps = np.rint(rng.uniform(-_MOTION_MM, _MOTION_MM, 3) / grid.spacing_mm).astype(int)
    moved = hu
    for axis, step in enumerate(steps):
        moved = moved.take(np.arange(hu.shape[axis]) + step, axis, mode="clip")
    return hu + rng.uniform(0.25, 0.5) * (moved - hu)


def streaks(grid: ScannerGrid, rng: np.random.Generator) -> Field:
    """Bright and dark rays that fan out from a tooth, in a band of axial slices."""
    # In float32, processors differ in the last digit of an angle, and so would the scans.
    k, j, i = np.ix_(*(np.arange(size, dtype=np.float64) for size in grid.shape))
    x, y, z = (a * i + b * j + c * k + d for a, b, c, d in grid.to_head[:3].tolist())
    bearing = np.arctan2(np.abs(x) - _FILLING_MM[0], y - _FILLING_MM[1])
    bearings = np.linspace(-np.pi, np.pi, 4096)
    waves = np.outer(bearings, rng.uniform(30, 160, _STREAK_WAVES))
    rays = np.sin(waves + rng.uniform(0, 2 * np.pi, _STREAK_WAVES)).sum(1)
    band = np.exp(-np.minimum(((z - rng.uniform(-8, 4)) / 8) ** 2, 30))
    strength_hu = rng.uniform(*_STREAK_HU) / rays.std()
    return np.asarray(strength_hu * np.interp(bearing, bearings, rays) * band, np.float32)
