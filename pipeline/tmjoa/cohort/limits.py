"""How large a sheet may be. Past these, a wrong file would fill the memory."""

from pathlib import Path

from tmjoa.errors import UserError

MAX_BYTES = 100_000_000  # for a workbook, unpacked
MAX_ROWS = 250_000
MAX_CELLS = 10_000_000  # of a worksheet, empty ones included
MAX_MERGED_CELLS = 1_000_000  # openpyxl makes an object for each


def refuse_above(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise UserError(
            f"{path} has {amount:,} {unit}, above the limit of {limit:,} for a sheet. "
            "Check that it is the right file, and remove the rows and columns that are not needed."
        )
