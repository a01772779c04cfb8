"""One worksheet, whichever format it came from."""

import datetime
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from tmjoa.cohort.limits import MAX_CELLS, MAX_ROWS, refuse_above

Address = tuple[int, int]  # the row's number, from 1, and the column's index, from 0
Span = tuple[range, range]  # the rows and the columns of a merged cell

NOT_CALCULATED = "#NOT-CALCULATED!"  # stands for a formula whose result the file does not hold
DAY_ZERO_1900 = datetime.date(1899, 12, 30)
DAY_ZERO_1904 = datetime.date(1904, 1, 1)
# A number format's parts: quoted or escaped text, padding and colours, or one character.
FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[[^\]]*\]|(.)')


@dataclass(frozen=True)
class Display:
    """What a spreadsheet program shows beside the stored values. A text file has none of it."""

    shown_ids: Mapping[Address, str] = field(default_factory=dict)  # such as 0042 for 42
    struck: Set[Address] = frozenset()
    hidden_rows: Set[int] = frozenset()
    hidden_columns: Set[int] = frozenset()
    day_zero: datetime.date = DAY_ZERO_1900  # what a date's serial number counts from


@dataclass(frozen=True)
class Worksheet:
    name: str
    cells: Mapping[Address, str]  # the filled ones
    merged: Sequence[Span]
    display: Display

    def spread(self, path: Path) -> tuple[list[list[str]], Display]:
        """Every row from the first, with a merged cell's value in each cell that it covers."""
        height = max((line for line, _ in self.cells), default=0)
        width = max((index + 1 for _, index in self.cells), default=0)
        corner = f"{column_letters(width - 1)}{height}"
        refuse_above(path, height * width, MAX_CELLS, f"cells from A1 to {corner}")
        refuse_above(path, height, MAX_ROWS, "rows")
        grid = [[""] * width for _ in range(height)]
        for (line, index), text in self.cells.items():
            grid[line - 1][index] = text
        filled = [sum(map(bool, row)) for row in grid]
        shown_ids = dict(self.display.shown_ids)
        for lines, indices in self.merged:
            first = lines[0], indices[0]
            if first in self.cells and len(indices) > 1 and filled[lines[0] - 1] == 1:
                continue  # a title or a remark, centred over the table
            for line, index in product(lines, indices):
                # A row with nothing of its own only makes the one above taller.
                if line <= height and index < width and filled[line - 1]:
                    grid[line - 1][index] = self.cells.get(first, "")
                    if first in shown_ids:
                        shown_ids[line, index] = shown_ids[first]
        return grid, replace(self.display, shown_ids=shown_ids)


def column_letters(index: int) -> str:
    """`A` for 0, and `AA` for 26."""
    return "" if index < 0 else column_letters(index // 26 - 1) + chr(ord("A") + index % 26)


def stored_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits


def shown_id(value: object, number_format: str) -> str | None:
    """A whole number under a format that pads it or adds text, such as `0000` or `"P"-000`."""
    digits = stored_text(value)
    if isinstance(value, str) or not digits.isdecimal():
        return None
    parts = FORMAT_PART.findall(number_format.split(";")[0])
    codes = "".join(code for *_, code in parts)
    if not re.fullmatch(r"[^.,%/?@eE]*[0#][^.,%/?@eE]*", codes):
        return None
    first = next(n for n, (*_, code) in enumerate(parts) if code in ("0", "#"))
    shown = ""
    for n, (quoted, escaped, code) in reversed(list(enumerate(parts))):
        if code in ("0", "#"):
            taken = digits if n == first else digits[-1:]
            digits = digits.removesuffix(taken)
            shown = (taken or code.strip("#")) + shown
        else:
            shown = quoted + escaped + code + shown
    return shown.strip()
