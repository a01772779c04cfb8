"""Clocks."""

import time
from collections.abc import Callable
from statistics import median

import torch

Result = dict[str, float | str]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def in_turn(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each one's median time after a warm-up. Taking turns spreads a noisy neighbour evenly."""
    times = [[seconds(work) for work in works] for _ in range(1 + rounds)]
    return [median(column) for column in zip(*times[1:], strict=True)]


def compared(ours_s: float, baseline_s: float, prefix: str = "") -> Result:
    figures = {"ratio": baseline_s / ours_s, "ours_s": ours_s, "baseline_s": baseline_s}
    return {prefix + name: value for name, value in figures.items()}
