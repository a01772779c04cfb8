"""How a message tells the user to change the way that a sheet is read."""

import json
import shlex
from collections.abc import Mapping, Sequence

from tmjoa.params import CohortSettings

Value = str | Sequence[str | int] | Mapping[str, str]


class OptionSettings(CohortSettings):
    """Settings that came from a command's options, so that no file holds them."""


class NoSettings(CohortSettings):
    """The defaults, for a command that takes no others."""


def or_set(settings: CohortSettings, key: str, value: Value, purpose: str = "") -> str:
    """The setting as a second way out, such as ", or give `--positive 2,3`", if there is one."""
    if isinstance(settings, NoSettings):
        return ""
    return f", or {purpose}{how_to_set(settings, key, value)}"


def how_to_set(settings: CohortSettings, key: str, value: Value) -> str:
    """Words that continue a sentence, such as "give `--positive 2,3`"."""
    if isinstance(settings, OptionSettings):
        return f"give `{as_option(key, value)}`"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"put `{key}: {text}` under `cohort` in params.yaml"


def as_option(key: str, value: Value) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"--column {ours}={shlex.quote(theirs)}" for ours, theirs in value.items())
    if key == "ignore":
        return " ".join(f"--ignore {shlex.quote(str(header))}" for header in value)
    if value == "false":
        return f"--no-{key.replace('_', '-')}"
    text = value if isinstance(value, str) else ",".join(map(str, value))
    return f"--{key.replace('_', '-')} {shlex.quote(text)}"
