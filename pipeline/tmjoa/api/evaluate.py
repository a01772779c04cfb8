"""Statistics for anyone's predictions."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tmjoa.cohort.scores import Scores, read_scores
from tmjoa.errors import UserError
from tmjoa.experiments.cases import as_cases
from tmjoa.params import EvaluateSettings
from tmjoa.stats.analysis import Analysis
from tmjoa.stats.estimate import Figures
from tmjoa.stats.table import analyse_scores, as_json, table_notes
from tmjoa.study.cohort import stop_on

MARK = "A table of scores.\n"


def evaluate(table: Path | str, out: Path | str | None = None, **settings: Any) -> Figures:
    """The statistics of a study, for anyone's scores.

    Args:
        table: A sheet with `patient`, `label`, and a column of scores for each model. A column
            `MODEL: TARGET` holds a model's predictions of the grade or finding in `TARGET`.
        out: A folder for the report, with its Word file, tables and figures.
        **settings: Those of the section `evaluate` in params.yaml.

    Example:
        >>> tmjoa.evaluate("scores.csv", threshold="f1")["models"]["mine"]["auc"]
    """
    table = Path(table)
    try:
        chosen = EvaluateSettings(**settings)
    except ValidationError as error:
        mistakes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise UserError(f"The settings need correcting. {'; '.join(mistakes)}.") from None
    scores = read_scores(table, subgroups=chosen.subgroups)
    stop_on(scores.problems, table.name)
    called = (grade for calls in scores.grades.values() for grade in calls)
    cases = as_cases(scores.rows, subgroups=chosen.subgroups, called=called)
    split = [row.split for row in scores.rows]
    analysis = analyse_scores(cases, scores.models, chosen, split, scores.findings, scores.grades)
    if out:
        _write_report(Path(out), table, scores, analysis)
    result = as_json(analysis)
    result["notes"] = [*map(str, scores.problems), *result["notes"]]
    return result


def _write_report(out: Path, table: Path, scores: Scores, analysis: Analysis) -> None:
    from tmjoa.report.caveats import caveats
    from tmjoa.report.context import CaseFlow, Context
    from tmjoa.report.folder import mark_folder, require_free
    from tmjoa.report.study import report_files, write_report

    if any(map(table.samefile, report_files(out))):
        raise UserError(f"A report in {out} would replace {table} itself. Give another --out.")
    require_free(out, MARK)
    rows, excluded, unlabelled = scores.rows, scores.excluded, scores.unlabelled
    unused = len(rows) - analysis.cohort.cases[0]
    context = Context(
        title="Evaluation of scores",
        synthetic=any(row.synthetic for row in rows),
        flow=CaseFlow(len(rows) + len(excluded) + unlabelled, excluded, unlabelled, unused),
        unit="joint" if all(row.side for row in rows) else "case",
        positive_means="A case was positive if the table's column label marked it so.",
        caveats=[*caveats(rows, uptake_ratio=False), *table_notes(analysis)],
        libraries=(),
    )
    mark_folder(out, MARK)
    write_report(out, analysis, context)
