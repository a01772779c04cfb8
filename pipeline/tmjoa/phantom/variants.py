"""What makes a healthy condyle look ill in a hard cohort: unusual shapes and harmless findings.

Both are drawn without knowing the label, so an ill joint is as likely to have them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tmjoa.phantom.anatomy import Anatomy
from tmjoa.phantom.lesions import near_condyle, surface_site
from tmjoa.phantom.shapes import Field, Points, ellipsoid, inside, join, length, meet, shift

VariantKind = Literal["groove", "bone island", "marrow space", "tubercle"]

# These numbers are the generator's own. They make the task hard, and are no clinical frequencies.
VARIANT_CHANCE = 0.3
# For each kind, the range of its size in mm and of its `forward_deg`.
_RANGES: dict[VariantKind, tuple[tuple[float, float], tuple[float, float]]] = {
    "groove": ((0.4, 1.1), (-20, 20)),
    "bone island": ((0.8, 1.6), (-60, 60)),
    "marrow space": ((0.8, 1.5), (-60, 60)),
    "tubercle": ((0.6, 1.4), (95, 120)),
}


@dataclass(frozen=True)
class Variant:
    """A harmless finding, placed as a `Lesion` is.

    A groove is like an erosion, but lined with cortex. A bone island is like sclerosis, but apart
    from the surface. A marrow space is like a cyst, but has no dense rim. A tubercle is like an
    osteophyte, but blunt and below the joint surface. `size_mm` is the groove's depth, or the
    radius of the others.
    """

    kind: VariantKind
    size_mm: float
    along: float
    forward_deg: float


def unusual(anatomy: Anatomy, rng: np.random.Generator) -> Anatomy:
    """The same patient, with condyles from a wider range of shapes and densities."""
    wide, deep, tall = anatomy.condyle_radii_mm
    return replace(
        anatomy,
        condyle_radii_mm=(
            wide * rng.uniform(0.8, 1.05),
            deep * rng.uniform(0.85, 1.2),
            tall * rng.uniform(0.75, 1.15),
        ),
        axis_turn_rad=anatomy.axis_turn_rad + math.radians(rng.uniform(-8, 8)),
        axis_tilt_rad=anatomy.axis_tilt_rad + math.radians(rng.uniform(-6, 6)),
        bow_mm=anatomy.bow_mm + rng.uniform(-0.8, 0.8),
        cortex_mm=anatomy.cortex_mm * rng.uniform(0.75, 1.35),
        marrow_hu=anatomy.marrow_hu * rng.uniform(0.7, 1.5),
        ripple_mm=rng.uniform(0.12, 0.3),
    )


def draw_variants(rng: np.random.Generator) -> tuple[Variant, ...]:
    """Draw one joint's variants, each kind on its own."""
    return tuple(
        Variant(kind, rng.uniform(*sizes_mm), rng.uniform(-0.6, 0.6), rng.uniform(*forward_deg))
        for kind, (sizes_mm, forward_deg) in _RANGES.items()
        if rng.random() < VARIANT_CHANCE
    )


def plant_variants(
    anatomy: Anatomy, variants: Sequence[Variant], points: Points, mandible: Field
) -> tuple[Field, Field, Field]:
    """Apply the variants, with the arguments and results of `lesions.plant`."""
    shape, dense, lost = mandible, np.zeros_like(mandible), np.zeros_like(mandible)
    for variant in variants:
        size_mm = variant.size_mm
        site, normal = surface_site(anatomy, variant.along, variant.forward_deg)
        local = shift(points, site)
        depth_mm = anatomy.cortex_mm + 1 + size_mm
        buried = length(*shift(local, [-depth_mm * n for n in normal])) - size_mm
        if variant.kind == "groove":
            trough = ellipsoid(shift(local, (0, 0, 2.5 - size_mm)), (2.5, 9, 2.5))
            shape = meet(shape, -trough, fillet_mm=1)
        elif variant.kind == "tubercle":
            shape = join(shape, length(*local) - size_mm, fillet_mm=1.5)
        elif variant.kind == "bone island":
            dense = np.maximum(dense, inside(buried, 0.5))
        elif variant.kind == "marrow space":
            lost = np.maximum(lost, inside(buried, 1))
    near = near_condyle(points)
    return mandible + near * (shape - mandible), near * dense, near * lost
