"""The one exception that users are meant to read."""

import io
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake in the input or the settings. The message names the cause and the fix."""


def missing_extra(feature: str, extra: str) -> UserError:
    return UserError(
        f'{feature} needs the `{extra}` extra. In tmjoa\'s clone, run: pip install ".[{extra}]"'
    )


# How torch, the loader of shared libraries and Python's threads say that memory ran out.
OUT_OF_MEMORY = re.compile(
    r"out of memory|allocate memory|bad_alloc|failed to map segment|can't start new thread"
)


@contextmanager
def without_traceback() -> Iterator[None]:
    """Turn a mistake, Ctrl-C, or a lack of disk or memory into a message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # its encoding may lack a patient's letters
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except UserError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
            sys.exit(
                "Error: there is too little memory. Close other programs or, in a study, lower "
                "image_size, the slices' count or batch_size. Finished work is kept."
            )
        if isinstance(error, OSError):
            sys.exit(f"Error: {error}")
        raise
