"""Where the report of `validate` or `evaluate` goes, so that it replaces nothing but itself."""

from itertools import count
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.report.study import report_files
from tmjoa.store.files import write_whole

VALIDATION = Path("reports/validation")
MARK = "report-of.txt"


def free_validation_folder(mark: str) -> Path:
    """The first of reports/validation, reports/validation-2 and so on that is free."""
    names = (VALIDATION.name + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(folder for folder in map(VALIDATION.with_name, names) if not _taken(folder, mark))


def require_free(folder: Path, mark: str) -> None:
    """`mark` says what the report is of. A folder with that mark counts as free."""
    if taken := _taken(folder, mark):
        raise UserError(
            f"A report in {folder} would replace {taken[0]}, which is your own file or that of "
            "another model or cohort. Move it, or give another --out."
        )


def mark_folder(folder: Path, mark: str) -> None:
    write_whole(folder / MARK, mark.encode())


def _taken(folder: Path, mark: str) -> list[Path]:
    """The files that a report would replace, and that are not its earlier self."""
    if not (folder / MARK).is_file():
        return report_files(folder)
    same = (folder / MARK).read_bytes() == mark.encode()
    return [] if same else [*report_files(folder), folder / MARK]
