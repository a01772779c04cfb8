"""Testing a finished model on an outside cohort."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tmjoa.api.models import bundle_folder, require_clinical, sheet_settings
from tmjoa.api.predict import requests_for
from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.named import Use
from tmjoa.cohort.reviews import CONSENSUS
from tmjoa.cohort.rows import Problem, Row, group_rows, listing
from tmjoa.cohort.splits import outer_deal
from tmjoa.errors import UserError
from tmjoa.experiments.cases import as_cases
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.prepared import Origin
from tmjoa.inference.bundle import Bundle, notice, read_bundle
from tmjoa.inference.predict import Prediction, Refusal, score_scans
from tmjoa.params import UPTAKE_RATIO, EvaluateSettings
from tmjoa.report import methods
from tmjoa.report.caveats import case_flow, caveats
from tmjoa.report.context import Context
from tmjoa.report.folder import free_validation_folder, mark_folder, require_free
from tmjoa.report.methods import label_meaning
from tmjoa.report.pictures import overview
from tmjoa.report.study import write_report
from tmjoa.stats.analysis import analyse
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.estimate import Figures
from tmjoa.stats.targets import TargetScores
from tmjoa.stats.tracked import model_metrics
from tmjoa.store.entries import Store
from tmjoa.study.cohort import check_sheet, stop_on
from tmjoa.study.layout import Study
from tmjoa.study.reviewed import has_reviews
from tmjoa.study.run_identity import cohort_hash
from tmjoa.study.same_scans import same_scan_problems
from tmjoa.study.settings import load_params
from tmjoa.study.split_file import read_split_file

TRAINED = "the model was trained or validated on this scan. Exclude the row."
SEALED = "this scan is in the study's test set, which is sealed. Exclude the row."


def validate(
    model: Path | str,
    sheet: Path | str,
    out: Path | str | None = None,
    scans: Path | str | None = None,
    *,
    show_pictures: bool = False,
    subgroups: Sequence[str] = (),
    **settings: object,
) -> Figures:
    """Test a finished model on an outside cohort. Writes a report, and returns its figures.

    The preprocessing, calibration and threshold are the bundle's; nothing is fitted.

    Args:
        model: A bundle's folder or, inside a study, a model's name.
        sheet: The outside cohort's label sheet.
        out: The folder for the report, which must not hold that of another model or cohort. By
            default reports/validation or, if that does, reports/validation-2 and so on.
        scans: The folder to search for scans, if the sheet has no paths.
        show_pictures: Picture the errors even if the images may hold printed text.
        subgroups: Further columns of the sheet to give the results within.
        **settings: How to read the sheet, by the keys of `cohort` in params.yaml.

    Example:
        >>> tmjoa.validate("auto", "other-clinic.csv")["test"]["auc"]
    """
    folder, sheet = bundle_folder(model), Path(sheet)
    bundle = read_bundle(folder)
    cohort, guesses = sheet_settings(bundle, sheet, settings)
    with TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        checked = check_sheet(
            sheet,
            cohort,
            store,
            Path(scans) if scans else None,
            Use(subgroups, [*bundle.clinical_columns, *subgroups], own=has_reviews(sheet)),
        )
    if checked.cohort.reviewed:
        cohort = cohort.model_copy(update={"labels_from": cohort.labels_from or CONSENSUS})
    seen = set(bundle.trained_on)
    trained = [Problem(c.row.line, TRAINED) for c in checked.cohort.cases if c.scan_hash in seen]
    stop_on(checked.problems + trained, sheet.name)
    mark = f"{bundle.identity_line} Cohort {cohort_hash(checked.cohort)}.\n"
    report = Path(out) if out else free_validation_folder(mark)
    require_free(report, mark)
    by_scan = group_rows((r for r in checked.rows if r.included), lambda row: row.scan)
    rows = [row for group in by_scan.values() for row in group]
    if not rows:
        raise UserError(f"{sheet.name} has no labelled row.")
    if cohort.positive and "positive" not in settings and not any(row.label for row in rows):
        raise UserError(
            f"The study counts the labels {listing(cohort.positive)} as positive, and {sheet.name} "
            "has none of them. Say which of its own labels are positive, as in --positive 1."
        )
    require_clinical(bundle, rows, sheet)
    called = bundle.grade.scale if bundle.grade else ()
    as_cases(rows, listed=cohort.grades, called=called)  # which stops on grades of another scale

    _, scored = score_scans(folder, bundle, requests_for(rows))
    outcomes = (each for scan in scored for each in scan)
    problems, predictions, origins, pictures = [], [], [], []
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, Refusal):
            problems.append(Problem(row.line, f"{outcome.reason} Or exclude the row."))
        else:
            predictions.append(outcome[0])
            origins.append(outcome[1].origin)
            pictures.append(overview(outcome[1].box))
    stop_on(problems, sheet.name)
    # Only now are the voxels known, by which a converted copy of a scan is recognised.
    pairs = zip(rows, origins, strict=True)
    copies = [Problem(row.line, TRAINED) for row, origin in pairs if origin.scan_identity in seen]
    stop_on([*copies, *same_scan_problems(rows, origins, MODALITIES[bundle.modality])], sheet.name)
    overlap = _own_test_cases(folder, bundle, rows, origins, sheet)

    scores = Outcome.fixed([each.probability for each in predictions], bundle.threshold)
    roles = [["test"] * len(rows)]
    graded = any(row.grade for row in rows)
    cases = as_cases(rows, origins, cohort.grades, subgroups, called if graded else ())
    chosen, targets = EvaluateSettings(subgroups=tuple(subgroups)), _targets(bundle, predictions)
    analysis = analyse(cases, roles, {bundle.name: scores}, chosen, targets)
    untested = [name for name in bundle.findings if name not in analysis.targets.findings["test"]]
    untested += [bundle.grade.column] if bundle.grade and not graded else []
    absent = [f"Not tested, since the sheet gives no value: {listing(untested, 21)}."] * bool(
        untested
    )
    synthetic = bundle.synthetic or any(row.synthetic for row in rows)
    flagged = sum(bool(each.flags) for each in predictions)
    doubt = (
        f"{flagged} of {len(rows)} cases were flagged, such as for being unlike the training data."
    )
    ratio = any(member.name == UPTAKE_RATIO for member in bundle.members)
    withheld = MODALITIES[bundle.modality].may_show_text and not show_pictures
    context = Context(
        title=f"External validation of {bundle.name}",
        identity=bundle.identity_line,
        synthetic=synthetic,
        flow=case_flow(rows, [row for row in checked.rows if not row.included], len(rows)),
        unit=MODALITIES[bundle.modality].unit,
        positive_means=f"{label_meaning(cohort)} In the model's own study: {bundle.positive_means}",
        caveats=caveats(rows, uptake_ratio=ratio) + [doubt] * bool(flagged) + absent + overlap,
        methods={
            methods.PATIENTS: methods.patients(rows, cohort),
            methods.SCANS: methods.scans(rows, origins, bundle.modality, bundle.resample),
        },
        libraries=("torch", "SimpleITK"),
        picture=None if withheld else pictures.__getitem__,
        how_to_show_pictures="run tmjoa validate with --show-pictures" * withheld,
    )
    mark_folder(report, mark)
    write_report(report, analysis, context)
    about = {"model": bundle.name, "synthetic": synthetic, "notice": notice(bundle.synthetic)}
    about |= {"model_identity": bundle.identity, "report": str(report / "index.html")}
    figures = model_metrics(analysis, bundle.name)
    notes = [str(problem) for problem in by_cause(guesses + checked.problems)] + absent + overlap
    return about | {"flagged": flagged, "notes": notes, "test": figures["test"]}


def _own_test_cases(
    folder: Path, bundle: Bundle, rows: Sequence[Row], origins: Sequence[Origin], sheet: Path
) -> list[str]:
    """A caution if any scans are in the test set of the model's study. If it is sealed, a stop."""
    if not (study := Study.find(folder.resolve()) or Study.find()):
        return []
    params = load_params(study.params)
    parts = read_split_file(study).deals.get(outer_deal(params.split), {})
    if parts.keys().isdisjoint(bundle.trained_on):  # the model is another study's
        return []
    pairs = zip(rows, origins, strict=True)
    own = [row for row, origin in pairs if parts.get(origin.scan_identity) == "test"]
    if own and params.evaluate.sealed:
        stop_on([Problem(row.line, SEALED) for row in own], sheet.name)
    caution = f"{len(own)} of {len(rows)} cases are not external: they are in the study's test set."
    return [caution] * bool(own)


def _targets(bundle: Bundle, predictions: Sequence[Prediction]) -> TargetScores:
    findings = {
        name: {bundle.name: Outcome.fixed([p.findings[name] for p in predictions], each.threshold)}
        for name, each in bundle.findings.items()
    }
    grades = np.array([[str(prediction.grade) for prediction in predictions]])
    return TargetScores(findings, {bundle.name: grades} if bundle.grade else {})
