"""Excel's format of 1997 to 2003, through xlrd."""

import io
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import xlrd

from tmjoa.cohort.workbooks.worksheet import (
    DAY_ZERO_1900,
    DAY_ZERO_1904,
    Display,
    Worksheet,
    shown_id,
    stored_text,
)


def read_worksheets(path: Path, data: bytes) -> Iterator[Worksheet]:
    """The visible worksheets."""
    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    for source in (each for each in book.sheets() if not each.visibility):
        cells, shown_ids, struck = {}, {}, set()
        for row, index in product(range(source.nrows), range(source.ncols)):
            cell, address = source.cell(row, index), (row + 1, index)
            value, style = cell.value, book.xf_list[cell.xf_index]
            if value == "":
                continue
            if cell.ctype == xlrd.XL_CELL_DATE:
                value = xlrd.xldate_as_datetime(value, book.datemode)
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                value = bool(value)
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                value = xlrd.error_text_from_code[value]
            cells[address] = stored_text(value)
            if shown := shown_id(value, book.format_map[style.format_key].format_str or ""):
                shown_ids[address] = shown
            if book.font_list[style.font_index].struck_out:
                struck.add(address)
        spans = [
            (range(top + 1, bottom + 1), range(left, right))
            for top, bottom, left, right in source.merged_cells
        ]
        rows = {row + 1 for row, info in source.rowinfo_map.items() if info.hidden}
        columns = {index for index, info in source.colinfo_map.items() if info.hidden}
        day_zero = DAY_ZERO_1904 if book.datemode else DAY_ZERO_1900
        display = Display(shown_ids, struck, rows, columns, day_zero)
        yield Worksheet(source.name, cells, spans, display)
