"""What a command or a stage does before it imports its libraries."""

import atexit
import gc
import os
import sys

OBJECTS_BETWEEN_COLLECTIONS = 10_000
KEPT_BLOCK_BYTES = 32_000_000


def tune_process() -> None:
    # Searching torch's objects for garbage, on import and again on exit, takes half a second.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # torch's optimisers would load this compiler, which we never call. It would then list its
    # uncollected objects as leaks. An entry of None makes a module count as not installed.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    # torch's threads would spin while they wait for each other. With another program on one of
    # their cores, a head then trains over twenty times as slowly.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the same for NumPy's and SciPy's
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Linux's allocator hands large freed blocks back, and each new array pays to get them again.

    It keeps blocks up to the size of the largest one freed so far, if that is under 32 MiB.
    """
    bytes(KEPT_BLOCK_BYTES)  # which is freed at once
