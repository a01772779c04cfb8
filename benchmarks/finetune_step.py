"""One training step on 8 bags of 4 slices: DINOv2-base, 224 px, the last two blocks."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.models import BATCH, Plain, dinov2, finetuner, random_bags, store_tokens
from benchmarks.timing import Result, compared, in_turn


def run() -> Result:
    model, backbone = dinov2()
    bags = random_bags(BATCH, 4)
    batch = list(range(BATCH)), torch.arange(BATCH) % 2.0, torch.Generator()
    with TemporaryDirectory() as folder:
        stored = store_tokens(backbone, bags, BATCH, Path(folder))
        ours_s, exact_s, baseline_s = in_turn(
            partial(finetuner(backbone, stored, BATCH, 0).step, *batch),
            partial(finetuner(backbone, stored, BATCH, 0, precision="float32").step, *batch),
            partial(Plain.dinov2(model).step, bags),
        )
    return compared(ours_s, baseline_s) | {"float32_ratio": baseline_s / exact_s}
