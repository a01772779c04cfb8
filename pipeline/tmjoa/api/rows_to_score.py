"""Which rows of a sheet `predict` scores."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tmjoa.api.models import require_clinical, sheet_settings
from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.checks import scans_of_two_patients
from tmjoa.cohort.identity import check_dicom_ids, check_file_names
from tmjoa.cohort.named import Use
from tmjoa.cohort.rows import Problem, Row
from tmjoa.cohort.sheet import Sheet, read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.header import header_or_blank
from tmjoa.inference.bundle import Bundle
from tmjoa.parallel import map_tasks
from tmjoa.params import CohortSettings
from tmjoa.study.cohort import stop_on
from tmjoa.study.layout import Study
from tmjoa.study.reviewed import has_reviews, hash_files, with_reviews
from tmjoa.study.sheet_setup import Options
from tmjoa.study.source import own_source


def rows_to_score(
    bundle: Bundle, sheet: Path, options: Options, only: Sequence[Path], *, unlabelled: bool
) -> tuple[Sheet, list[Row]]:
    """The whole sheet, and the rows to score. Its notes go to standard error.

    With `only`, just the rows of those scans are scored.
    """
    settings, guesses = sheet_settings(bundle, sheet, options)
    read = _read(bundle, sheet, settings)
    kept = rows = [row for row in read.rows if not row.exclude]
    if chosen := {path.resolve() for path in only}:
        if absent := chosen - {row.path.resolve() for row in rows}:
            raise UserError(f"{sheet.name} has no row for {min(absent)}.")
        rows = [row for row in rows if row.path.resolve() in chosen]
    rows = [row for row in rows if row.label is None or not unlabelled]
    # One line of a sheet can hold a joint that is wanted and one that is not.
    passed_over = {row.line for row in kept} - {row.line for row in rows}
    problems = guesses + read.problems + _misfiled(read, rows, settings)
    problems = [problem for problem in problems if problem.line not in passed_over]
    stop_on(problems, sheet.name)
    if unlabelled and not rows:
        raise UserError(f"{sheet.name} has no row without a label, so there is nothing to score.")
    require_clinical(bundle, read.rows, sheet)
    for note in by_cause(problems):
        print(f"Note: {note}", file=sys.stderr)
    return read, rows


def _read(bundle: Bundle, sheet: Path, settings: CohortSettings) -> Sheet:
    study = Study.find()
    own = own_source(study) if study else None
    is_own = bool(own and sheet.resolve() == own.sheet.resolve())
    use = Use(required=bundle.clinical_columns, own=is_own)
    scans = own.scans if own and is_own else None
    read = read_sheet(sheet, settings, use, scans=scans, labelled=False)
    if not has_reviews(sheet):
        return read
    with TemporaryDirectory() as scratch:
        hashes, _ = hash_files(read.rows, (study or Study.at(Path(scratch))).store)
    return with_reviews(sheet, read, hashes, settings)


def _misfiled(read: Sheet, wanted: Sequence[Row], settings: CohortSettings) -> list[Problem]:
    """Rows whose scan is another patient's, so that its score would be filed under the wrong id."""
    if not settings.compare_ids:
        return []
    named = [row for row in read.rows if row.line not in read.lines_without_id]

    def by_headers(rows: Sequence[Row]) -> list[Problem]:
        scans = list({row.scan for row in rows})
        headers = zip(scans, map_tasks(lambda s: header_or_blank(*s), scans, None), strict=True)
        ids = {scan: header.patient_id for scan, header in headers if header.patient_id}
        return [problem for problem in check_dicom_ids(named, ids, settings) if problem.fatal]

    found = [row for row in named if not row.exclude and row.path.exists()]
    problems = [problem for *_, problem in scans_of_two_patients(found)]
    # Headers are slow to read, but only all of them show that an id is an anonymiser's.
    return problems + check_file_names(named, settings) + (by_headers(wanted) and by_headers(named))
