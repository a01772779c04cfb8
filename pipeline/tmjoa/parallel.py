"""The map that all per-scan work, embedding and folds go through: local, or on a Dask cluster."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from tmjoa.errors import UserError, missing_extra
from tmjoa.progress import track

# Outside params.yaml, so that moving a study to a cluster reruns nothing.
SCHEDULER_VARIABLE = "TMJOA_SCHEDULER"
# Each thread holds a whole scan, so memory rather than cores bounds the useful number.
MAX_THREADS = 8


def map_tasks[T, R](
    function: Callable[[T], R], items: Sequence[T], description: str | None, *, threads: int = 0
) -> list[R]:
    """Return `function(item)` for each item, in order.

    `threads` is by default one for each core. Pass 1 for a function that fills the machine.
    """
    if not items:
        return []
    if address := os.environ.get(SCHEDULER_VARIABLE):
        return _map_on_cluster(address, function, items, description)
    return map_here(function, items, description, threads)


def map_here[T, R](
    function: Callable[[T], R], items: Sequence[T], description: str | None, threads: int
) -> list[R]:
    """Like `map_tasks`, and never on a cluster."""
    if threads == 1:
        return list(track(map(function, items), description, len(items)))
    pool = ThreadPoolExecutor(threads or min(os.process_cpu_count() or 1, MAX_THREADS))
    try:
        # NumPy's own threads would wait for the cores that ours hold, and halve their speed.
        with threadpool_limits(1, "blas"):
            return list(track(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def _map_on_cluster[T, R](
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

    def task(work: tuple[Callable[[T], R], Sequence[T]], index: int) -> R:
        os.environ.pop(SCHEDULER_VARIABLE, None)  # a worker does not hand its own work on
        return work[0](work[1][index])

    with client:
        # A result of its own, so that each worker is sent it once, and again after a loss.
        work = client.submit(lambda: (function, items), pure=False)
        futures = client.map(task, [work] * len(items), range(len(items)), pure=False)
        return [future.result() for future in track(futures, description)]
