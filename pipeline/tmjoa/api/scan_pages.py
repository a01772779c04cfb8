"""The pages of `predict --report`. Each waits until its patient's other visits are scored."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.api.scan_paths import output_name
from tmjoa.cohort.rows import Row, ScanInFile, group_rows
from tmjoa.inference.predict import Refusal, Scored

if TYPE_CHECKING:
    from tmjoa.inference.model import Model


class ScanPages:
    def __init__(self, folder: Path, model: Model, rows: Sequence[Row]) -> None:
        """`rows` are those to be scored, if there is a sheet."""
        self.folder, self.model = folder, model
        by_patient = group_rows(rows, lambda row: row.patient)
        self.rows_of_patient = {row.scan: by_patient[row.patient] for row in rows}
        self.waiting: dict[ScanInFile, Sequence[Scored | Refusal]] = {}

    def add(self, scan: ScanInFile, outcomes: Sequence[Scored | Refusal]) -> None:
        from tmjoa.report.scan import write_scan_report
        from tmjoa.report.visits import visits_by_side

        self.waiting[scan] = outcomes
        rows = self.rows_of_patient.get(scan, [])
        scans = list(dict.fromkeys(row.scan for row in rows)) or [scan]
        # Without `compare_ids` two patients may have one scan, and its page is the last one's.
        scans = [each for each in scans if self.rows_of_patient.get(each, rows) is rows]
        if all(each in self.waiting for each in scans):
            done = {each: self.waiting.pop(each) for each in scans}
            visits = visits_by_side(rows, done)
            for (path, series), own in done.items():
                name = output_name(path, series)
                write_scan_report(self.folder, name, path, self.model, own, visits)
