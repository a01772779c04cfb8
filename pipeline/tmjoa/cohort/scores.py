"""Anyone's predictions: a table of patients, labels and one column of scores for each model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tmjoa.cohort.advice import NoSettings
from tmjoa.cohort.checks import check_patients
from tmjoa.cohort.columns import find_columns, header_key, headers_hint
from tmjoa.cohort.records import (
    CELL_ERROR,
    SCORE,
    hidden_rows,
    is_empty,
    open_sheet,
    read_records,
    to_row,
)
from tmjoa.cohort.rows import Problem, Row, in_sheet_order, listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.unread import MEANINGS, find_doubts
from tmjoa.cohort.values import looks_numeric
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

DESCRIPTIVE = (
    *("patient", "label", "side", "visit", "date", "site", "scanner", "age", "sex", "split"),
    *("exclude", "synthetic", "caveat"),
)
# Numbers, but nobody's scores.
ROW_INDEX = ("", "unnamed_0")  # as R and pandas write it
BOOKKEEPING = ("index", "row", "id", "fold", "seed", "threshold", "series", "frame", "mirrored")


@dataclass(frozen=True)
class Scores:
    rows: list[Row]  # the included ones; each `path` is the table's own
    models: dict[str, NDArray[np.float64]]  # by header: one score a row, higher for positive
    problems: list[Problem]  # with a fatal one, `rows` and `models` lack the faulty rows
    excluded: list[tuple[int | None, str | None]]  # the label and scanner of each excluded row
    unlabelled: int


def read_scores(path: Path, settings: CohortSettings | None = None) -> Scores:
    """Read a table in which each numeric column that describes no case is a model's scores."""
    settings = settings or NoSettings()
    table, problems = open_sheet(path, settings)
    found, column_problems = find_columns(table.header, settings)
    problems += column_problems
    columns = {n: i for n, i in found.items() if n in DESCRIPTIVE or n.startswith("reader_")}
    for name in ("patient", "label"):
        if name not in columns:
            raise UserError(f"{path} needs a `{name}` column. {headers_hint(table.header)}")
    models = _score_columns(path, table, taken=set(columns.values()))
    if unread := [repr(name) for name in table.header if header_key(name) in BOOKKEEPING]:
        message = f"Not taken for a model's scores, by its name: {listing(unread)}."
        problems.append(Problem(None, message, fatal=False))
    columns |= {SCORE + name: index for name, index in models.items()}
    records, cell_problems = read_records(table, columns, settings)
    left_out = {record.line for record in records if "exclude" in record.values}
    problems += [p for p in cell_problems + hidden_rows(table) if p.line not in left_out]
    known = {
        *columns.values(),
        *(i for i, t in enumerate(table.header) if header_key(t) in BOOKKEEPING),
    }
    problems += [
        Problem(
            None,
            f"The column {doubt.header!r} is not read, and {MEANINGS[doubt.meaning]}. Put that "
            "in a column `exclude` or `split`, or delete the column.",
        )
        for doubt in find_doubts(table, known, settings, left_out)
        if doubt.meaning in ("exclude", "include", "split")
    ]

    complete = []
    needed = {"patient": "patient"} | {SCORE + name: f"score for {name!r}" for name in models}
    for record in records:
        if record.unreadable or record.line in left_out:
            continue
        if "label" not in record.values:
            left_out.add(record.line)
        elif empty := [what for name, what in needed.items() if name not in record.values]:
            fix = "Models are compared on the same rows, so fill it in or delete the row."
            problems.append(Problem(record.line, f"has no {listing(empty)}. {fix}"))
        else:
            complete.append(record)
    if left_out:
        message = f"Left out as excluded or unlabelled ({len(left_out)}): row "
        problems.append(Problem(None, f"{message}{listing(sorted(left_out))}.", fatal=False))
    rows = [to_row(record, path=path.absolute()) for record in complete]
    scores = {n: np.array([r.values[SCORE + n] for r in complete], np.float64) for n in models}
    excluded = [
        (r.values.get("label"), r.values.get("scanner")) for r in records if "exclude" in r.values
    ]
    problems = in_sheet_order([*problems, *check_patients(rows)])
    return Scores(rows, scores, problems, excluded, len(left_out) - len(excluded))


def _score_columns(path: Path, table: Table, taken: set[int]) -> dict[str, int]:
    models = {}
    for index, name in enumerate(table.header):
        if index in taken or header_key(name) in (*ROW_INDEX, *BOOKKEEPING):
            continue
        filled = [row[index] for row in table.rows if not is_empty(row[index], SCORE)]
        # Most, not all: a typing slip is reported rather than making a model vanish.
        if 2 * sum(bool(looks_numeric(c) or CELL_ERROR.fullmatch(c)) for c in filled) > len(filled):
            if name in models:
                raise UserError(f"{path} has two columns named {name!r}. Rename one.")
            models[name] = index
    if not models:
        raise UserError(
            f"{path} has no column of scores. Add a numeric column for each model, higher for "
            f"positive. {headers_hint(table.header)}"
        )
    return models
