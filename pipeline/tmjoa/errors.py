"""The one exception that users are meant to read."""


class UserError(Exception):
    """A mistake in the input or the settings. The message names the cause and the fix."""
