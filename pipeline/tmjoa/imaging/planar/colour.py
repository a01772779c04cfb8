"""Colour in a bone scan: a palette, which is refused, or coloured print on a grey scan."""

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.planar.masks import Mask

MAX_CHROMA = 24  # of 255; JPEG and film scanners tint grey by less
MAX_COLOURED_SHARE = 0.3  # of the patient; lettering covers less
MAX_SAMPLES = 20_000


def coloured_print(colours: NDArray[np.uint8], patient: Mask) -> Mask:
    """The pixels of `colours`, (rows, columns, 3), that lie off the scan's own scale.

    A scale of one hue, such as black to green, is as linear as grey. Under any other palette
    brightness does not follow the counts, and the picture does not say which palette it was.
    """
    coloured = np.ptp(colours, axis=2) > MAX_CHROMA
    if coloured[patient].mean() <= MAX_COLOURED_SHARE and not _is_tinted(colours[patient]):
        return np.asarray(coloured)
    samples = colours[patient][:: 1 + patient.sum() // MAX_SAMPLES].astype(np.float32)
    centre = samples.mean(axis=0)
    hue = np.linalg.svd(samples - centre, full_matrices=False)[2][0]
    off_scale = np.linalg.norm(np.cross(colours - centre, hue), axis=2) > MAX_CHROMA / 2
    # From blue to red is a straight line too, but one channel falls as another rises.
    if off_scale[patient].mean() > 0.001 or hue.min() * hue.max() < -0.01:
        raise UserError(
            "it is in colour, and a colour palette does not give the counts; "
            "export it in a grey scale, or give the NM file of the counts"
        )
    return np.asarray(off_scale)


def _is_tinted(colours: NDArray[np.uint8]) -> bool:
    """A dim picture under a palette has little chroma, but has some nearly everywhere."""
    return bool(np.median(np.ptp(colours, axis=1)) > MAX_CHROMA / 4)
