"""Excel's present format, through openpyxl."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell import Cell, MergedCell
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.worksheet import Worksheet as Source

from tmjoa.cohort.limits import MAX_MERGED_CELLS, refuse_above
from tmjoa.cohort.workbooks.worksheet import (
    NOT_CALCULATED,
    Address,
    Display,
    Worksheet,
    shown_id,
    stored_text,
)

MERGE = re.compile(rb'mergeCell ref="([A-Z0-9:]+)"')
FORMULA = re.compile(rb"<(\w+:)?f[ >]")
# A script cannot calculate, so it stores placeholders and asks Excel to calculate on opening.
# openpyxl reports that request for every workbook, so it is looked up in the file's own text.
STALE_RESULTS = re.compile(
    rb'fullCalcOnLoad="(1|true)"|calcCompleted="(0|false)"'
    rb'|calcMode="manual"[^>]*calcOnSave="(0|false)"'
)


def read_worksheets(path: Path, data: bytes) -> Iterator[Worksheet]:
    """The visible worksheets."""
    archive = ZipFile(io.BytesIO(data))
    parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    sizes = [CellRange(ref.decode()).size for part in parts for ref in MERGE.findall(part)]
    merged = sum(size["rows"] * size["columns"] for size in sizes)
    refuse_above(path, merged, MAX_MERGED_CELLS, "merged cells")
    stale = any(map(STALE_RESULTS.search, parts))
    formulas: set[tuple[str, Address]] = set()
    with warnings.catch_warnings(action="ignore"):  # about styles and charts that it drops
        if any(map(FORMULA.search, parts)):
            formulas = {
                (source.title, address)
                for source in load_workbook(io.BytesIO(data)).worksheets
                for address, cell in _cells(source)
                if cell.data_type == "f"
            }
        book = load_workbook(io.BytesIO(data), data_only=True)

    for source in (each for each in book.worksheets if each.sheet_state == "visible"):
        cells, shown_ids, struck = {}, {}, set()
        for address, cell in _cells(source):
            # A formula that gave empty text has no value either, but it has that type.
            no_result = cell.value is None and cell.data_type == "n"
            if (source.title, address) in formulas and (stale or no_result):
                cells[address] = NOT_CALCULATED
            elif cell.value not in (None, ""):
                cells[address] = stored_text(cell.value)
                if shown := shown_id(cell.value, cell.number_format):
                    shown_ids[address] = shown
                if cell.font.strike:
                    struck.add(address)
        spans = [
            (range(span.min_row, span.max_row + 1), range(span.min_col - 1, span.max_col))
            for span in source.merged_cells.ranges
        ]
        rows = {n for n, row in source.row_dimensions.items() if row.hidden or row.height == 0}
        columns = {
            index
            for group in source.column_dimensions.values()
            if group.hidden and group.min and group.max
            for index in range(group.min - 1, group.max)
        }
        display = Display(shown_ids, struck, rows, columns, book.epoch.date())
        yield Worksheet(source.title, cells, spans, display)


def _cells(source: Source) -> Iterator[tuple[Address, Cell | MergedCell]]:
    # `iter_rows` would make every cell up to the furthest one that has so much as a border.
    for (line, column), cell in source._cells.items():
        yield (line, column - 1), cell
