"""Whole-body bone scans. A case is a patient's visit."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.imaging.modality import Modality, PhantomGenerator
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.params import ResampleSettings

ROWS, COLUMNS = 608, 224  # of the crop, as in the bone-scan paper


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.planar.cases import crop_each
    from tmjoa.imaging.planar.crops import crop_body

    shape = (ROWS, COLUMNS)
    return crop_each(placements, lambda each: crop_body(path, frame=each.frame, shape=shape))


MODALITY = Modality(
    title="TMJ osteoarthritis on whole-body bone scans",
    cut=_cut,
    box_voxels=lambda _: ROWS * COLUMNS,
    method=lambda _: (
        f"Each whole-body view was cropped below the shoulders and resized to {ROWS} x {COLUMNS} "
        "pixels; a patient was positive if either joint was."
    ),
    flat=True,
    merges_joints=True,
    edges="RLSI",
    phantom=PhantomGenerator(
        "tmjoa.phantom.bone_scan",
        lambda settings: {"patients": settings.patients, "seed": settings.seed, "task": "body"},
    ),
)
