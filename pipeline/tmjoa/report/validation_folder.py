"""Where a validation's report goes, so that it never replaces that of another model or cohort."""

from itertools import count
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.store.files import write_whole

USUAL = Path("reports/validation")
MARK = "validation.txt"


def validation_folder(out: Path | None, mark: str) -> Path:
    """`out`, or else the first of reports/validation, reports/validation-2 and so on that is free.

    `mark` says which model and cohort these are. A folder with that mark counts as free.
    """
    if out is None:
        names = (USUAL.name + (f"-{number}" if number > 1 else "") for number in count(1))
        return next(folder for folder in map(USUAL.with_name, names) if _is_free(folder, mark))
    if not _is_free(out, mark):
        raise UserError(
            f"{out} holds the report of another model or cohort. Delete it, or give another."
        )
    return out


def mark_folder(folder: Path, mark: str) -> None:
    write_whole(folder / MARK, mark.encode())


def _is_free(folder: Path, mark: str) -> bool:
    if (folder / MARK).is_file():
        return (folder / MARK).read_bytes() == mark.encode()
    return not (folder / "index.html").exists()
