"""Worksheets that are not read, though they may list cases too."""

from collections.abc import Iterator

from tmjoa.cohort.columns import column_name, mapped_columns
from tmjoa.cohort.guesses import likely_name
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.table import Table
from tmjoa.params import CohortSettings

NAMING = ("patient", "path", "side")


def check_other_worksheets(table: Table, settings: CohortSettings) -> Iterator[Problem]:
    """One that could be the sheet itself and lists other cases is fatal. The rest get a note."""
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
    names = {index: column_name(text) for index, text in enumerate(table.header)}
    for ours, theirs in settings.columns.items():
        for indices in mapped_columns(table.header, ours, theirs).values() if theirs else ():
            names |= dict.fromkeys(indices, column_name(ours))
    sure = set(names.values())
    found: dict[str, set[str]] = {}
    for index, name in names.items():
        if not name and (guess := likely_name(table.header[index])) and guess[0] not in sure:
            name = guess[0]
        kind = (name or "").removeprefix("left_").removeprefix("right_")
        if kind in (*NAMING, "label"):
            found.setdefault(kind, set()).update(filter(None, (row[index] for row in table.rows)))
    return found
