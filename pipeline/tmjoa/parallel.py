"""The map that all per-scan work, embedding and folds go through: local, or on a Dask cluster."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tmjoa.errors import UserError, missing_extra
from tmjoa.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Outside params.yaml, so that moving a study to a cluster reruns nothing.
SCHEDULER_VARIABLE = "TMJOA_SCHEDULER"
# Each thread holds a whole scan, so memory rather than cores bounds the useful number.
MAX_THREADS = 8


def map_tasks(
    function: Callable[[T], R], items: Sequence[T], description: str | None, *, threads: bool = True
) -> list[R]:
    """Return `function(item)` for each item, in order.

    Pass `threads=False` for a function that fills the machine by itself, as torch does.
    """
    if not items:
        return []
    if address := os.environ.get(SCHEDULER_VARIABLE):
        return _map_on_cluster(address, function, items, description)
    if not threads:
        return list(track(map(function, items), description, len(items)))
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))
    try:
        return list(track(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def _map_on_cluster(
    address: str, function: Callable[[T], R], items: Sequence[T], description: str | None
) -> list[R]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra(SCHEDULER_VARIABLE, "cluster") from None
    try:
        client = Client(address, set_as_default=False)
    except OSError:
        raise UserError(
            f"No Dask scheduler answers at {address}. Start one, or unset {SCHEDULER_VARIABLE}."
        ) from None

    # A closure, so that Dask passes the items whole instead of looking for tasks inside them.
    def task(index: int) -> R:
        return function(items[index])

    with client:
        futures = client.map(task, range(len(items)), pure=False)
        return [future.result() for future in track(futures, description)]
