"""Adding to the section `cohort` of params.yaml. Comments and present values stay."""

import io
import re
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from tmjoa.cohort.columns import column_name
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings
from tmjoa.store.files import write_whole

# From the section's name to its last indented line. The rest of the file is not touched.
Value = str | bool | tuple[str, ...] | dict[str, str]  # of a key under `cohort`
SECTION = re.compile(r"^cohort *:.*\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]+\S.*\n)*", re.MULTILINE)


def add_settings(params: Path, present: CohortSettings, additions: CohortSettings) -> None:
    """Write what `additions` sets. `present` is what the file says now."""
    changes = _changes(present, additions)
    if not changes:
        return
    text = params.read_text(encoding="utf-8").rstrip("\n") + "\n"
    found = SECTION.search(text)
    section = found[0] if found else "cohort:\n"
    for key in changes:
        # A recipe shows these keys as comments, which is where the user expects them.
        if not re.search(rf"^ +{key} *:", section, re.MULTILINE):
            # Not one that stands among the lines of a deeper block.
            example = rf"^( +)# ({key}: \[.*?\])(?!.*\n(?: *#.*\n)*\1 +[^ #])"
            section = re.sub(example, r"\1\2  ", section, count=1, flags=re.MULTILINE)
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    document = yaml.load(section)
    cohort = document["cohort"] = document["cohort"] or CommentedMap()
    for key, value in changes.items():
        if isinstance(value, dict):
            cohort[key] = cohort.get(key) or _in_one_line(CommentedMap())
            cohort[key].update(value)
        else:
            cohort[key] = _in_one_line(CommentedSeq(value)) if isinstance(value, tuple) else value
    yaml.dump(document, written := io.StringIO())
    start, stop = found.span() if found else (0, 0)
    write_whole(params, (text[:start] + written.getvalue() + text[stop:]).encode())


def _changes(present: CohortSettings, additions: CohortSettings) -> dict[str, Value]:
    """The keys to write. Of `columns` only the new pairs; a list is whole."""
    changes: dict[str, Value] = {}
    mapped = {column_name(ours): theirs for ours, theirs in present.columns.items()}
    for ours, theirs in additions.columns.items():
        if mapped.get(column_name(ours), theirs) != theirs:
            raise _already_set(f"columns.{ours}", mapped[column_name(ours)])
    if new := {o: t for o, t in additions.columns.items() if column_name(o) not in mapped}:
        changes["columns"] = new
    if set(additions.ignore) - set(present.ignore):
        changes["ignore"] = tuple(dict.fromkeys(present.ignore + additions.ignore))
    for key in sorted(additions.model_fields_set - {"columns", "ignore"}, reverse=True):
        old, value = getattr(present, key), getattr(additions, key)
        if old != value and key in present.model_fields_set and old not in (None, ()):
            raise _already_set(key, list(old) if isinstance(old, tuple) else old)
        if old != value:
            changes[key] = value
    return changes


def _already_set(key: str, value: object) -> UserError:
    return UserError(
        f"This study's params.yaml has `cohort.{key}: {value}` already, and `init` overwrites no "
        "setting. Change it there."
    )


def _in_one_line(collection: CommentedMap | CommentedSeq) -> CommentedMap | CommentedSeq:
    collection.fa.set_flow_style()
    return collection
