"""Spreadsheets in and out, as text cells. Nothing here knows what a column means."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from tmjoa.errors import UserError

MAX_BYTES = 100_000_000  # for a workbook, unpacked
MAX_ROWS = 250_000
MAX_CELLS = 10_000_000  # of a worksheet, empty ones included
HEADER_WITHIN_ROWS = 50

DELIMITERS = ",;\t|"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
# Text that a spreadsheet would run, and such text behind apostrophes, so that escaping is
# reversible.
FORMULA = re.compile(r"'*\s*[=+\-@]")
PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")
FILLED_XLSX_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')
INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060\x1a]")

IsKnown = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    """The filled rows under a header. A row is at least as long as the header."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # each row's number in a spreadsheet program
    delimiter: str | None  # None in a workbook
    other_worksheets: tuple[str, ...] = ()  # unread, though their headers fit as well


def read_table(path: Path, is_known: IsKnown = lambda _: False) -> Table:
    """Read CSV, TSV or a workbook, whatever its name ends in.

    The header is the early row with the most cells that `is_known` accepts, and failing that the
    first of the widest. The same measure picks the delimiter or the worksheet.
    """
    try:
        _refuse_above(path, path.stat().st_size, MAX_BYTES, "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot open the sheet {path}: {error.strerror}.") from error
    read = _read_workbook if data.startswith(WORKBOOK_SIGNATURES) else _read_text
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
    _refuse_above(path, max(data.count(b"\n"), data.count(b"\r")), MAX_ROWS, "rows")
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

    delimiter = max(DELIMITERS, key=lambda d: _find_header(records(d, strict=False), is_known))
    # Strictly, because an unclosed quote would swallow the rows after it.
    grid = list(records(delimiter, strict=True))
    return Table(*_split_at_header(path, grid, is_known), delimiter)


def _read_workbook(path: Path, data: bytes, is_known: IsKnown) -> Table:
    import fastexcel  # with polars, too slow an import to spend on a CSV file

    grids: dict[str, list[list[str]]] = {}
    try:
        if data.startswith(b"PK"):
            _refuse_large_xlsx(path, zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible":
                _refuse_above(path, sheet.height, MAX_ROWS, "rows")
                numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                rows = zip(sheet.to_polars().rows(), numbers.to_polars().rows(), strict=True)
                grids[name] = [list(map(_exact, *row)) for row in rows]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path} is not a readable workbook: it is damaged, has a password or is another "
            "kind of file. Save it again as xlsx or as CSV UTF-8."
        ) from error
    fits = {name: _find_header(grid, is_known)[:2] for name, grid in grids.items()}
    best = max(fits, key=lambda name: fits[name], default="")
    rivals = tuple(name for name in fits if name != best and 0 < fits[name][0] == fits[best][0])
    return Table(*_split_at_header(path, grids.get(best, []), is_known), None, rivals)


def _exact(text: str | None, number: float | None) -> str:
    """fastexcel rounds a number's text to nine decimals, which would tie tiny probabilities."""
    rounded = text and number and PLAIN_NUMBER.fullmatch(text) and float(text) != number
    return f"{number:.15g}" if rounded else text or ""


def _refuse_large_xlsx(path: Path, archive: zipfile.ZipFile) -> None:
    """The parser allocates every cell up to the furthest filled one, and aborts if it cannot."""
    members = archive.infolist()
    _refuse_above(path, sum(member.file_size for member in members), MAX_BYTES, "bytes unpacked")
    for member in members:
        if cells := FILLED_XLSX_CELL.findall(archive.read(member)):
            letters, row = max((len(c), c) for c, _ in cells)[1], max(int(r) for _, r in cells)
            column = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
            corner = f"{letters.decode()}{row}"
            _refuse_above(path, column * row, MAX_CELLS, f"cells from A1 to {corner}")


def _find_header(grid: Iterable[list[str]], is_known: IsKnown) -> tuple[int, int, int]:
    """The header's known cells, its filled cells and minus its index: greater is likelier."""
    fits = [(0, 0, 0)]
    for index, row in enumerate(islice(grid, HEADER_WITHIN_ROWS)):
        filled = [cell for cell in map(_clean, row) if cell]
        fits.append((sum(map(is_known, set(filled))), len(filled), -index))
    known = max(fits)[0]
    return next(fit for fit in fits if fit[0] == known) if known else max(fits)


def _split_at_header(
    path: Path, grid: list[list[str]], is_known: IsKnown
) -> tuple[list[str], list[list[str]], list[int]]:
    _, width, minus_index = _find_header(grid, is_known)
    if not width:
        raise UserError(f"{path} is empty. It needs a header, and a row for each case.")
    header = [_clean(cell) for cell in grid[-minus_index]]
    rows, lines = [], []
    for line, record in enumerate(grid[1 - minus_index :], start=2 - minus_index):
        cells = [_clean(cell) for cell in record] + [""] * (len(header) - len(record))
        if any(cells) and cells != header:  # joined files repeat their header
            rows.append(cells)
            lines.append(line)
    return header, rows, lines


def _refuse_above(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise UserError(
            f"{path} has {amount:,} {unit}, above the limit of {limit:,} for a sheet. "
            "Check that it is the right file, and remove the rows and columns that are not needed."
        )
