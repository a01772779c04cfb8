"""3D scans of anything, already cropped. A case is a whole scan."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.imaging.modality import Modality
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Origin, Prepared
from tmjoa.params import ResampleSettings


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.box import fit_whole
    from tmjoa.imaging.read import read_volume

    scan = read_volume(path, series)
    box, origin = fit_whole(scan, settings.size), Origin.of_volume(scan, "whole", 1.0)
    return [Prepared(placement.side, box, origin) for placement in placements]


def _method(settings: ResampleSettings) -> str:
    return f"Each volume was resampled to {settings.size} voxels a side and its grey values scaled."


MODALITY = Modality(
    title="Classification of volumes",
    cut=_cut,
    box_voxels=lambda settings: settings.size**3,
    method=_method,
)
