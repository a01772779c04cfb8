"""data/predictions.csv: under the user's own ids, so it stays on this machine."""

import math
from collections.abc import Iterable

from tmjoa.cohort.rows import Row
from tmjoa.cohort.scores import OF
from tmjoa.cohort.table import write_csv
from tmjoa.experiments.results import Results
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study

COLUMNS = ("patient", "side", "visit", "path", "label")
Cells = dict[str, str | float | None]


def write_predictions(study: Study, results: Results) -> None:
    """`tmjoa evaluate` can read it. The cases that are set aside have no label and no split."""
    analysis = results.analysis
    # With several folds every case also validates somewhere; its one test is what counts.
    roles = list(analysis.parts) if len(analysis.roles) == 1 else [analysis.shown]
    lines = [
        _known(results.rows[index], role)
        | {name: _cell(each.probabilities[fold, index]) for name, each in analysis.outcomes.items()}
        | _targets(results, fold, index)
        for role, fold, index in listed_cases(results.folds, roles)
    ]
    aside = {name: results.of_aside(name).tolist() for name in analysis.names}
    lines += [
        _known(case.row, None) | {name: scores[place] for name, scores in aside.items()}
        for place, case in enumerate(results.cohort.aside)
    ]
    header, path = list(lines[0]), study.predictions
    write_csv(path, header, [[line.get(name) for name in header] for line in lines])


def listed_cases(folds: Folds, roles: Iterable[str]) -> list[tuple[str, int, int]]:
    """The role, the fold and the case of each line, before those that are set aside."""
    numbers = range(len(folds.roles))
    return [(role, f, index) for role in roles for f in numbers for index in folds.having(f, role)]


def _cell(probability: float) -> float | None:
    """A model that was fitted once has none for the cases that trained it."""
    return None if math.isnan(probability) else float(probability)


def _known(row: Row, role: str | None) -> Cells:
    return {name: getattr(row, name) for name in COLUMNS} | {"split": role}


def _targets(results: Results, fold: int, index: int) -> Cells:
    """Each target as the sheet gave it, and then as each model did."""
    row, scores = results.rows[index], results.analysis.target_scores
    cells: Cells = {}
    if scores.grades:
        cells["grade"] = row.grade
        cells |= {
            f"{name}{OF}grade": str(calls[fold, index]) for name, calls in scores.grades.items()
        }
    for finding, outcomes in scores.findings.items():
        cells[finding] = row.findings[finding]
        for name, outcome in outcomes.items():
            cells[f"{name}{OF}{finding}"] = float(outcome.probabilities[fold, index])
    return cells
