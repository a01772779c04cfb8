"""Shapes as signed distances in mm, negative inside, at points given as one array per axis."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating[Any]]  # float32 throughout
Points = tuple[Field, Field, Field]
Triple = Sequence[float]


def length(*parts: Field) -> Field:
    """Euclidean length, never exactly zero so that it can divide."""
    squared: Field = reduce(np.add, (part * part for part in parts))
    return (squared + 1e-6) ** 0.5


def shift(points: Points, origin: Triple) -> Points:
    """The points as seen from `origin`."""
    return points[0] - origin[0], points[1] - origin[1], points[2] - origin[2]


def dot(points: Points, direction: Triple) -> Field:
    return reduce(np.add, (axis * direction[n] for n, axis in enumerate(points)))


def ellipsoid(points: Sequence[Field], radii: Sequence[Field | float]) -> Field:
    """An ellipse or ellipsoid about the origin. The distance is right near the surface."""
    scaled = [axis / radius for axis, radius in zip(points, radii, strict=True)]
    level = length(*scaled)
    slope = length(*(axis / radius for axis, radius in zip(scaled, radii, strict=True)))
    return level * (level - 1) / slope


def rod(points: Points, start: Triple, end: Triple, start_mm: float, end_mm: float) -> Field:
    """A round-ended rod whose radius runs from `start_mm` to `end_mm`."""
    span = [b - a for a, b in zip(start, end, strict=True)]
    points = shift(points, start)
    along = np.clip(dot(points, span) / sum(step * step for step in span), 0, 1)
    across = length(*(axis - along * step for axis, step in zip(points, span, strict=True)))
    radius: Field = start_mm + along * (end_mm - start_mm)
    return across - radius


def join(*shapes: Field, fillet_mm: float = 0) -> Field:
    """The union, with the creases between shapes filled over about `fillet_mm`."""

    def pair(a: Field, b: Field) -> Field:
        nearest: Field = np.minimum(a, b)
        if fillet_mm:
            nearest -= ramp(fillet_mm - np.abs(a - b)) ** 2 / (4 * fillet_mm)
        return nearest

    return reduce(pair, shapes)


def meet(*shapes: Field, fillet_mm: float = 0) -> Field:
    """The intersection, with its edges rounded over about `fillet_mm`."""
    return -join(*(-shape for shape in shapes), fillet_mm=fillet_mm)


def ramp(values: Field) -> Field:
    """The values, with the negative ones set to zero."""
    return values.clip(0, np.inf)


def inside(shape: Field, edge_mm: float) -> Field:
    """The share of each voxel that the shape fills, falling from 1 to 0 over `edge_mm`."""
    return (0.5 - shape * (1 / edge_mm)).clip(0, 1)
