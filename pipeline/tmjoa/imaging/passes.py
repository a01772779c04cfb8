"""Notice a DICOM series that holds two scans, whose slices would alternate once sorted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.imaging.series import Image

# A stitched scan overlaps itself by a slice or two, which makes up to this many alternate.
STITCHED_SLICES = 4
# In one scan a slice is most like its neighbours. Pure noise makes the ratio 1, give or take 0.05.
STRIPE_RATIO = 1.3
PROBED_PIXELS = 48  # along each side of a slice


def check_one_pass(images: list[Image], heights_mm: NDArray[Any], voxels: NDArray[Any]) -> None:
    """Refuse frames, at `heights_mm` along their normal, that come in turn from two passes."""
    # Frames at one place are compared with each other when they are stacked.
    _, order = np.unique(heights_mm.round(3), return_index=True)
    signs = {"every other slice differs from its neighbours": _stripes(voxels, order)}
    # MR takes the odd slices of one volume before the even ones.
    if len(images) == len(voxels) and images[0].header.get("Modality") != "MR":
        acquisitions, instances = (
            np.array([images[n].counter(keyword) for n in order])
            for keyword in ("AcquisitionNumber", "InstanceNumber")
        )
        returns = np.sum(np.abs(np.diff(acquisitions)) > 0) - (len(np.unique(acquisitions)) - 1)
        signs["their AcquisitionNumber alternates"] = int(returns)
        # A run of numbers that goes up by one over every two slices has another run within it.
        two_on = instances[2:] - instances[:-2]
        in_step = (np.abs(two_on[1:]) == 1) & (two_on[1:] == two_on[:-1])
        signs["their InstanceNumber alternates"] = int(in_step.sum())
    for sign, count in signs.items():
        if count > max(STITCHED_SLICES, len(order) / 20):
            raise UserError(
                f"its series holds two acquisitions that overlap, as two scans would ({sign}); "
                "move each scan into a folder of its own, or export one of them again"
            )


def _stripes(voxels: NDArray[Any], order: NDArray[np.intp]) -> int:
    """How many slices lie between two that are clearly more like each other than like it."""
    rows, columns = (max(1, size // PROBED_PIXELS) for size in voxels.shape[1:])
    slices = np.nan_to_num(voxels[:, ::rows, ::columns][order].astype(np.float32))
    one_apart, two_apart = (np.abs(slices[n:] - slices[:-n]).mean(axis=(1, 2)) for n in (1, 2))
    return int(np.sum(np.minimum(one_apart[1:], one_apart[:-1]) > STRIPE_RATIO * two_apart))
