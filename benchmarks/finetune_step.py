"""One training step on 8 bags of 4 slices: DINOv2-base, 224 px, the last two blocks.

Apart from that, what `gradient_slices` gains on the `cbct` recipe's `paper`.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.models import (
    BATCH,
    BLOCKS,
    Plain,
    dinov2,
    finetuner,
    random_bags,
    store_tokens,
    trainer,
)
from benchmarks.timing import Result, compared, in_turn
from tmjoa.nets.backbones.vit import SMALL_WIDTH
from tmjoa.nets.head_spec import HeadSpec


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
    ratios = {"float32_ratio": baseline_s / exact_s, "sampled_ratio": sampled_ratio()}
    return compared(ours_s, baseline_s) | ratios


def sampled_ratio() -> float:
    """On 8 bags of 24 slices: DINOv2-small, 112 px."""
    _, backbone = dinov2(SMALL_WIDTH, 112)
    head = HeadSpec("attention", SMALL_WIDTH, dropout=0.3)
    batch = list(range(BATCH)), torch.arange(BATCH) % 2.0, torch.Generator()
    with TemporaryDirectory() as folder:
        stored = store_tokens(backbone, random_bags(BATCH, 24, 112), 0, Path(folder))
        stored.views = 1
        trainers = (
            trainer(head, backbone.trainable_tail(BLOCKS), stored, BATCH, 0, gradient_slices=count)
            for count in (6, None)
        )
        sampled_s, exact_s = in_turn(*(partial(each.step, *batch) for each in trainers))
    return exact_s / sampled_s
