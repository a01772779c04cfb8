"""Explanations as captioned pictures, for the study's page and a scan's."""

import numpy as np

from tmjoa.inference.explain import Explanation
from tmjoa.report.context import Picture
from tmjoa.report.pictures import mosaic, overlay

ACTIVATION_MAPS = 32
HEAT_NOTE = (
    "Colour marks what raised the score, scaled to the strongest place in that case. It shows "
    "where the model looked, also in a healthy joint, and does not outline a lesion."
)
DIFFUSE_NOTE = "A frozen transformer spreads its evidence over the slice, so trust its maps little."


def slice_name(explanation: Explanation, index: int) -> str:
    if len(explanation.heat) == 1:
        return "Grad-CAM" if explanation.activations is not None else "heat map"
    plane, position = divmod(index, explanation.record.slices.count)
    return f"{explanation.record.slices.planes[plane]} slice {position + 1}"


def heat_picture(explanation: Explanation, index: int, case: int | None = None) -> Picture:
    """One slice as it is, and under its heat map."""
    image, name = explanation.slices.images[index], slice_name(explanation, index)
    if explanation.attention is not None and len(explanation.heat) > 1:
        name += f", attention {explanation.attention[index]:.0%}"
    pair = np.hstack([np.dstack([image] * 3), overlay(image, explanation.heat[index])])
    return Picture(pair, name, case)


def activation_pictures(explanation: Explanation, case: int | None = None) -> list[Picture]:
    if explanation.activations is None:
        return []
    caption = (
        f"The first {ACTIVATION_MAPS} of the last convolution's {len(explanation.activations)} "
        f"maps; {explanation.sparsity:.0%} of all their values are zero"
    )
    return [Picture(mosaic(explanation.activations[:ACTIVATION_MAPS]), caption, case)]
