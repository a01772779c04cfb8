"""2D images of anything, already cropped. A case is a whole image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tmjoa.imaging.modality import Modality
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.params import ResampleSettings


def _cut(
    path: Path, series: str | None, placements: Sequence[Placement], settings: ResampleSettings
) -> list[Prepared | Missing]:
    from tmjoa.imaging.planar.cases import crop_each
    from tmjoa.imaging.planar.crops import Crop, fit_image

    def crop(each: Placement) -> Crop:
        whole = fit_image(path, frame=each.frame, shape=(settings.size, settings.size))
        if not (settings.mirror_left and (each.side == "left") != each.mirrored):
            return whole
        affine = whole.affine.copy()
        affine[:, 3] += affine[:, 0] * (settings.size - 1)
        affine[:, 0] *= -1
        return replace(whole, image=whole.image[:, ::-1].copy(), affine=affine)

    return crop_each(placements, crop)


def _method(settings: ResampleSettings) -> str:
    size = settings.size
    mirrored = " Any that were marked as left were mirrored." * settings.mirror_left
    return f"Each image was converted to grey and resized to {size} x {size} pixels.{mirrored}"


MODALITY = Modality(
    title="Classification of images",
    cut=_cut,
    box_voxels=lambda settings: settings.size**2,
    method=_method,
    flat=True,
    may_have_side=True,
    may_show_text=True,
)
