"""Spreadsheets in and out, as text cells. Nothing here knows what a column means."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from tmjoa.cohort import limits
from tmjoa.cohort.header_rows import HEADER_WITHIN_ROWS, HeaderRows, IsKnown, find_header
from tmjoa.cohort.workbooks.read import is_workbook, read_workbook
from tmjoa.cohort.workbooks.worksheet import Display, column_letters
from tmjoa.errors import UserError

DELIMITERS = ",;\t|"
KNOWN_IN_A_LIST = 2  # a worksheet with so many known headers may list cases
# Text that a spreadsheet would run, and such text behind apostrophes, so that escaping is
# reversible.
FORMULA = re.compile(r"'*\s*[=+\-@]")
PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060\x1a]")


@dataclass(frozen=True)
class Table:
    """The filled rows under a header. A row is at least as long as the header."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # each row's number in a spreadsheet program
    delimiter: str | None  # None in a workbook
    worksheet: str = ""
    other_worksheets: tuple[Table, ...] = ()  # unread, though they too may list cases
    display: Display = Display()  # noqa: RUF009 - it is frozen

    def title(self, index: int) -> str:
        """What to call a column, though it may have no header."""
        return self.header[index] or f"column {column_letters(index)}"


def read_table(path: Path, is_known: IsKnown = lambda _: False) -> Table:
    """Read CSV, TSV or a workbook, whatever its name ends in.

    The header is the early row with the most cells that `is_known` accepts, and failing that the
    first of the widest. The same measure picks the delimiter or the worksheet.
    """
    try:
        limits.refuse_above(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot open the sheet {path}: {error.strerror}.") from error
    read = _read_workbook if is_workbook(data) else _read_text
    return read(path, data, is_known)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no text is a formula. None becomes an empty cell."""
    path.write_bytes(csv_bytes(header, rows))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_escape(cell) for cell in row] for row in (header, *rows))
    text = buffer.getvalue()
    # Excel takes UTF-8 for a legacy encoding unless it is marked.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _escape(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return f"'{text}" if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


def _clean(cell: str) -> str:
    text = (cell if cell.isprintable() else INVISIBLE.sub("", cell)).strip()
    return text[1:].strip() if text.startswith("'") and FORMULA.match(text) else text


def _read_text(path: Path, data: bytes, is_known: IsKnown) -> Table:
    limits.refuse_above(path, max(data.count(b"\n"), data.count(b"\r")), limits.MAX_ROWS, "rows")
    # A column of ids looks like noise to the library, so no reading is rejected as untidy.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf"))
    text = str(min(readings, key=lambda reading: reading.encoding == "cp1252", default="\0"))
    if "\0" in text:
        raise UserError(f"{path} is not a readable sheet. Save it as xlsx or as CSV UTF-8.")

    def records(delimiter: str, *, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        done = 0
        try:
            for record in reader:
                yield record
                done += 1
        except csv.Error as error:
            if strict:
                raise UserError(
                    f'{path}, row {done + 1}: a quotation mark (") does not enclose a whole cell '
                    f"({error}). Remove it, or save the sheet as xlsx."
                ) from error

    delimiter = max(DELIMITERS, key=lambda d: _header(records(d, strict=False), is_known).fit)
    # Strictly, because an unclosed quote would swallow the rows after it.
    grid = list(records(delimiter, strict=True))
    return Table(*_split_at_header(path, grid, is_known), delimiter)


def _read_workbook(path: Path, data: bytes, is_known: IsKnown) -> Table:
    spread = {sheet.name: sheet.spread(path) for sheet in read_workbook(path, data)}
    fits = {name: _header(grid, is_known).fit[:2] for name, (grid, _) in spread.items()}
    best = max(fits, key=lambda name: fits[name], default="")
    rivals = tuple(
        Table(*_split_at_header(path, spread[name][0], is_known), None, name)
        for name, (known, _) in fits.items()
        if name != best and known and known >= min(fits[best][0], KNOWN_IN_A_LIST)
    )
    grid, display = spread.get(best, ([], Display()))
    return Table(*_split_at_header(path, grid, is_known), None, best, rivals, display)


def _header(grid: Iterable[list[str]], is_known: IsKnown) -> HeaderRows:
    rows = [[_clean(cell) for cell in row] for row in islice(grid, HEADER_WITHIN_ROWS)]
    return find_header(rows, is_known)


def _split_at_header(
    path: Path, grid: list[list[str]], is_known: IsKnown
) -> tuple[list[str], list[list[str]], list[int]]:
    found = _header(grid, is_known)
    header = found.names
    if not any(header):
        raise UserError(f"{path} is empty. It needs a header, and a row for each case.")

    def padded(record: list[str]) -> list[str]:
        return [_clean(cell) for cell in record] + [""] * (len(header) - len(record))

    header_rows = [padded(record) for record in grid[found.start : found.stop]]
    rows, lines = [], []
    for line, record in enumerate(grid[found.stop :], start=found.stop + 1):
        cells = padded(record)
        if any(cells) and cells not in header_rows:  # joined files repeat their header
            rows.append(cells)
            lines.append(line)
    # A column that was widened by merging it with the next is still one column.
    for index in reversed(range(1, len(header))):
        if header[index] == header[index - 1] != "" and all(
            row[index] in ("", row[index - 1]) for row in rows
        ):
            for cells in (header, *rows):
                cells[index] = ""
    return header, rows, lines
