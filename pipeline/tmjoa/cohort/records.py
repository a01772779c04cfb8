"""A table's cells as values under our column names: the step that sheets and scores share."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tmjoa.cohort import values
from tmjoa.cohort.columns import FINDING, FURTHER, column_name, header_key, split_side
from tmjoa.cohort.dates import AmbiguousColumn, date_parser
from tmjoa.cohort.guesses import likely_name
from tmjoa.cohort.other_worksheets import check_other_worksheets
from tmjoa.cohort.paths import PathFinder
from tmjoa.cohort.rows import Problem, Row
from tmjoa.cohort.table import Table, read_table
from tmjoa.cohort.workbooks.worksheet import NOT_CALCULATED, column_letters
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

Parser = Callable[[str], Any]

SCORE = "score "  # starts the name of a column of scores
ID_OR_PATH = re.compile(r"(?=.*\d)\S+|.{1,250}\.[a-zA-Z]{2,4}")
# Where the number 42 that a workbook shows as 0042 is the text 0042.
NAMING_COLUMNS = ("patient", "path", "landmarks", "mask", "visit")
CELL_ERROR = re.compile(r"#[A-Z][A-Z/0_ -]+[!?]|#{3,}|Err:\d{3}")
LOOKUP_FAILED = "#N/A"
ROW_FIELDS = frozenset(Row.__annotations__)
PARSERS: dict[str, Parser] = {
    "patient": values.parse_patient,
    "side": values.one_of(values.SIDES, "left or right, with one row for each joint"),
    "sex": values.one_of(values.SEXES, "F or M, or leave it empty"),
    "split": values.one_of(values.PARTS, "train, val or test, or leave it empty"),
    "mirrored": values.one_of(values.FLAGS, "yes or no"),
    "allow_gaps": values.one_of(values.FLAGS, "yes or no"),
    "synthetic": values.one_of(values.FLAGS, "yes or no"),
    "exclude": values.parse_exclude,
    "age": values.parse_age,
    "frame": values.parse_frame,
}


@dataclass(frozen=True)
class Record:
    line: int
    values: dict[str, Any]  # of the cells that are filled and understood
    unreadable: set[str]  # the columns whose cell has been reported
    readers: tuple[str, ...]  # the `reader_*` columns, filled or not


def open_sheet(path: Path, settings: CohortSettings) -> tuple[Table, list[Problem]]:
    """The table under the header that has our names, without rows that are only a remark."""
    theirs = {header_key(text) for text in settings.columns.values() if text}

    def is_known(text: str) -> bool:
        # `left` and `OA` can be headers, but counting them would let a row of data pass for one.
        is_value = values.fold(text) in values.SIDES | values.LABELS
        if theirs & {header_key(text), split_side(text)[1]}:
            return True
        return not is_value and bool(column_name(text) or likely_name(text))

    table = read_table(path, is_known)
    problems = list(check_other_worksheets(table, settings))
    width = len(table.header)
    rows, lines = [], []
    for line, cells in zip(table.lines, table.rows, strict=True):
        if any(cells[width:]):
            message = "has more cells than the header. Put quotes around a value with a comma."
            problems.append(Problem(line, message))
        if width > 2 and not any(cells[1:]) and _is_remark(cells[0], path.parent):
            message = f"holds only {cells[0][:60]!r}, so it is taken for a remark and not a case."
            problems.append(Problem(line, message, fatal=False))
        else:
            rows.append(cells)
            lines.append(line)
    if not rows:
        raise UserError(f"{path} has a header and no cases. Add a row for each.")
    return replace(table, rows=rows, lines=lines), problems


def _is_remark(cell: str, folder: Path) -> bool:
    return not ID_OR_PATH.fullmatch(cell) and not PathFinder(folder.resolve()).find(cell)[1]


def read_records(
    table: Table, columns: Mapping[str, int], settings: CohortSettings, unused: Collection[str] = ()
) -> tuple[list[Record], list[Problem]]:
    """One record for each row, from `columns` (index by our name).

    A fault in an `unused` column is reported, and is not fatal.
    """
    readers = tuple(name for name in columns if name.startswith("reader_"))
    records = [Record(line, {}, set(), readers) for line in table.lines]
    problems = []
    for name, index in columns.items():
        cells = column_cells(table, name, index)
        fatal = name not in unused
        for n, record in enumerate(records):
            if (record.line, index) in table.display.struck:
                message = "is struck through. Give a reason in `exclude`, or remove the line."
                problems.append(Problem(record.line, message, fatal))
            if fault := _cell_fault(cells[n], name, f"{column_letters(index)}{record.line}"):
                message, unreadable = f"{table.header[index]} {fault[0]}", fault[1]
                problems.append(Problem(record.line, message, fatal and unreadable))
                record.unreadable.update([name] if unreadable else [])
                cells[n] = ""
        filled = Counter(cell for cell in cells if not is_empty(cell, name))
        parse = _parser(name, filled, table, settings)
        parsed, errors = {}, {}
        for cell in filled:
            try:
                parsed[cell] = parse(cell)
            except ValueError as error:
                errors[cell] = error
        column_reported = False
        for record, cell in zip(records, cells, strict=True):
            if parsed.get(cell) is not None:
                record.values[name] = parsed[cell]
            elif cell in errors:
                record.unreadable.add(name)
                message = f"{table.header[index]} {cell[:60]!r} {errors[cell]}"
                if not isinstance(errors[cell], AmbiguousColumn):
                    problems.append(Problem(record.line, message, fatal))
                elif not column_reported:
                    problems.append(Problem(None, f"In row {record.line}, {message}"))
                    column_reported = True
    return records, problems


def column_cells(table: Table, name: str, index: int) -> list[str]:
    """The text of the column `index`, when it is read as `name`."""
    shown = table.display.shown_ids if name in NAMING_COLUMNS else {}
    pairs = zip(table.lines, table.rows, strict=True)
    return [shown.get((line, index), row[index]) for line, row in pairs]


def hidden_rows(table: Table) -> list[Problem]:
    """A row may be hidden to drop it, or by a filter that was left on. Neither can be assumed."""
    message = (
        "is hidden, or filtered out. Show it again; to leave it out, give a reason in `exclude` "
        "or delete it."
    )
    return [Problem(line, message) for line in table.lines if line in table.display.hidden_rows]


def _cell_fault(cell: str, name: str, address: str) -> tuple[str, bool] | None:
    """What is amiss with a formula's result, and whether that leaves the cell's value unknown."""
    if cell == NOT_CALCULATED:
        fix = "Open the workbook in Excel, or recalculate it in LibreOffice, and save it."
        return f"(cell {address}) is a formula that was not calculated. {fix}", True
    # A lookup that finds nothing is the usual way for a formula to leave a cell empty.
    if cell == LOOKUP_FAILED and name != "patient":
        return f"(cell {address}) shows {cell}, and is taken as empty.", False
    if cell == LOOKUP_FAILED or CELL_ERROR.fullmatch(cell):
        return f"(cell {address}) shows the error {cell!r}. Correct its formula.", True
    return None


def to_row(record: Record, **fields: Any) -> Row:
    """The record's values that are fields of a Row as they stand, overridden by `fields`."""
    plain = {name: value for name, value in record.values.items() if name in ROW_FIELDS}
    if plain.get("label") == values.ASIDE:
        plain |= {"label": None, "aside": True}
    calls = {name: record.values.get(name) for name in record.readers}
    readers = {name: None if call == values.ASIDE else call for name, call in calls.items()}
    return Row(record.line, readers=readers, **plain | fields)


def is_empty(cell: str, name: str) -> bool:
    if name == "patient":  # NA may be someone's initials
        return not cell
    # Among labels a dash may mean "negative", so there it is asked about.
    says_no = _is_label(name) or name.startswith((FINDING, FURTHER))
    return cell.casefold() in values.EMPTY or (cell in values.DASHES and not says_no)


def _is_label(name: str) -> bool:
    return name == "label" or name.startswith("reader_")


def _parser(name: str, filled: Counter[str], table: Table, settings: CohortSettings) -> Parser:
    if _is_label(name):
        return values.label_parser(settings)
    if name == "date":
        return date_parser(filled, settings, table.display.day_zero)
    if name in ("x", "y", "z") or name.startswith(SCORE):
        return values.number_parser(filled, table.delimiter)
    if name in ("site", "scanner", "visit"):
        # `Seoul` and `SEOUL` are one site, under its commonest spelling.
        usual = {values.fold(cell): cell for cell in sorted(filled, key=lambda c: (filled[c], c))}
        return lambda cell: usual[values.fold(cell)]
    return PARSERS.get(name, str)
