"""The one exception that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake in the input or the settings. The message names the cause and the fix."""


def missing_extra(feature: str, extra: str) -> UserError:
    return UserError(
        f'{feature} needs the `{extra}` extra. In tmjoa\'s clone, run: pip install ".[{extra}]"'
    )


@contextmanager
def without_traceback() -> Iterator[None]:
    """Turn a user's mistake, or a failed read or write, into a message and exit 1."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
