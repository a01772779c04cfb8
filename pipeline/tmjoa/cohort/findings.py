"""What the cells of a study's findings mean: in columns of their own, or listed in one."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tmjoa.cohort.columns import FINDING, FINDING_LIST
from tmjoa.cohort.records import Record
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.values import (
    ASIDE,
    DASHES,
    LABELS,
    fold,
    grade_key,
    label_meanings,
    split_findings,
)
from tmjoa.params import CohortSettings

NO_FINDING = frozenset({"none", "nil", "no", "normal", "healthy", "0"})
UNSURE = re.compile(r"\?|\b(not|un(known|readable|certain|clear|sure)|possibl[ey]|pending)\b")
FEWEST_GRADED = 3  # cells; with fewer, a 2 among ones and zeros is taken for a slip


def listed_items(cell: str) -> set[str]:
    return set(split_findings(re.sub(r"\n|\sand\s", ",", cell, flags=re.IGNORECASE))) - {""}


def is_item(item: str, name: str) -> bool:
    return item.removesuffix("s") == grade_key(name).removesuffix("s")


def read_findings(records: Sequence[Record], settings: CohortSettings) -> Iterator[Problem]:
    """Turn the records' text into the field `findings`."""
    for record in records:
        record.values["findings"] = dict.fromkeys(settings.findings)
    own = [name for name in settings.findings if any(FINDING + name in r.values for r in records)]
    for name in own:
        yield from _read_column(records, name, settings)
    if any(FINDING_LIST in record.values for record in records):
        yield from _read_list(records, [n for n in settings.findings if n not in own], settings)


def _read_column(
    records: Sequence[Record], name: str, settings: CohortSettings
) -> Iterator[Problem]:
    """Yes and no in their usual spellings or, if it holds grades, by the label's rule."""
    kept = (record for record in records if "exclude" not in record.values)
    cells = Counter(grade_key(r.values[FINDING + name]) for r in kept if FINDING + name in r.values)
    meanings = LABELS | {"none": 0} | (dict.fromkeys(DASHES, 0) | {"+": 1} if "+" in cells else {})
    as_label = label_meanings(settings)
    graded = sum(
        count for cell, count in cells.items() if cell in as_label.keys() - meanings.keys()
    )
    if graded >= FEWEST_GRADED or (graded and "1" not in cells):
        meanings = as_label
        yield Problem(None, f"{name} has grades, which are read as the label's are.", fatal=False)
    for record in records:
        cell = record.values.get(FINDING + name, "")
        if (present := meanings.get(grade_key(cell))) is not None:
            record.values["findings"][name] = None if present == ASIDE else present
        elif cell:
            fix = "Write 1 or 0, or leave it empty."
            yield Problem(record.line, f"{name} {cell[:60]!r} is not understood. {fix}")


def _read_list(
    records: Sequence[Record], names: Sequence[str], settings: CohortSettings
) -> Iterator[Problem]:
    lists = [listed_items(record.values.get(FINDING_LIST, "")) for record in records]
    says_none, others = any(items & NO_FINDING for items in lists), set[str]()
    for record, items in zip(records, lists, strict=True):
        rest = {i for i in items - NO_FINDING if not any(is_item(i, n) for n in settings.findings)}
        # The rule calls a joint healthy for lack of findings, so it must know every word.
        if unclear := [item for item in sorted(rest) if settings.rule or _is_unclear(item, names)]:
            yield Problem(
                record.line,
                f"lists {unclear[0][:60]!r}, which is not one of {listing(settings.findings, 20)}. "
                "Write it as one, add it to `findings`, or empty the cell if they are unknown.",
            )
        # Without the word, a negative joint's empty cell is the only way to say "none".
        elif items or (record.values.get("label") == 0 and not says_none):
            others |= rest
            present = {name: int(any(is_item(item, name) for item in items)) for name in names}
            record.values["findings"] |= present
    if others:
        message = (
            f"Taken for other findings than the study's: {listing(map(repr, sorted(others)), 20)}."
        )
        yield Problem(None, message, fatal=False)


def _is_unclear(item: str, names: Sequence[str]) -> bool:
    """Whether it may be one of `names` in other words, or say that the findings are unknown."""
    keys = [fold(name) for name in names]
    mentions = any(key in item and not key.isdecimal() for key in keys)
    misspelt = difflib.get_close_matches(item, keys, cutoff=0.75)
    return bool(mentions or misspelt or UNSURE.search(item))
