"""Lateral bone scans of the skull. A case is a joint."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.modality import Modality, PhantomGenerator
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.params import ResampleSettings

ROWS = COLUMNS = 224  # of the crop, as in the bone-scan paper


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.planar.cases import crop_each
    from tmjoa.imaging.planar.crops import Crop, crop_head

    def crop(joint: Placement) -> Crop:
        if joint.side is None:
            raise UserError("Say which side this view shows, in the sheet or with --side.")
        return crop_head(
            path,
            side=joint.side,
            frame=joint.frame,
            centre_px=joint.centre_lps[:2] if joint.centre_lps else None,
            mirrored=joint.mirrored,
            shape=(ROWS, COLUMNS),
        )

    return crop_each([joint for each in placements for joint in each.each_joint()], crop)


def _whole(path: Path, series: str | None, placement: Placement) -> Volume:
    from tmjoa.imaging.planar.crops import whole_lateral

    return whole_lateral(path, placement.side or "right", placement.frame)


MODALITY = Modality(
    title="TMJ osteoarthritis on bone scans of the skull",
    cut=_cut,
    box_voxels=lambda _: ROWS * COLUMNS,
    method=lambda _: (
        "Each lateral skull view was smoothed with a Gaussian filter and cropped around the "
        f"joint to {ROWS} x {COLUMNS} pixels."
    ),
    flat=True,
    per_joint=True,
    whole=_whole,
    edges="PASI",
    phantom=PhantomGenerator(
        "tmjoa.phantom.bone_scan",
        lambda settings: {"patients": settings.patients, "seed": settings.seed, "task": "head"},
    ),
)
