"""What every importer ends with: a sheet, and notes on all that it left out or doubted."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.cohort.columns import NAMES
from tmjoa.cohort.table import csv_bytes
from tmjoa.errors import UserError

SHEET_NAME = "cohort.csv"
NOTES_NAME = "import-notes.txt"

Cells = dict[str, str | float | Path | None]  # one row of the sheet to write, by column


@dataclass(frozen=True)
class Imported:
    sheet: Path
    rows: int
    notes: list[str]
    recipe: str = "cbct"  # the one that suits it
    advice: Sequence[str] = ()  # on what its labels mean, and on settings for it


def write_cohort(folder: Path, rows: Sequence[Cells], notes: list[str]) -> Imported:
    """Write `rows`, keyed by column name, unless that would replace a different sheet."""
    present = dict.fromkeys(name for row in rows for name in row)
    header = [name for name in NAMES if name in present] + [n for n in present if n not in NAMES]
    content = csv_bytes(header, [[row.get(name) for name in header] for row in rows])
    sheet = folder / SHEET_NAME
    try:
        if sheet.exists() and sheet.read_bytes() != content:
            raise UserError(
                f"{sheet} exists and differs from this import, so it is left as it is. "
                "Import into another folder, or delete it first."
            )
        folder.mkdir(parents=True, exist_ok=True)
        sheet.write_bytes(content)
        (folder / NOTES_NAME).write_text("".join(f"{note}\n" for note in notes), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {sheet}: {error.strerror}. Name another folder.") from error
    return Imported(sheet, len(rows), notes)
