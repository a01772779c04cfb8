"""Operations on the masks and the tiles of a frame."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tmjoa.imaging.planar.frames import Pixels

Mask = NDArray[np.bool_]

EIGHT_WAYS = np.ones((3, 3), bool)  # pixels that meet at a corner are connected


def grow(mask: Mask, reach_px: int) -> Mask:
    return np.asarray(ndimage.maximum_filter(mask, 2 * reach_px + 1))


def bridge(mask: Mask, reach_px: int) -> Mask:
    """Fill the gaps that are at most twice `reach_px` wide."""
    return ~grow(~grow(mask, reach_px), reach_px)


def large_parts(mask: Mask, least_px: int) -> Mask:
    labels, _ = ndimage.label(mask, EIGHT_WAYS)
    return np.asarray(mask & (np.bincount(labels.ravel()) >= least_px)[labels])


def tiles(pixels: Pixels, side: int) -> Pixels:
    """The whole squares of `side` pixels, as (rows, columns, side * side)."""
    rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
    squares = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return squares.swapaxes(1, 2).reshape(rows, columns, -1)
