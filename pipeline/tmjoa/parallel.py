"""The map that all per-scan work goes through."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tmjoa.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Each worker holds a whole scan, so memory rather than cores bounds the useful number.
MAX_WORKERS = 8


def map_tasks(function: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    """Return `function(item)` for each item, in order, computed on several threads."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_WORKERS))
    try:
        return list(track(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
