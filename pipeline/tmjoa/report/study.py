"""The study report: one page, with its tables and figures beside it as files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tmjoa.cohort.table import write_csv
from tmjoa.report import cells, cohort_tables, curves, diagrams, forests, prose, result_tables
from tmjoa.report.canvas import Chart, house_style, save
from tmjoa.report.context import Context, Gallery, Picture
from tmjoa.report.pages import data_uri, png_uri, render
from tmjoa.report.pseudonyms import pseudonyms
from tmjoa.stats.analysis import PART_NAMES, Analysis

ERRORS_SHOWN = 6  # of each kind
TABLES: dict[str, Callable[[Analysis, Context], cells.ReportTable | None]] = {
    "case-flow": cohort_tables.case_flow,
    "exclusions": cohort_tables.exclusions,
    "cohort": cohort_tables.cohort,
    "cohort-by-part": cohort_tables.cohort_by_part,
    "models": result_tables.models,
    "thresholds": result_tables.thresholds,
    "patient-level": result_tables.patient_level,
    "pairs": result_tables.pairs,
    "folds": result_tables.folds,
    "seeds": result_tables.seeds,
    "subgroups": result_tables.subgroups,
    "shortcuts": result_tables.shortcuts,
    "scanners": result_tables.scanners,
    "readers": result_tables.readers,
    "agreement": result_tables.agreement,
    "all-figures": result_tables.all_figures,
    "predictions": result_tables.predictions,
}
FIGURES: dict[str, Callable[[Analysis, Context], Chart | None]] = {
    "case-flow": diagrams.case_flow,
    "models": forests.models,
    "roc": curves.roc,
    "precision-recall": curves.precision_recall,
    "confusion": diagrams.confusion,
    "calibration": curves.calibration,
    "decision-curve": curves.decision_curve,
    "subgroups": forests.subgroups,
    "learning-curves": curves.learning_curves,
}


def write_report(folder: Path, analysis: Analysis, context: Context) -> None:
    """Write index.html, tables/, figures/ and the key to the pseudonyms into `folder`.

    Tables and figures of an earlier report that this one lacks are removed.
    """
    tables = _write_tables(folder / "tables", analysis, context)
    figures = _write_figures(folder / "figures", analysis, context)
    names = pseudonyms(analysis.cases)
    columns = [analysis.cases.text(column) for column in ("patient", "visit", "side")]
    key = sorted(zip([case for _, case in names], *columns, strict=True))
    write_csv(folder / "pseudonyms.csv", ["pseudonym", "patient", "visit", "side"], key)
    page = render(
        "study.html",
        title=context.title,
        synthetic=context.synthetic,
        context=context,
        analysis=analysis,
        part_name=PART_NAMES[analysis.shown],
        verdict=prose.verdict(analysis),
        cautions=prose.cautions(analysis, context),
        methods=prose.methods(analysis, context),
        tables=tables,
        figures=figures,
        errors=_errors(analysis, context),
        case_names=[case for _, case in names],
        cells=cells,
        png_uri=png_uri,
    )
    (folder / "index.html").write_bytes(page.encode("utf-8"))


def _write_tables(
    folder: Path, analysis: Analysis, context: Context
) -> dict[str, cells.ReportTable]:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {}
    for name, build in TABLES.items():
        path = folder / f"{name}.csv"
        path.unlink(missing_ok=True)
        if (table := build(analysis, context)) and table.rows:
            cells.save_csv(path, table, context.synthetic)
            tables[name] = table
    return tables


def _write_figures(folder: Path, analysis: Analysis, context: Context) -> dict[str, dict[str, str]]:
    folder.mkdir(parents=True, exist_ok=True)
    figures = {}
    with house_style():
        for name, draw in FIGURES.items():
            for suffix in ("svg", "png"):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)
            if chart := draw(analysis, context):
                uri = data_uri(
                    "image/svg+xml", save(chart.figure, folder / name, context.synthetic)
                )
                figures[name] = {"title": chart.title, "note": chart.note, "uri": uri}
    return figures


def _errors(analysis: Analysis, context: Context) -> list[Gallery]:
    """Picture the primary model's wrong calls, the most confident first."""
    if context.picture is None:
        return []
    part, side = analysis.primary_part, analysis.cases.text("side")
    galleries = []
    for title, label in (("Missed positives", True), ("False alarms", False)):
        wrong = np.flatnonzero((part.labels == label) & (part.calls[0] != label))
        worst: dict[int, float] = {}
        for row in wrong[np.argsort(-np.abs(part.scores[0, wrong] - label), kind="stable")]:
            worst.setdefault(int(part.case[row]), part.scores[0, row])
        pictures = [
            Picture(
                context.picture(case), f"{side[case] or context.unit}, probability {p:.2f}", case
            )
            for case, p in list(worst.items())[:ERRORS_SHOWN]
        ]
        note = f"{len(pictures)} of {len(worst)}" if worst else "None."
        galleries.append(Gallery(title, pictures, note))
    return galleries
