"""What a command or a stage does before it imports its libraries."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 10_000


def collect_garbage_less() -> None:
    """Searching torch's objects for garbage, on import and again on exit, takes half a second."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
