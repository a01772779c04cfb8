"""A frozen DINOv2 at full depth on bags of 24 slices. Ours also summarises four depths.

`small` is the default recipes' backbone at 112 px, and `base` the paper's at 224 px.
"""

import torch

from benchmarks.models import dinov2, normalised, random_bags
from benchmarks.timing import Result, compared, in_turn
from tmjoa.nets.device import cores_shared
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.parallel import map_here

BAGS, SLICES = 4, 24


def run() -> Result:
    return _timed("small", 384, 112) | _timed("base", 768, 224)


def _timed(name: str, width: int, size: int) -> Result:
    model, backbone = dinov2(width, size)
    _, in_int8 = dinov2(width, size, "int8")
    bags = [as_images(bag) for bag in random_bags(BAGS if name == "small" else 2, SLICES, size)]

    def ours(network: object) -> None:
        with cores_shared(len(bags)) as threads:  # as the stage `embed` does
            map_here(lambda images: frozen_features(network, images, 0), bags, None, threads)

    @torch.inference_mode()
    def plain() -> None:
        for images in bags:
            model(normalised(images))

    times = in_turn(lambda: ours(in_int8), lambda: ours(backbone), plain)
    int8_s, exact_s, baseline_s = (each / len(bags) for each in times)
    return compared(int8_s, baseline_s, f"{name}_") | {
        f"{name}_float32_ratio": baseline_s / exact_s
    }
