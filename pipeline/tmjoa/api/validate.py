"""Testing a finished model on an outside cohort."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tmjoa.api.models import bundle_folder, sheet_settings
from tmjoa.api.predict import requests_for
from tmjoa.cohort.rows import Problem, group_rows
from tmjoa.errors import UserError
from tmjoa.inference.bundle import notice, read_bundle
from tmjoa.inference.model import Model
from tmjoa.inference.predict import Refusal, score_scans
from tmjoa.params import UPTAKE_RATIO, EvaluateSettings
from tmjoa.report import methods
from tmjoa.report.context import Context
from tmjoa.report.pictures import overview
from tmjoa.report.study import write_report
from tmjoa.stages.cases import as_cases, case_flow, caveats, unit_of
from tmjoa.stages.intake import stop_on, take_in
from tmjoa.stats.analysis import analyse, model_metrics
from tmjoa.stats.decisions import Outcome
from tmjoa.store.entries import Store


def validate(
    model: Path | str,
    sheet: Path | str,
    out: Path | str = "reports/validation",
    scans: Path | str | None = None,
) -> dict[str, Any]:
    """Score every labelled row of `sheet`, write the report to `out` and return the figures.

    The preprocessing, calibration and threshold are the bundle's; nothing is fitted.
    """
    folder, sheet = bundle_folder(model), Path(sheet)
    bundle = read_bundle(folder)
    with TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        intake = take_in(sheet, sheet_settings(bundle), store, Path(scans) if scans else None)
    seen = set(bundle.trained_on)
    trained = [
        Problem(row.line, "the model was trained or validated on this scan. Exclude the row.")
        for case, row in zip(intake.cases, intake.rows, strict=True)
        if case and intake.contents[case]["path"] in seen
    ]
    stop_on(intake.problems + trained, sheet.name)
    by_scan = group_rows((r for r in intake.rows if r.included), lambda r: (r.path, r.series))
    rows = [row for group in by_scan.values() for row in group]
    if not rows:
        raise UserError(f"{sheet.name} has no labelled row.")

    outcomes = (
        each for scan in score_scans(Model(folder, bundle), requests_for(rows)) for each in scan
    )
    problems, predictions, facts, pictures = [], [], [], []
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, Refusal):
            problems.append(Problem(row.line, f"{outcome.reason} Or exclude the row."))
        else:
            predictions.append(outcome[0])
            facts.append(vars(outcome[1].origin))
            pictures.append(overview(outcome[1].box))
    stop_on(problems, sheet.name)

    scores = Outcome.fixed([each.probability for each in predictions], bundle.threshold)
    roles = [["test"] * len(rows)]
    analysis = analyse(as_cases(rows, facts), roles, {bundle.name: scores}, EvaluateSettings())
    synthetic = bundle.synthetic or any(row.synthetic for row in rows)
    flagged = sum(bool(each.flags) for each in predictions)
    doubt = (
        f"{flagged} of {len(rows)} cases were flagged, such as for being unlike the training data."
    )
    ratio = any(member.name == UPTAKE_RATIO for member in bundle.members)
    context = Context(
        title=f"External validation of {bundle.name}",
        synthetic=synthetic,
        flow=case_flow(rows, [row for row in intake.rows if not row.included], len(rows)),
        unit=unit_of(bundle.modality),
        caveats=caveats(rows, uptake_ratio=ratio) + [doubt] * bool(flagged),
        methods=[methods.preprocessing(bundle.modality, bundle.resample)],
        libraries=("torch", "SimpleITK"),
        picture=pictures.__getitem__,
    )
    write_report(Path(out), analysis, context)
    about = {"model": bundle.name, "synthetic": synthetic, "notice": notice(bundle.synthetic)}
    figures = model_metrics(analysis, bundle.name)
    notes = [str(problem) for problem in intake.problems]
    return about | {"flagged": flagged, "notes": notes, "test": figures["test"]}
