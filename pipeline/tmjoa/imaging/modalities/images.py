"""2D images of anything, already cropped. A case is a whole image."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.imaging.modality import Modality
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.params import ResampleSettings


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.planar.cases import crop_each
    from tmjoa.imaging.planar.crops import fit_image

    shape = (settings.size, settings.size)
    return crop_each(placements, lambda each: fit_image(path, frame=each.frame, shape=shape))


def _method(settings: ResampleSettings) -> str:
    size = settings.size
    return f"Each image was converted to grey and resized to {size} x {size} pixels."


MODALITY = Modality(
    title="Classification of images",
    cut=_cut,
    box_voxels=lambda settings: settings.size**2,
    method=_method,
    flat=True,
    may_show_text=True,
)
