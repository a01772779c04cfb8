"""Statistics for anyone's predictions."""

from pathlib import Path
from typing import Any

from tmjoa.cohort.scores import read_scores
from tmjoa.experiments.cases import as_cases
from tmjoa.params import EvaluateSettings
from tmjoa.stats.table import evaluate_scores
from tmjoa.study.cohort import stop_on


def evaluate(table: Path | str, **settings: Any) -> dict[str, Any]:
    """The statistics of a study, for anyone's scores.

    Args:
        table: A sheet with `patient`, `label`, and a column of scores for each model.
        **settings: Those of the section `evaluate` in params.yaml.

    Example:
        >>> tmjoa.evaluate("scores.csv", threshold="f1")["models"]["mine"]["auc"]
    """
    scores = read_scores(Path(table))
    stop_on(scores.problems, Path(table).name)
    split = [row.split for row in scores.rows]
    result = evaluate_scores(
        as_cases(scores.rows), scores.models, EvaluateSettings(**settings), split
    )
    result["notes"] = [*map(str, scores.problems), *result["notes"]]
    return result
