"""Crops of a 2D scan as boxes one voxel thick."""

from collections.abc import Callable, Sequence

import numpy as np

from tmjoa.errors import UserError
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.planar.crops import Crop
from tmjoa.imaging.prepared import Origin, Prepared
from tmjoa.imaging.volume import Volume


def crop_each(
    placements: Sequence[Placement], crop: Callable[[Placement], Crop]
) -> list[Prepared | Missing]:
    """One result per placement, so that a fault in one frame does not cost the other."""
    results: list[Prepared | Missing] = []
    for placement in placements:
        try:
            results.append(_as_box(placement, crop(placement)))
        except UserError as error:
            results.append(Missing(placement.side, str(error)))
    return results


def _as_box(placement: Placement, crop: Crop) -> Prepared:
    origin = Origin(
        source=crop.source,
        confidence=float(crop.confidence),
        voxel_mm=crop.pixel_mm,
        field_mm=crop.pixel_mm and crop.pixel_mm * max(crop.source_shape),
        scan_shape=(1, *crop.source_shape),
        scan_affine=np.eye(4).tolist(),
        scan_identity=crop.scan_identity,
        notes=crop.notes,
        uptake_ratio=crop.uptake_ratio,
    )
    return Prepared(placement.side, Volume(crop.image[None], crop.affine), origin)
