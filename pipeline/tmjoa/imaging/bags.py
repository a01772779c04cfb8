"""A box as the bag of images that a network sees."""

from tmjoa.imaging.slices import Slices, cut_slices
from tmjoa.imaging.volume import Volume
from tmjoa.params import SliceSettings


def bag_of(box: Volume, settings: SliceSettings) -> Slices:
    """Slices of a 3D box; a 2D scan is a bag of one image, whatever the settings."""
    if len(box.voxels) == 1:
        return Slices(box.voxels, box.affine[None])
    margin = round(len(box.voxels) * (1 - settings.field) / 2)
    kept = slice(margin, len(box.voxels) - margin)
    affine = box.affine.copy()
    affine[:, 3] = box.affine @ (margin, margin, margin, 1)
    return cut_slices(
        Volume(box.voxels[kept, kept, kept], affine), settings.planes, settings.count, settings.span
    )
