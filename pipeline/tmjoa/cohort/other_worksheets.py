"""Worksheets that are not read, though they may list cases too."""

from collections.abc import Iterator

from tmjoa.cohort.columns import find_columns, is_ignored, without_side
from tmjoa.cohort.guesses import likely_name
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.table import Table
from tmjoa.params import CohortSettings

NAMING = ("patient", "path", "side")


def check_other_worksheets(table: Table, settings: CohortSettings) -> Iterator[Problem]:
    """One that could be the sheet itself and lists other cases is fatal. The rest get a note."""
    if not table.other_worksheets:
        return
    own = _cells(table, settings)
    further, doubtful = list[str](), list[str]()
    for other in table.other_worksheets:
        theirs = _cells(other, settings)
        lists_more = own.keys() <= theirs.keys() and any(
            theirs[name] - own[name] for name in NAMING if name in own
        )
        (further if lists_more else doubtful).append(repr(other.worksheet))
    only = f"Only the worksheet {table.worksheet!r} is read"
    if further:
        yield Problem(
            None,
            f"{only}, and it lacks cases of {listing(further)}. Move those rows to it, or hide "
            "or delete any worksheet that is not part of the cohort.",
        )
    if doubtful:
        message = f"{only}, and others may list cases too: {listing(doubtful)}."
        yield Problem(None, f"{message} Move any that belong to it.", fatal=False)


def _cells(table: Table, settings: CohortSettings) -> dict[str, set[str]]:
    """What the label's column holds, and those that name a case."""
    named, _ = find_columns(table.header, settings)
    columns = list(named.items())
    for index, text in enumerate(table.header):
        free = index not in named.values() and not is_ignored(text, settings)
        if free and (guess := likely_name(text)) and guess[0] not in named:
            columns.append((guess[0], index))
    found: dict[str, set[str]] = {}
    for name, index in columns:
        if (kind := without_side(name)) in (*NAMING, "label"):
            found.setdefault(kind, set()).update(filter(None, (row[index] for row in table.rows)))
    return found
