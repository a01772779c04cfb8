"""What a scan's grey values mean. CBCT values are not HU, so nothing here assumes a scale."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError

MAX_VALUES = 400_000
BINS = 200
# With more distinct values than this, a volume is a scan rather than a label map.
TEXTURED_VALUES = 64
# Where soft tissue and dense bone land in a box. The range above bone is kept for sclerosis.
SOFT_GREY = 51
BONE_GREY = 153


class GreyLevels(NamedTuple):
    """Typical values on the scan's own scale. `bone` is dense (cortical) bone."""

    air: float
    soft: float
    bone: float


def grey_levels(values: NDArray[Any]) -> GreyLevels:
    """Estimate the three levels from voxels of any shape, leaving out NaN, padding and metal.

    Padding that is not the lowest value must be NaN, as it is in what `sample` returns.
    Soft tissue and bone do not depend on how much air there is. Without any, air is put as far
    below soft tissue as bone is above it, as it roughly is in HU.
    """
    values = _thinned(values)
    if (padding := low_padding(values)) is not None:
        values = values[values != padding]
    if values.size == 0 or values.min() == values.max():
        raise UserError("the scan holds one grey value here, so it shows no anatomy")
    low, high = np.quantile(values, [0.05, 0.95])
    if high > low:  # Metal, and its dark streaks, lie far outside the range of tissue.
        values = values[np.abs(values - (low + high) / 2) <= 2.5 * (high - low)]
    low, high = np.quantile(values, [0.002, 0.998])
    if high == low:
        low, high = values.min(), values.max()
    soft = _settle(values, _soft_peak(values, low, high), 0.12 * (high - low))
    bone = _dense_bone(values, soft, high) if high > soft else soft + (soft - low)
    dark = values[values < soft - 0.4 * (bone - soft)]
    air = np.quantile(dark, 0.25) if dark.size > 0.002 * values.size else soft - (bone - soft)
    return GreyLevels(float(air), float(soft), float(bone))


def to_grey(values: NDArray[np.float32], levels: GreyLevels) -> NDArray[np.uint8]:
    """Map values linearly, soft tissue to 51 and dense bone to 153. Air and NaN become 0."""
    gain = (BONE_GREY - SOFT_GREY) / (levels.bone - levels.soft)
    return to_bytes(values, levels.soft - SOFT_GREY / gain, levels.soft + (255 - SOFT_GREY) / gain)


def to_bytes(values: NDArray[np.float32], black: float, white: float) -> NDArray[np.uint8]:
    """Map `black` to 0 and `white` to 255, clipping beyond them. NaN becomes 0."""
    grey = values - np.float32(black)
    grey *= np.float32(255 / (white - black))
    np.fmax(grey, 0, out=grey)
    np.minimum(grey, 255, out=grey)
    return np.asarray(np.rint(grey, out=grey), np.uint8)


def low_padding(values: NDArray[Any]) -> float | None:
    """The lowest value, if it lies so far below the rest that it can only be padding.

    One that runs on into the other values is air, clipped by the scanner, and a mask's
    background is data.
    """
    values = _thinned(values)
    distinct = np.unique(values)
    if len(distinct) < 3:
        return None
    lowest, low, high = np.quantile(values[values != distinct[0]], [0.001, 0.02, 0.995])
    textured = len(distinct) > TEXTURED_VALUES
    apart = textured and lowest - distinct[0] > 0.1 * (high - low)
    # This allows for the blurred rim that lossy compression and resampling leave.
    far_apart = high > low and low - distinct[0] > (1 if textured else 10) * (high - low)
    return float(distinct[0]) if apart or far_apart else None


def _thinned(values: NDArray[Any]) -> NDArray[np.float64]:
    """A flat, finite sample. Seeded random places cannot beat against the rows of an image."""
    values = np.asarray(values)
    if values.size > MAX_VALUES:
        places = np.random.default_rng(0).integers(values.size, size=MAX_VALUES)
        values = values[np.unravel_index(np.sort(places), values.shape)]
    return np.asarray(values[np.isfinite(values)], np.float64)


def _soft_peak(values: NDArray[np.float64], low: float, high: float) -> float:
    """The histogram's tallest peak, unless that is air: then the next one up."""
    counts, edges = np.histogram(values, BINS, (low, high))
    share = np.convolve(counts / values.size, np.bartlett(BINS // 5 + 1), "same")
    peak = int(share.argmax())
    if peak < 0.15 * BINS:
        # Next to nothing lies between air and soft tissue, whereas soft tissue runs on into
        # spongy bone. Compact bone can stand apart as well, but at the very top of the range.
        valley = np.minimum.accumulate(share[peak:])
        apart = np.where(share[peak:] > 4 * valley, share[peak:], 0)
        above = peak + int(apart.argmax())
        if apart.max() > 0.04 and 0.2 * BINS < above < 0.85 * BINS:
            peak = above
    return float(edges[peak : peak + 2].mean())


def _settle(values: NDArray[np.float64], level: float, reach: float) -> float:
    """Move to the median of the values nearby, which does not depend on a histogram's bins."""
    for _ in range(3):
        level = float(np.median(values[np.abs(values - level) <= reach]))
    return level


def _dense_bone(values: NDArray[np.float64], soft: float, level: float) -> float:
    """The upper end of the bulk of bone. A lesion holds too few voxels to move a quantile."""
    bright = np.sort(values[values > soft])
    for _ in range(8):
        bone = bright[np.searchsorted(bright, soft + 0.3 * (level - soft)) :]
        level = float(bone[int(0.85 * len(bone))])
    return level
