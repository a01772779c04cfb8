"""Colour in a bone scan: a palette, which is refused, or coloured print on a grey scan."""

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.planar.masks import Mask

# Chroma is the highest of a pixel's three channels less the lowest, from 0 to 255.
PRINT_CHROMA = 24  # JPEG tints grey by less
PALETTE_CHROMA = 8  # a dim picture under a palette has little, but has some nearly everywhere
MAX_PRINTED_SHARE = 0.3  # of the patient


def coloured_print(colours: NDArray[np.uint8], patient: Mask) -> Mask:
    """The coloured pixels of `colours`, (rows, columns, 3), if the scan itself is grey.

    Under a palette brightness does not follow the counts, and the picture does not say which
    palette it was, so it cannot be undone.
    """
    chroma = np.ptp(colours, axis=2)
    if (chroma[patient] > PALETTE_CHROMA).mean() > MAX_PRINTED_SHARE:
        raise UserError(
            "it is in colour, and a colour palette does not give the counts; "
            "export it in a grey scale, or give the NM file of the counts"
        )
    return np.asarray(chroma > PRINT_CHROMA)
