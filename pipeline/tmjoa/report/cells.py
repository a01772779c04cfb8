"""A table, written once and shown twice: rounded on the page, and as numbers in a CSV file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tmjoa.cohort.table import write_csv
from tmjoa.stats.estimate import Estimate, plain

NOT_ESTIMABLE = "not estimable"
NO_INTERVAL = "CI not estimable"
PRINT_DIGITS = 2  # in figures and the manuscript; a few hundred patients support no more
SYNTHETIC = "Synthetic data: not a clinical result"


class P(float):
    """A p-value."""


class Name(NamedTuple):
    """Text with a remark beneath it on the page."""

    text: str
    remark: str


Cell = str | int | float | Estimate | Name | None


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1  # these come first, and are aligned left
    highlight: str | None = None  # rows that start with this text stand out
    grouped: bool = False  # the first column is shown once per run of equal values
    column_notes: Mapping[str, str] = field(default_factory=dict)  # by header

    @property
    def footnote(self) -> str:
        """The note, and then those of the columns that are there."""
        notes = [self.note, *(self.column_notes.get(name) for name in self.header)]
        return " ".join(filter(None, notes))

    def without(self, *headers: str) -> ReportTable:
        """Leave out columns of numbers."""
        kept = [index for index, name in enumerate(self.header) if name not in headers]
        header, *rows = ([row[index] for index in kept] for row in (self.header, *self.rows))
        return replace(self, header=list(map(str, header)), rows=rows)


def number(value: float, digits: int = 3) -> str:
    text = f"{value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")
    return NOT_ESTIMABLE if math.isnan(value) else text


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def interval(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return ""
    return " to ".join(map(number, estimate.interval)) if estimate.interval else NO_INTERVAL


def in_print(estimate: Estimate, label: str = "") -> str:
    """Return `0.94 (0.81-0.98)`, as a journal prints it; `label` goes before the interval."""
    value, low, high = (number(each, PRINT_DIGITS) for each in estimate)
    if math.isnan(estimate.value):
        return value
    if not estimate.interval:
        return f"{value} ({NO_INTERVAL})"
    # Beside a minus sign, a dash would be misread.
    return f"{value} ({label}{low}{' to ' if estimate.low < 0 else '-'}{high})"


def listed(words: Sequence[str]) -> str:
    """Return `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shown(cell: Cell) -> tuple[str, str]:
    """Return a cell's text on the page, and the smaller text beneath it."""
    match cell:
        case Name():
            return cell
        case Estimate():
            return number(cell.value), interval(cell)
        case P():
            return p_value(cell), ""
        case float():
            return number(cell), ""
        case int():
            return f"{cell:,}", ""
    return cell or "", ""


def save_csv(path: Path, table: ReportTable, synthetic: bool) -> None:
    """Write `table`, with the ends of each interval in columns of their own."""
    wide = [
        any(isinstance(c, Estimate) for c in column) for column in zip(*table.rows, strict=True)
    ]
    header = []
    for name, has_interval in zip(table.header, wide, strict=True):
        header += [name, f"{name}, 95% low", f"{name}, 95% high"] if has_interval else [name]
    rows = []
    for row in table.rows:
        values: list[object] = []
        for cell, has_interval in zip(row, wide, strict=True):
            if isinstance(cell, Estimate):
                values += [_stored(cell.value), *plain(cell[1:], 6)]
            else:
                values += [_stored(cell), None, None] if has_interval else [_stored(cell)]
        rows.append([*values, SYNTHETIC] if synthetic else values)
    write_csv(path, [*header, "Note"] if synthetic else header, rows)


def _stored(cell: Cell) -> object:
    if isinstance(cell, float):
        return NOT_ESTIMABLE if math.isnan(cell) else plain(cell, 6)
    return cell.text if isinstance(cell, Name) else cell
