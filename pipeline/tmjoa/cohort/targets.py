"""What the cells of a study's grade and findings mean."""

from collections.abc import Iterator, Sequence

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.columns import FINDING, FINDING_LIST, GRADE
from tmjoa.cohort.grades import MAX_GRADES, in_order, strays
from tmjoa.cohort.records import Record
from tmjoa.cohort.rows import Problem
from tmjoa.cohort.values import (
    ASIDE,
    DASHES,
    LABELS,
    fold,
    grade_key,
    label_meanings,
    label_parser,
    split_findings,
)
from tmjoa.params import CohortSettings

READER_GRADE = "grade by "  # starts the name under which a reader's column is read a second time
NO_FINDING = frozenset({"none", "nil", "no", "normal", "healthy", "0"})


def read_targets(records: Sequence[Record], settings: CohortSettings) -> list[Problem]:
    """Turn the records' text into the fields `findings`, `grade` and `reader_grades`."""
    problems = [*_read_findings(records, settings)] if settings.findings else []
    if settings.rule:
        meanings = label_meanings(settings)
        for record in records:
            record.values.pop("label", None)
            if verdict := dc_tmd.diagnosis(record.values["findings"]):
                record.values["label"] = meanings[verdict]
    return [*problems, *(_read_grades(records, settings) if settings.grade else ())]


def _read_findings(records: Sequence[Record], settings: CohortSettings) -> Iterator[Problem]:
    lists = [set(split_findings(r.values.get(FINDING_LIST, ""))) - {""} for r in records]
    says_none = any(items & NO_FINDING for items in lists)
    for record in records:
        record.values["findings"] = dict.fromkeys(settings.findings)
    for name in settings.findings:
        cells = {r.values[FINDING + name] for r in records if FINDING + name in r.values}
        meanings = _finding_meanings(cells, settings)
        for record, items in zip(records, lists, strict=True):
            present = None
            if (cell := record.values.get(FINDING + name)) in meanings:
                present = meanings[cell]
            elif cell:
                yield Problem(
                    record.line,
                    f"{name} {cell[:60]!r} is not understood. Write 1 or 0, or leave it empty.",
                )
            elif items and not cells:
                present = int(grade_key(name) in items)
            elif any(lists) and not (cells or says_none) and record.values.get("label") == 0:
                present = 0  # this sheet has no other way to say that nothing was found
            record.values["findings"][name] = present


def _finding_meanings(cells: set[str], settings: CohortSettings) -> dict[str, int | None]:
    """Yes and no in their usual spellings or, if the column has other values, the label's code."""
    signs = dict.fromkeys(DASHES, 0) | {"+": 1} if "+" in cells else {}
    usual = LABELS | {"none": 0} | signs
    if not settings.positive or all(fold(cell) in usual for cell in cells):
        return {cell: usual[fold(cell)] for cell in cells if fold(cell) in usual}
    meanings: dict[str, int | None] = {}
    parse = label_parser(settings)
    for cell in cells:
        try:
            meanings[cell] = None if parse(cell) == ASIDE else parse(cell)
        except ValueError:
            continue  # it is reported with its rows
    return meanings


def _read_grades(records: Sequence[Record], settings: CohortSettings) -> Iterator[Problem]:
    readers = list(dict.fromkeys(name for record in records for name in record.readers))
    for record in records:
        cell = record.values.pop(GRADE, None)
        if cell and record.values.get("label") != ASIDE:
            record.values[GRADE] = grade_key(cell)
    found = {record.values[GRADE] for record in records if GRADE in record.values}
    odd = strays(found, settings.grades)
    scale = how_to_set(settings, "grades", ["LOWEST", "NEXT", "HIGHEST"])
    for record in records:
        if record.values.get(GRADE) in odd:
            yield Problem(
                record.line,
                f"{settings.grade} {record.values.pop(GRADE)[:60]!r} is on no scale that the other "
                f"grades suggest. Correct it, empty the cell if the grade is unknown, or {scale}.",
            )
    if len(found - odd) > MAX_GRADES:
        count = len(found - odd)
        yield Problem(None, f"{settings.grade} has {count} grades, and {MAX_GRADES} are the most.")

    # Readers are coded like the label, so they give grades only where the label is cut from one.
    if found & {grade_key(str(value)) for value in settings.positive or ()}:
        for record in records:
            calls = {
                reader: grade_key(record.values[READER_GRADE + reader])
                for reader in readers
                if record.values.get(reader) in (0, 1)
            }
            record.values["reader_grades"] = {
                reader: calls[reader] if _fits(calls.get(reader), found - odd, settings) else None
                for reader in readers
            }


def _fits(grade: str | None, scale: set[str], settings: CohortSettings) -> bool:
    """False for a call such as `yes`, which is a label but no grade."""
    try:
        return grade in in_order([grade, *scale], settings.grades)
    except ValueError:
        return False
