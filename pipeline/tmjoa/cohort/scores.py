"""Anyone's predictions: a table of patients, labels and one column of scores for each model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tmjoa.cohort.advice import NoSettings
from tmjoa.cohort.caveats import without_identities
from tmjoa.cohort.checks import check_patients
from tmjoa.cohort.columns import (
    FURTHER,
    GRADE,
    find_columns,
    header_key,
    header_words,
    headers_hint,
)
from tmjoa.cohort.further import read_further
from tmjoa.cohort.identity import check_ids_of_joints
from tmjoa.cohort.named import Use, named_columns
from tmjoa.cohort.records import (
    CELL_ERROR,
    SCORE,
    Record,
    hidden_rows,
    is_empty,
    open_sheet,
    read_records,
    to_row,
)
from tmjoa.cohort.rows import Problem, Row, in_sheet_order, listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.targets import read_targets
from tmjoa.cohort.unread import MEANINGS, find_doubts, struck_unread
from tmjoa.cohort.values import LABELS, fold, grade_key, looks_numeric
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

DESCRIPTIVE = (
    *("patient", "label", "side", "visit", "date", "site", "scanner", "age", "sex", "split"),
    *("exclude", "synthetic", "caveat"),
)
OF = ": "  # between a model and a target, in a header
# Numbers, but nobody's scores.
ROW_INDEX = ("", "unnamed_0")  # as R and pandas write it
BOOKKEEPING = ("index", "row", "id", "fold", "seed", "threshold", "series", "frame", "mirrored")
WHOLE_NUMBER = re.compile(r"(\d+)(\.0)?")
ID_DIGITS = 5
ID_HEADER = re.compile(r"\b(u?id|no|nr|number|date)$|\b(mrn|dob|accession|birth|born|chart|phone)")


@dataclass(frozen=True)
class Scores:
    rows: list[Row]  # the included ones; each `path` is the table's own
    models: dict[str, NDArray[np.float64]]  # by header: one score a row, higher for positive
    problems: list[Problem]  # with a fatal one, `rows` and `models` lack the faulty rows
    excluded: list[tuple[int | None, str | None]]  # the label and scanner of each excluded row
    unlabelled: int
    findings: dict[str, dict[str, NDArray[np.float64]]]  # by finding and model; NaN where empty
    grades: dict[str, list[str]]  # by model: the grade that it gave each row, or ""


def read_scores(
    path: Path, settings: CohortSettings | None = None, subgroups: Sequence[str] = ()
) -> Scores:
    """Read a table in which each numeric column that describes no case is a model's scores.

    A column `MODEL: TARGET` holds that model's predictions of the grade or finding in `TARGET`.
    """
    settings = settings or NoSettings()
    table, problems = open_sheet(path, settings)
    found, column_problems = find_columns(table.header, settings)
    problems += column_problems
    columns = {n: i for n, i in found.items() if n in DESCRIPTIVE or n.startswith("reader_")}
    for name in ("patient", "label"):
        if name not in columns:
            raise UserError(f"{path} needs a `{name}` column. {headers_hint(table.header)}")
    predicted = _predicted_targets(table)
    targets = list(dict.fromkeys(target for _, target in predicted))
    grade = next((name for name in targets if _holds_grades(table, name)), None)
    findings = tuple(name for name in targets if name != grade)
    settings = settings.model_copy(update={"grade": grade, "findings": findings})
    use = Use(subgroups)
    named, faults = named_columns(table, columns, settings, use)
    problems += faults
    columns |= named
    taken = {*columns.values(), *predicted.values()}
    ids = [i for i in range(len(table.header)) if i not in taken and _holds_ids(table, i)]
    models = _score_columns(path, table, taken={*taken, *ids})
    if ids:
        message = (
            f"Taken for ids or dates, and not for a model's scores: "
            f"{listing([repr(table.header[index]) for index in ids])}. If one holds scores, divide "
            "them by the largest."
        )
        problems.append(Problem(None, message, fatal=False))
    columns |= {
        f"{FURTHER if target == grade else SCORE}{model}{OF}{target}": index
        for (model, target), index in predicted.items()
    }
    if unread := [repr(name) for name in table.header if header_key(name) in BOOKKEEPING]:
        message = f"Not taken for a model's scores, by its name: {listing(unread)}."
        problems.append(Problem(None, message, fatal=False))
    columns |= {SCORE + name: index for name, index in models.items()}
    records, cell_problems = read_records(table, columns, settings)
    cell_problems += read_targets(records, settings)
    cell_problems += read_further(records, settings, use, table.delimiter)
    left_out = {record.line for record in records if "exclude" in record.values}
    known = {
        *columns.values(),
        *(i for i, t in enumerate(table.header) if header_key(t) in BOOKKEEPING),
    }
    cell_problems += [*hidden_rows(table), *struck_unread(table, known, settings)]
    problems += [problem for problem in cell_problems if problem.line not in left_out]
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
    spared = _fitted_once(records, [SCORE + name for name in models])
    for record in records:
        if record.unreadable or record.line in left_out:
            continue
        given = {*record.values, *(spared if record.values.get("split") == "val" else ())}
        if record.values.get("label") not in (0, 1):
            left_out.add(record.line)
        elif empty := [what for name, what in needed.items() if name not in given]:
            fix = "Models are compared on the same rows, so fill it in or delete the row."
            problems.append(Problem(record.line, f"has no {listing(empty)}. {fix}"))
        else:
            complete.append(record)
    if left_out:
        message = f"Left out as excluded or unlabelled ({len(left_out)}): row "
        problems.append(Problem(None, f"{message}{listing(sorted(left_out))}.", fatal=False))
    rows, withheld = without_identities([to_row(r, path=path.absolute()) for r in complete], table)
    scores = {n: np.array([r.values.get(SCORE + n) for r in complete], np.float64) for n in models}
    excluded = [
        (row.label, row.scanner)
        for row in (to_row(r, patient="", path=path) for r in records if "exclude" in r.values)
    ]
    problems += [*withheld, *check_patients(rows), *check_ids_of_joints(rows)]
    problems = in_sheet_order(problems)
    by_finding: dict[str, dict[str, NDArray[np.float64]]] = {}
    grades = {}
    for model, target in predicted:
        name = f"{model}{OF}{target}"
        if target == grade:
            grades[model] = [grade_key(r.values.get(FURTHER + name, "")) for r in complete]
        else:
            column = [record.values.get(SCORE + name) for record in complete]
            by_finding.setdefault(target, {})[model] = np.array(column, np.float64)
    unlabelled = len(left_out) - len(excluded)
    return Scores(rows, scores, problems, excluded, unlabelled, by_finding, grades)


def _fitted_once(records: Sequence[Record], models: Sequence[str]) -> list[str]:
    """Those that scored one inner fold of the val rows, as a study writes beside the others.

    A few empty cells are a slip, and are not taken for this.
    """
    val = [record.values for record in records if record.values.get("split") == "val"]
    scored = {name: sum(name in values for values in val) for name in models}
    if len(val) not in scored.values():
        return []
    return [name for name, count in scored.items() if 0 < count <= 0.75 * len(val)]


def _predicted_targets(table: Table) -> dict[tuple[str, str], int]:
    """The index of each column `MODEL: TARGET` whose two parts are columns too."""
    parts = (header.partition(OF)[::2] for header in table.header)
    return {
        (model, target): index
        for index, (model, target) in enumerate(parts)
        if model and target and {model, target} <= set(table.header)
    }


def _holds_grades(table: Table, name: str) -> bool:
    index = table.header.index(name)
    cells = {fold(row[index]) for row in table.rows if not is_empty(row[index], GRADE)}
    return header_key(name) == GRADE or not cells <= LABELS.keys()


def _holds_ids(table: Table, index: int) -> bool:
    """Whole numbers that are long or that their header calls ids. A report must not list them."""
    header = table.header[index]
    cells = [row[index].strip() for row in table.rows if not is_empty(row[index], SCORE)]
    whole = [match[1] for cell in cells if (match := WHOLE_NUMBER.fullmatch(cell))]
    if 2 * len(whole) <= len(cells) or header_key(header) in (*ROW_INDEX, *BOOKKEEPING):
        return False
    long = min(map(len, whole)) >= ID_DIGITS
    named = max(map(len, whole)) > 1 and ID_HEADER.search(" ".join(header_words(header)))
    return bool(long or named)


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
