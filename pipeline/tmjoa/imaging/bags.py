"""A box as the bag of images that a network sees."""

from tmjoa.imaging.slices import Slices, cut_slices
from tmjoa.imaging.volume import Volume
from tmjoa.params import SliceSettings


def bag_of(box: Volume, settings: SliceSettings) -> Slices:
    """Slices of a 3D box; a 2D scan is a bag of one image, whatever the settings."""
    if len(box.voxels) == 1:
        return Slices(box.voxels, box.affine[None])
    return cut_slices(box, settings.planes, settings.count, settings.span)
