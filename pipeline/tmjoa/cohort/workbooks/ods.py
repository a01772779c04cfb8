"""LibreOffice's format. Each cell holds its shown text beside its value, in plain XML."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from tmjoa.cohort.limits import MAX_CELLS, refuse_above
from tmjoa.cohort.workbooks.worksheet import NOT_CALCULATED, Display, Worksheet

OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)


def read_worksheets(path: Path, data: bytes) -> Iterator[Worksheet]:
    """The visible worksheets."""
    content = fromstring(ZipFile(io.BytesIO(data)).read("content.xml"))
    hiding = {
        style.get(f"{STYLE}name")
        for style in content.iter(f"{STYLE}style")
        if style.find(f"*[@{TABLE}display='false']") is not None
    }
    for table in content.iter(f"{TABLE}table"):
        if table.get(f"{TABLE}style-name", "") not in hiding:
            yield _read_table(path, table)


def _read_table(path: Path, table: Element) -> Worksheet:
    cells, shown_ids, spans = {}, {}, []
    hidden_rows: set[int] = set()
    for lines, row in _repeated(table.iter(f"{TABLE}table-row"), "rows", start=1):
        for indices, cell in _repeated(row, "columns", start=0):
            shown = "\n".join("".join(each.itertext()) for each in cell.findall(f"{TEXT}p"))
            if not (stored := _stored(cell, shown)):
                continue
            refuse_above(path, lines[-1] * indices.stop, MAX_CELLS, "cells")
            hidden_rows.update(lines if _is_hidden(row) else ())
            height, width = (
                int(cell.get(f"{TABLE}number-{what}-spanned", 1)) for what in ("rows", "columns")
            )
            for line, index in product(lines, indices):
                cells[line, index] = stored
                if stored.isdecimal() and re.fullmatch(r"[^.,%]+", shown):
                    shown_ids[line, index] = shown
                if height * width > 1:
                    spans.append((range(line, line + height), range(index, index + width)))
    columns = _repeated(table.iter(f"{TABLE}table-column"), "columns", start=0)
    hidden_columns = {index for indices, each in columns if _is_hidden(each) for index in indices}
    display = Display(shown_ids, hidden_rows=hidden_rows, hidden_columns=hidden_columns)
    return Worksheet(table.get(f"{TABLE}name", ""), cells, spans, display)


def _repeated(
    elements: Iterable[Element], what: str, start: int
) -> Iterator[tuple[range, Element]]:
    """Each element with its places. A run of equal rows or cells is stored once."""
    for element in elements:
        stop = start + int(element.get(f"{TABLE}number-{what}-repeated", 1))
        yield range(start, stop), element
        start = stop


def _stored(cell: Element, shown: str) -> str:
    if cell.get(f"{TABLE}formula") and not len(cell) and not cell.get(f"{OFFICE}value"):
        return NOT_CALCULATED
    values = (cell.get(f"{OFFICE}{kind}") for kind in ("value", "date-value", "boolean-value"))
    return shown if shown.startswith("#") else next(filter(None, values), shown)


def _is_hidden(element: Element) -> bool:
    return element.get(f"{TABLE}visibility", "visible") != "visible"
