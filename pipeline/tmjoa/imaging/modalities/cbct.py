"""CBCT of a whole head or of one joint. A case is a joint."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.imaging.modality import Modality, PhantomGenerator
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.params import ResampleSettings

WHOLE_VOXELS = 224  # a side


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.joints import cut_joints
    from tmjoa.imaging.read import read_volume

    return cut_joints(read_volume(path, series), placements, settings)


def _whole(path: Path, series: str | None, placement: Placement) -> Volume:
    from tmjoa.imaging.box import fit_whole
    from tmjoa.imaging.read import read_volume

    return fit_whole(read_volume(path, series), WHOLE_VOXELS)


def _method(settings: ResampleSettings) -> str:
    return (
        f"A {settings.box_mm:g} mm cube around each condyle was resampled to "
        f"{settings.spacing_mm:g} mm voxels and its grey values normalised; left joints were "
        "mirrored."
    )


MODALITY = Modality(
    title="TMJ osteoarthritis on CBCT",
    cut=_cut,
    box_voxels=lambda settings: round(settings.box_mm / settings.spacing_mm) ** 3,
    method=_method,
    per_joint=True,
    whole=_whole,
    phantom=PhantomGenerator("tmjoa.phantom.cbct", lambda settings: settings.model_dump()),
)
