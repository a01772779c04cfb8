"""Rows against each other, and against what their scans say."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.cohort.identity import check_dicom_ids
from tmjoa.cohort.paths import loosely
from tmjoa.cohort.rows import Problem, Row, ScanInFile, group_rows, in_sheet_order, listing
from tmjoa.params import CohortSettings

if TYPE_CHECKING:
    from tmjoa.imaging.header import Header

# More disagreements of one kind than this are the export's doing, and not each row's.
MAX_LISTED = 10


def check_repeats(rows: Sequence[Row], *, per_joint: bool) -> list[Problem]:
    """Rows that give one scan to two patients, or one joint twice, going by the sheet alone."""
    rows = [row for row in rows if row.exclude is None]
    found = {row.line: problem for row, _, problem in _shared_scans(rows, lambda row: row.path)}
    if per_joint:
        dated = [row for row in rows if row.side and (row.visit or row.date)]
        for row, first in _later(dated, lambda row: (row.patient, row.side, row.visit, row.date)):
            message = (
                f"repeats the {row.side} joint of row {first.line} at the same visit. Exclude one "
                "of them, or tell them apart in `visit`."
            )
            found.setdefault(row.line, Problem(row.line, message))
    placed = [row for row in rows if row.side and (row.centre_lps or row.frame)]
    for row, first in _later(placed, lambda r: (r.path, r.series, r.frame, r.centre_lps)):
        if per_joint and row.side != first.side:
            message = (
                f"puts the {row.side} joint at the same place in the same scan as the "
                f"{first.side} one (row {first.line}). Give each its own coordinates or frame."
            )
            found.setdefault(row.line, Problem(row.line, message))
    return list(found.values())


def check_patients(rows: Sequence[Row]) -> Iterator[Problem]:
    """Rows of one patient that contradict each other."""
    rows = [row for row in rows if row.exclude is None]
    for row, first in _later(rows, lambda row: loosely(row.patient)):
        if row.patient != first.patient:
            yield Problem(
                row.line,
                f"patient {row.patient!r} is spelled {first.patient!r} in row {first.line}. Spell "
                "one patient one way, or give two patients clearly different ids.",
            )
    for row, what in _contradictions(rows, "split"):
        yield Problem(row.line, f"{what}. Give all of a patient's rows one split.")
    for row, what in _contradictions(rows, "sex"):
        yield Problem(row.line, f"{what}. Check that this is one person.", fatal=False)


def cross_check(
    rows: Sequence[Row],
    digests: Mapping[Path, str],
    headers: Mapping[ScanInFile, Header],
    settings: CohortSettings | None = None,
    *,
    identical_scans_fatal: bool = True,
) -> list[Problem]:
    """The problems that `read_sheet` cannot see, given the scans' content hashes and headers.

    A scan that a mapping lacks is passed over. Rows that share a path are `read_sheet`'s to report.
    """
    settings = settings or CohortSettings()
    ids = {scan: header.patient_id for scan, header in headers.items() if header.patient_id}
    wrong_scans = check_dicom_ids(rows, ids, settings) if settings.compare_ids else []
    stopped = {problem.line for problem in wrong_scans if problem.fatal}
    rows = [row for row in rows if row.exclude is None]
    hashed = [row for row in rows if row.path in digests]
    problems = [
        Problem(problem.line, problem.message, identical_scans_fatal)
        for row, first, problem in _shared_scans(hashed, lambda row: digests[row.path])
        if row.path != first.path
    ]
    advice = "If these are two people, give them different ids."
    problems += _summarised(
        [(row, f"{what}. {advice}") for row, what in _contradictions(rows, "site")],
        "give a patient a second site",
    )
    described = [
        (row, headers[row.scan]) for row in rows if row.scan in headers and row.line not in stopped
    ]
    for name, attribute in (("patient", "patient_id"), ("sex", "sex"), ("date", "date")):
        pairs = [(row, getattr(row, name), getattr(header, attribute)) for row, header in described]
        disagreements = [
            (row, f"{name} is {ours}, but the scan's header says {theirs}. Check the row's path.")
            for row, ours, theirs in pairs
            if ours and theirs and loosely(str(ours)) != loosely(str(theirs))
        ]
        problems += _summarised(
            disagreements, f"differ from their scan's header in {name}, as anonymised exports do"
        )
    return in_sheet_order(problems + wrong_scans)


def _later(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> Iterator[tuple[Row, Row]]:
    """Each row that shares `key` with an earlier one, and the earliest of those."""
    for first, *rest in group_rows(rows, key).values():
        for row in rest:
            yield row, first


def scans_of_two_patients(
    rows: Sequence[Row], scan: Callable[[Row], Hashable] = lambda row: row.path
) -> Iterator[tuple[Row, Row, Problem]]:
    """Each row whose scan an earlier row gives to another patient, that row, and the problem."""
    for row, first in _later(rows, lambda row: (scan(row), row.series)):
        if row.patient != first.patient:
            message = (
                f"patient {row.patient!r} has the same scan as patient {first.patient!r} in row "
                f"{first.line}. Correct the path or the id, or exclude one of them."
            )
            yield row, first, Problem(row.line, message)


def _shared_scans(
    rows: Sequence[Row], scan: Callable[[Row], Hashable]
) -> Iterator[tuple[Row, Row, Problem]]:
    yield from scans_of_two_patients(rows, scan)
    for row, first in _later(rows, lambda r: (scan(r), r.series, r.frame, r.patient, r.side)):
        what = f"scan and side ({row.side})" if row.side else "scan"
        message = f"repeats row {first.line}: the same patient and {what}. Delete one of them."
        yield row, first, Problem(row.line, message)


def _contradictions(rows: Sequence[Row], name: str) -> Iterator[tuple[Row, str]]:
    filled = [row for row in rows if getattr(row, name)]
    for row, first in _later(filled, lambda row: row.patient):
        here, there = getattr(row, name), getattr(first, name)
        if here != there:
            yield (
                row,
                f"patient {row.patient!r} has {name} {here!r}, but {there!r} in row {first.line}",
            )


def _summarised(found: Sequence[tuple[Row, str]], what: str) -> list[Problem]:
    problems = in_sheet_order(Problem(row.line, message, fatal=False) for row, message in found)
    if len(problems) <= MAX_LISTED:
        return problems
    lines = listing((problem.line for problem in problems), MAX_LISTED)
    message = f"{len(problems)} rows {what}: rows {lines}. For example, {problems[0]}"
    return [Problem(None, message, fatal=False)]
