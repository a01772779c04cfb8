"""How fast this machine runs a backbone, timed on noise."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from tmjoa.nets.arithmetic import arithmetic
from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device
from tmjoa.nets.frozen import frozen_features


def image_seconds(
    backbone: Backbone, tail_blocks: int, precision: str, count: int | None
) -> tuple[float, float]:
    """For one image: of the frozen part, and of a training step through any tail.

    `count` is for a network that needs so many images at once.
    """
    count = count or max(2, backbone.images_at_once())
    images = torch.rand(count, *backbone.spec.shape).to(device())

    def frozen() -> Tensor:
        return frozen_features(backbone, images, tail_blocks)["tokens" if tail_blocks else "vector"]

    frozen_s, tokens = _timed(frozen)
    if not tail_blocks:
        return frozen_s / count, 0
    tail = backbone.trainable_tail(tail_blocks).to(device()).train()

    def step() -> Tensor:
        with arithmetic(precision):
            total: Tensor = tail(tokens.float()).float().sum()
        total.backward()
        return total

    return frozen_s / count, _timed(step)[0] / count


def _timed(work: Callable[[], Tensor]) -> tuple[float, Tensor]:
    """The first call loads kernels, and is not timed. Reading a result waits for a GPU."""
    work().sum().item()
    start = time.perf_counter()
    result = work()
    result.sum().item()
    return time.perf_counter() - start, result
