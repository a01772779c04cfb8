"""The five bone changes of osteoarthritis: who gets which, and what each does to a condyle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tmjoa.phantom.anatomy import Anatomy, condyle
from tmjoa.phantom.shapes import (
    Field,
    Points,
    Triple,
    dot,
    ellipsoid,
    inside,
    join,
    length,
    meet,
    ramp,
    shift,
)

Kind = Literal["flattening", "erosion", "osteophyte", "sclerosis", "cyst"]

GRADES = ("mild", "moderate", "severe")
PREVALENCE = 0.4
# No lesion changes anything further than this from the centre of the condyle.
REACH_MM = 15.0
# A hard cohort's lesions have this share of the usual size.
HARD_SIZE = 0.65

_FINDINGS = {"mild": 2, "moderate": 4, "severe": 5}
_PITS = {"mild": 1, "moderate": 3, "severe": 5}
# The smallest mild size, then the largest size of each grade.
_SIZES_MM: dict[Kind, tuple[float, float, float, float]] = {
    "flattening": (0.8, 1.8, 2.7, 3.6),
    "erosion": (1.0, 1.7, 2.1, 2.5),
    "osteophyte": (1.5, 3.0, 4.4, 5.6),
    "sclerosis": (3.5, 7.5, 10.5, 13.0),
    "cyst": (1.5, 2.8, 3.6, 4.4),
}


@dataclass(frozen=True)
class Lesion:
    """One change, at a point on the healthy condyle's surface.

    `size_mm` is the height lost to flattening, the depth of an erosion (a pit twice as wide), the
    length of an osteophyte, the radius of a patch of sclerosis or the diameter of a cyst. `along`
    runs from -1 at the medial pole to 1 at the lateral one. `forward_deg` runs from 0 on top of
    the head to 90 on its front.
    """

    kind: Kind
    size_mm: float
    along: float = 0.0
    forward_deg: float = 20.0


def draw_lesions(rng: np.random.Generator, grade: str) -> tuple[Lesion, ...]:
    """Draw one joint's lesions. A higher grade has more kinds, and larger ones."""
    step = GRADES.index(grade)
    # Past the mild grade, the surface is always worn flat and the bone under it hardened.
    certain = ["flattening", "sclerosis"] if step else []
    others = [kind for kind in _SIZES_MM if kind not in certain]
    chosen = [*certain, *rng.permutation(others).tolist()][: _FINDINGS[grade]]
    lesions = []
    for kind, sizes_mm in _SIZES_MM.items():
        if kind not in chosen:
            continue
        spread = 0.7 if kind in ("erosion", "cyst") else 0.25
        forward_deg = (60, 80) if kind == "osteophyte" else (5, 40)
        for _ in range(_PITS[grade] if kind == "erosion" else 1):
            size_mm = rng.uniform(sizes_mm[step], sizes_mm[step + 1])
            along = rng.uniform(-spread, spread)
            lesions.append(Lesion(kind, size_mm, along, rng.uniform(*forward_deg)))
    return tuple(lesions)


def plant(
    anatomy: Anatomy, lesions: Sequence[Lesion], points: Points, mandible: Field
) -> tuple[Field, Field, Field]:
    """Apply the lesions at `points`, which are in the frame of `along_condyle`.

    Returns the mandible's new signed distance, the share of each voxel that turned to dense bone
    and the share that was eaten away. Cortex follows the new outline, but does not line a pit.
    """
    dense, lost = np.zeros_like(mandible), np.zeros_like(mandible)
    facets = [lesion for lesion in lesions if lesion.kind == "flattening"]
    near = near_condyle(points)
    shape = mandible
    for facet in facets:
        shape = meet(shape, _worn(anatomy, facet, points), fillet_mm=0.6)
    for lesion in lesions:
        size_mm = lesion.size_mm
        site, normal = surface_site(anatomy, lesion.along, lesion.forward_deg, facets)
        local = shift(points, site)
        if lesion.kind == "erosion":
            lost = np.maximum(lost, inside(length(*local) - size_mm, 0.5))
        elif lesion.kind == "sclerosis":
            dense = np.maximum(dense, 0.85 * inside(length(*local) - size_mm, 2))
        elif lesion.kind == "cyst":
            depth_mm = anatomy.cortex_mm + 0.3 + size_mm / 2
            cavity = length(*shift(local, [-depth_mm * n for n in normal])) - size_mm / 2
            dense = np.maximum(dense, inside(cavity - 0.7, 0.5))
            lost = np.maximum(lost, inside(cavity, 0.5))
        elif lesion.kind == "osteophyte":
            # The beak dips, so that it passes under the eminence.
            along, across, up = local
            lip = (along, across - 1, up - 0.4 * across.clip(-size_mm, 0) + 0.4)
            beak = ellipsoid(lip, (2.5 + 0.8 * size_mm, size_mm + 1, 1 + 0.15 * size_mm))
            shape = join(shape, beak, fillet_mm=1)
    return mandible + near * (shape - mandible), near * dense, near * lost


def near_condyle(points: Points) -> Field:
    """1 where the condyle may be changed, fading to 0 at `REACH_MM` from its centre."""
    return inside(length(*points) - (REACH_MM - 1), 2)


def _worn(anatomy: Anatomy, facet: Lesion, points: Points) -> Field:
    """What a flattening leaves: the space under a plane, which fades out before the neck."""
    site, normal = surface_site(anatomy, facet.along, facet.forward_deg)
    return dot(shift(points, site), normal) + facet.size_mm - ramp(-points[2] - 3)


def surface_site(
    anatomy: Anatomy, along: float, forward_deg: float, facets: Sequence[Lesion] = ()
) -> tuple[Triple, Triple]:
    """Where a ray from the condyle's long axis leaves the flattened head, and its direction."""
    angle = math.radians(forward_deg)
    normal = (0.0, -math.sin(angle), math.cos(angle))
    steps = np.arange(-3, 8, 0.05, dtype=np.float32)
    along_mm = np.full_like(steps, along * anatomy.condyle_radii_mm[0])
    ray = (along_mm, steps * normal[1], steps * normal[2])
    shape = meet(condyle(anatomy, ray), *(_worn(anatomy, facet, ray) for facet in facets))
    last = int(np.flatnonzero(shape <= max(0, float(shape.min())))[-1])
    return [float(axis[last]) for axis in ray], normal
