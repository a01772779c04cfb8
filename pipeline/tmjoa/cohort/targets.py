"""A study's targets beside the label, from the cells that give them."""

from collections.abc import Iterator, Sequence

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.columns import GRADE
from tmjoa.cohort.findings import read_findings
from tmjoa.cohort.grades import MAX_GRADES, cuts_the_label, in_order, strays
from tmjoa.cohort.records import Record
from tmjoa.cohort.rows import Problem
from tmjoa.cohort.values import (
    ASIDE,
    grade_key,
    label_meanings,
)
from tmjoa.params import CohortSettings

READER_GRADE = "grade by "  # starts the name under which a reader's column is read a second time


def read_targets(records: Sequence[Record], settings: CohortSettings) -> list[Problem]:
    """Turn the records' text into the fields `findings`, `grade` and `reader_grades`."""
    problems = [*read_findings(records, settings)] if settings.findings else []
    if settings.rule:
        meanings = label_meanings(settings)
        for record in records:
            record.values.pop("label", None)
            if verdict := dc_tmd.diagnosis(record.values["findings"]):
                record.values["label"] = meanings[verdict]
    return [*problems, *(_read_grades(records, settings) if settings.grade else ())]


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
    if cuts_the_label(found, settings):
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
