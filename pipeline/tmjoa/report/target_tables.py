"""The tables about the grade, the findings, the clinical columns and the cases left out."""

import numpy as np

from tmjoa.params import CLINICAL, COMBINED
from tmjoa.report.cells import Cell, P, ReportTable
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis

KAPPA, ERROR = "Quadratic kappa", "Mean absolute error"


def findings(analysis: Analysis, context: Context) -> ReportTable:
    model = analysis.target_model or ""
    return ReportTable(
        f"Each finding by {analysis.title(model)}, {PART_NAMES[analysis.shown]} set",
        ["Finding", f"{context.unit.title()}s", "With it", "AUC", "Sensitivity", "Specificity"],
        [
            [name, found.counts["cases"], found.counts["positives"], *found.models[model].values()]
            for name, found in analysis.targets.findings[analysis.shown].items()
            if model in found.models
        ],
        f"With 95% confidence intervals. Only {context.unit}s with a recorded value count.",
    )


def findings_by_model(analysis: Analysis, context: Context) -> ReportTable:
    found = analysis.targets.findings[analysis.shown]
    return ReportTable(
        f"Each model's AUC for each finding, {PART_NAMES[analysis.shown]} set",
        ["Model", *found],
        [
            [
                analysis.title(name),
                *(each.models.get(name, {}).get("auc") for each in found.values()),
            ]
            for name in analysis.names
            if any(name in each.models for each in found.values())
        ],
        highlight=analysis.title(analysis.primary),
    )


def grades(analysis: Analysis, context: Context) -> ReportTable:
    found = analysis.targets.grades[analysis.shown]
    return ReportTable(
        f"The grade, {PART_NAMES[analysis.shown]} set",
        ["Model", f"{context.unit.title()}s", KAPPA, ERROR],
        [
            [analysis.title(name), found[name].cases, found[name].kappa, found[name].error]
            for name in analysis.names
            if name in found
        ],
        "Against the sheet's grades, with 95% confidence intervals. The error is in grades.",
        highlight=analysis.title(analysis.primary),
    )


def grade_confusion(analysis: Analysis, context: Context) -> ReportTable | None:
    if not (found := analysis.targets.grades[analysis.shown].get(analysis.target_model or "")):
        return None
    scale = analysis.cases.scale
    return ReportTable(
        f"The sheet's grades against those of {analysis.title(analysis.target_model or '')}",
        ["In the sheet", *(f"Model: {grade}" for grade in scale)],
        [[grade, *counts] for grade, counts in zip(scale, found.confusion.tolist(), strict=True)],
    )


def grade_agreement(analysis: Analysis, context: Context) -> ReportTable:
    pairs = {
        (*pair, "whole cohort"): each for pair, each in analysis.targets.between_readers.items()
    }
    if (model := analysis.target_model or "") in analysis.target_scores.grades:
        against = analysis.targets.against_readers(model, analysis.shown)
        part = f"{PART_NAMES[analysis.shown]} set"
        pairs |= {(reader, model, part): each for reader, each in against.items()}
    return ReportTable(
        "Agreement on the grade",
        ["Reader", "Against", "In the", f"{context.unit.title()}s", KAPPA],
        [
            [analysis.title(a), analysis.title(b), part, each.cases, each.kappa]
            for (a, b, part), each in pairs.items()
        ],
        "With 95% confidence intervals.",
        text_columns=3,
    )


def image_adds(analysis: Analysis, context: Context) -> ReportTable | None:
    if not (added := analysis.image_adds):
        return None
    aucs = [analysis.performance[analysis.shown][name]["auc"] for name in (CLINICAL, COMBINED)]
    return ReportTable(
        f"What the images add to the clinical columns, {PART_NAMES[analysis.shown]} set",
        ["Measure", "Clinical columns alone", "With the images", "Difference", "p"],
        [["AUC", *aucs, added.difference, P(added.p)]],
        "A paired DeLong test, with 95% confidence intervals.",
    )


def aside(analysis: Analysis, context: Context) -> ReportTable | None:
    if not (scores := context.aside_scores):
        return None
    threshold = analysis.outcomes[analysis.primary].thresholds.mean()
    called = sum(bool(score >= threshold) for score in scores)
    row: list[Cell] = [analysis.title(analysis.primary), len(scores), called]
    return ReportTable(
        f"The {context.unit}s that are left out by their label",
        [
            "Model",
            "Scored",
            "Called positive",
            "Median probability",
            "First quartile",
            "Third quartile",
        ],
        [[*row, *np.percentile(scores, [50, 25, 75]).tolist()]],
        "They neither trained nor tested a model. The other figures do not hold for such cases, "
        "which are often the hardest.",
    )
