"""The study report: one page, with its tables, figures and a Word file beside it."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.report import (
    cells,
    cohort_tables,
    curves,
    diagrams,
    forests,
    growth,
    prose,
    result_tables,
    target_tables,
)
from tmjoa.report.analysis_methods import methods
from tmjoa.report.canvas import FORMATS, Chart, house_style, save
from tmjoa.report.checklist import checklist
from tmjoa.report.context import Context, Gallery, Picture
from tmjoa.report.manuscript import MANUSCRIPT, PaperText, write_manuscript
from tmjoa.report.pages import data_uri, png_uri, render
from tmjoa.report.plates import plate
from tmjoa.report.pseudonyms import pseudonyms
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.words import counted

ERRORS_SHOWN = 6  # of each kind
ERRORS = {"missed-positives": ("Missed positives", True), "false-alarms": ("False alarms", False)}
PAGE, KEY = "index.html", "pseudonyms.csv"
CHECKLIST = "tripod-ai"
HEAT_MAPS = "heat-maps"
TABLES: dict[str, Callable[[Analysis, Context], cells.ReportTable | None]] = {
    "case-flow": cohort_tables.case_flow,
    "exclusions": cohort_tables.exclusions,
    "cohort": cohort_tables.cohort,
    "cohort-by-part": cohort_tables.cohort_by_part,
    "models": result_tables.models,
    "thresholds": result_tables.thresholds,
    "patient-level": result_tables.patient_level,
    "calibration": result_tables.calibration,
    "left-out": target_tables.aside,
    "findings": target_tables.findings,
    "findings-by-model": target_tables.findings_by_model,
    "grades": target_tables.grades,
    "grade-confusion": target_tables.grade_confusion,
    "grade-agreement": target_tables.grade_agreement,
    "image-adds": target_tables.image_adds,
    "pairs": result_tables.pairs,
    "folds": result_tables.folds,
    "seeds": result_tables.seeds,
    "subgroups": result_tables.subgroups,
    "shortcuts": result_tables.shortcuts,
    "scanners": result_tables.scanners,
    "readers": result_tables.readers,
    "agreement": result_tables.agreement,
    "training-size": growth.table,
    "test-size": result_tables.test_size,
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
    "findings": forests.findings,
    "grade-confusion": diagrams.grade_confusion,
    "subgroups": forests.subgroups,
    "shortcuts": forests.shortcuts,
    "learning-curves": curves.learning_curves,
    "training-size": growth.figure,
}


def write_report(folder: Path, analysis: Analysis, context: Context) -> None:
    """Write index.html, manuscript.docx, tables/, figures/ and the key to the pseudonyms.

    Tables and figures of an earlier report that this one lacks are removed.
    """
    try:
        _write_files(folder, analysis, context)
    except OSError as error:
        raise UserError(
            f"Cannot write {error.filename or folder}: {error.strerror}. If Word or Excel has that "
            "file open, close it and run this again."
        ) from None


def report_files(folder: Path) -> list[Path]:
    """The files in `folder` that a report would replace or remove."""
    tables = (f"tables/{name}.csv" for name in (*TABLES, CHECKLIST))
    named = [folder / name for name in (PAGE, MANUSCRIPT, KEY, *tables)]
    return [path for path in named if path.exists()] + _figure_files(folder / "figures")


def _figure_files(folder: Path) -> list[Path]:
    names = product([*FIGURES, *ERRORS, f"{HEAT_MAPS}-[0-9]*"], FORMATS)
    return [path for name, suffix in names for path in folder.glob(f"{name}.{suffix}")]


def _write_files(folder: Path, analysis: Analysis, context: Context) -> None:
    tables = _write_tables(folder / "tables", analysis, context)
    errors = _errors(analysis, context)
    heat_maps = {f"{HEAT_MAPS}-{n}": each for n, each in enumerate(context.extra, start=1)}
    figures = _write_figures(folder / "figures", analysis, context, errors | heat_maps)
    text = PaperText(
        methods(analysis, context),
        prose.results(analysis, context),
        prose.cautions(analysis, context),
    )
    titles = {name: f"Figure: {chart.title}" for name, chart in figures.items()}
    titles = {name: f"Table: {table.title}" for name, table in tables.items()} | titles
    tables[CHECKLIST] = checklist(text.methods, titles)
    cells.save_csv(folder / "tables" / f"{CHECKLIST}.csv", tables[CHECKLIST], context.synthetic)
    write_manuscript(folder, context, text, tables, figures)
    names = pseudonyms(analysis.cases)
    columns = [analysis.cases.text(column) for column in ("patient", "visit", "side")]
    key = sorted(zip([case for _, case in names], *columns, strict=True))
    write_csv(folder / KEY, ["pseudonym", "patient", "visit", "side"], key)
    page = render(
        "study.html",
        title=context.title,
        identity=context.identity,
        synthetic=context.synthetic,
        context=context,
        analysis=analysis,
        part_name=PART_NAMES[analysis.shown],
        verdict=prose.verdict(analysis),
        opening=prose.opening(analysis, context),
        text=text,
        tables=tables,
        figures=figures,
        formats=FORMATS,
        svg_uri=lambda name: data_uri(
            "image/svg+xml", (folder / "figures" / f"{name}.svg").read_bytes()
        ),
        errors=errors,
        heat_maps=heat_maps,
        case_names=[case for _, case in names],
        cells=cells,
        counted=counted,
        png_uri=png_uri,
    )
    (folder / PAGE).write_bytes(page.encode("utf-8"))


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


def _write_figures(
    folder: Path, analysis: Analysis, context: Context, galleries: dict[str, Gallery]
) -> dict[str, Chart]:
    folder.mkdir(parents=True, exist_ok=True)
    for path in _figure_files(folder):
        path.unlink()
    with house_style():
        drawn = {name: draw(analysis, context) for name, draw in FIGURES.items()}
        drawn |= {name: plate(gallery) for name, gallery in galleries.items()}
        charts = {name: chart for name, chart in drawn.items() if chart}
        for name, chart in charts.items():
            save(chart.figure, folder / name, context.synthetic)
            chart.figure.clear()  # its pixels take tens of megabytes
    return charts


def _errors(analysis: Analysis, context: Context) -> dict[str, Gallery]:
    """Picture the primary model's wrong calls, the most confident first."""
    if context.picture is None:
        return {}
    part, side = analysis.primary_part, analysis.cases.text("side")
    galleries = {}
    for name, (title, label) in ERRORS.items():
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
        note = (
            f"The most confident errors of this kind by {analysis.title(analysis.primary)} "
            f"({len(pictures)} of {len(worst)})."
        )
        galleries[name] = Gallery(title, pictures, note if worst else "None.")
    return galleries
