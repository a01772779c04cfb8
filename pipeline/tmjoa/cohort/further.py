"""A study's clinical columns and its columns for subgroups, as numbers or categories."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tmjoa.cohort.columns import FURTHER, column_name
from tmjoa.cohort.named import DESCRIBING, Use, further_names
from tmjoa.cohort.records import Record
from tmjoa.cohort.rows import Problem, Value
from tmjoa.cohort.values import DASHES, FLAGS, fold, looks_numeric, number_parser
from tmjoa.params import CohortSettings

YES_NO = {True: "yes", False: "no"}


def read_further(
    records: Sequence[Record], settings: CohortSettings, use: Use, delimiter: str | None
) -> Iterator[Problem]:
    """Turn the records' text into the field `further`."""
    for name in further_names(settings, use):
        cells = Counter(r.values[FURTHER + name] for r in records if FURTHER + name in r.values)
        parse, own = value_parser(cells, delimiter), column_name(name)
        for record in records:
            value = record.values.get(own) if own in DESCRIBING and not cells else None
            cell = record.values.get(FURTHER + name, "")
            try:
                value = parse(cell) if cell else value
            except ValueError as error:
                fix = "Most of that column is numbers; leave a cell empty if its value is unknown."
                yield Problem(record.line, f"{name} {cell[:60]!r} {error} {fix}", use.needs(name))
            record.values.setdefault("further", {})[name] = value


def value_parser(
    cells: Counter[str], delimiter: str | None = None
) -> Callable[[str], Value | None]:
    """For one column: of yes and no, of numbers if most cells are, and otherwise of categories."""
    if "+" in cells and cells.keys() <= {"+", *DASHES}:
        return lambda cell: YES_NO[cell == "+"]
    if cells.keys() & DASHES:  # which elsewhere stand for an empty cell
        parse = value_parser(
            Counter({c: n for c, n in cells.items() if c not in DASHES}), delimiter
        )
        return lambda cell: None if cell in DASHES else parse(cell)
    spellings = {fold(cell) for cell in cells}
    if spellings <= FLAGS.keys() and not spellings <= {"0", "1", "f", "t"}:
        return lambda cell: YES_NO[FLAGS[fold(cell)]]
    if 2 * sum(count for cell, count in cells.items() if looks_numeric(cell)) > cells.total():
        return number_parser(cells, delimiter)
    # `Clicking` and `CLICKING` are one category, under its commonest spelling.
    usual = {fold(cell): cell for cell in sorted(cells, key=lambda cell: (cells[cell], cell))}
    return lambda cell: usual[fold(cell)]
