"""Progress bars with the time left, on standard error."""

import sys
import threading
from collections.abc import Iterable

from tqdm import tqdm

# Its own lock is one for processes, which would start a helper process in every stage.
tqdm.set_lock(threading.RLock())


def track[T](items: Iterable[T], description: str | None, total: int | None = None) -> Iterable[T]:
    """Yield `items`, showing a bar once the work has taken a second, if it is described."""
    refresh_s = 0.2 if sys.stderr.isatty() else 15  # keeps a cluster's log short
    bar: Iterable[T] = tqdm(
        items,
        description,
        total,
        delay=1,
        mininterval=refresh_s,
        miniters=1,
        disable=not description or total == 1,
    )
    return bar
