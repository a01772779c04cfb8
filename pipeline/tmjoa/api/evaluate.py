"""Statistics for anyone's predictions."""

from pathlib import Path
from typing import Any

from tmjoa.cohort.scores import read_scores
from tmjoa.params import EvaluateSettings
from tmjoa.stages.cases import as_cases
from tmjoa.stages.intake import stop_on
from tmjoa.stats.table import evaluate_scores


def evaluate(table: Path | str, **settings: Any) -> dict[str, Any]:
    """Analyse each score column of `table`. `settings` are those of params.yaml's `evaluate`."""
    scores = read_scores(Path(table))
    stop_on(scores.problems, Path(table).name)
    split = [row.split for row in scores.rows]
    result = evaluate_scores(
        as_cases(scores.rows), scores.models, EvaluateSettings(**settings), split
    )
    result["notes"] = [*map(str, scores.problems), *result["notes"]]
    return result
