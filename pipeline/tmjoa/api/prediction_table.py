"""Predictions as a CSV file, under the user's own ids."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path

from tmjoa.cohort.rows import Row
from tmjoa.cohort.table import csv_bytes
from tmjoa.errors import UserError
from tmjoa.imaging.files import scan_files
from tmjoa.inference.bundle import Bundle
from tmjoa.inference.predict import Prediction, Refusal, Scored
from tmjoa.store.files import write_whole
from tmjoa.store.user_files import hash_group

HEADER = (
    *("patient", "visit", "side", "path", "probability", "threshold", "result"),
    *("used_in_training", "remarks", "notice"),
)


def check_destination(path: Path, sheets: Sequence[Path]) -> None:
    """Refuse before any scan is scored."""
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise UserError(f"--csv needs the name of a file that ends in .csv, and {path} is not one.")
    if path.exists() and any(sheet.exists() and path.samefile(sheet) for sheet in sheets):
        raise UserError(f"--csv would replace the sheet {path}. Give another name.")
    held = path.read_bytes().removeprefix(codecs.BOM_UTF8) if path.exists() else b""
    if held and not held.startswith(",".join(HEADER).encode()):
        raise UserError(
            f"--csv would replace {path}, which `predict` did not write. Give another name or, "
            "if it lists the scans to score, give it as --sheet."
        )


def lines_of(
    outcomes: Sequence[Scored | Refusal],
    rows: Sequence[Row],
    by_patient: Mapping[str, Sequence[Row]],
    bundle: Bundle,
) -> list[list[object]]:
    """A line for each result of one scan.

    With a sheet, `rows` are those that asked for the results, and `by_patient` holds all its rows.
    """
    results = [each if isinstance(each, Refusal) else each[0] for each in outcomes]
    cases = [each[1] for each in outcomes if not isinstance(each, Refusal)]
    identities = {case.origin.scan_identity for case in cases}
    others = {other.path for row in rows if row.patient for other in by_patient[row.patient]}
    if identities & set(bundle.trained_on) or _trained_on(results[0].scan, bundle):
        used = "yes"
    else:
        used = "same patient" if any(_trained_on(path, bundle) for path in others) else "no"
    lines: list[list[object]] = []
    for place, result in enumerate(results):
        # One row without a side can stand for both joints of a head.
        evenly = rows and not len(results) % len(rows)
        fitting = [rows[place * len(rows) // len(results)]] if evenly else rows
        row = min(fitting, key=lambda row: (row.side != result.side, bool(row.side)), default=None)
        who = [row.patient, row.visit or row.date] if row else [None, None]
        if isinstance(result, Prediction):
            call = "positive" if result.positive else "negative"
            found = [result.probability, result.threshold, call, used]
            remarks = " ".join(result.flags)
            targets = [*[result.grade] * bool(bundle.grade), *result.findings.values()]
        else:
            found, remarks = [None, None, "not scored", None], result.reason
            targets = [None] * len(_targets(bundle))
        lines.append([*who, result.side, result.scan, *found, remarks, bundle.notice, *targets])
    return lines


def _trained_on(scan: Path, bundle: Bundle) -> bool:
    try:
        return hash_group(scan_files(scan)) in bundle.trained_on
    except OSError, UserError:
        return False  # a scan that cannot be read has trained nothing


def _targets(bundle: Bundle) -> list[str]:
    return [*["grade"] * bool(bundle.grade), *bundle.findings]


def write_table(path: Path, lines: Sequence[Sequence[object]], bundle: Bundle) -> None:
    try:
        write_whole(path, csv_bytes([*HEADER, *_targets(bundle)], lines))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Is it open in Excel?") from None
