"""The tables about how the models did."""

import numpy as np

from tmjoa.report.cells import Cell, Name, P, ReportTable, counted
from tmjoa.report.context import Context
from tmjoa.report.pseudonyms import pseudonyms
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.performance import CELLS, RATES

TITLES = {
    "auc": "AUC",
    "auc_symmetric": "AUC (symmetric interval)",
    "auc_bootstrap": "AUC (bootstrap interval)",
    "average_precision": "Average precision",
    "ppv": "PPV",
    "npv": "NPV",
    "brier": "Brier score",
} | {rate: rate.title() for rate in ("sensitivity", "specificity", "accuracy", "f1")}


def _part(analysis: Analysis) -> str:
    return f"{PART_NAMES[analysis.shown]} set"


def models(analysis: Analysis, context: Context) -> ReportTable:
    rows = []
    for name in analysis.names:
        row: list[Cell] = [Name(name, context.descriptions.get(name, ""))]
        row.append("primary" if name == analysis.primary else "exploratory")
        row += [measured[name]["auc"] for measured in analysis.performance.values()]
        if analysis.differences:
            found = analysis.differences.get(name)
            row += [found.difference, P(found.p_holm)] if found else [None, None]
        if analysis.seed_aucs:
            aucs = analysis.seed_aucs.get(name)
            row.append(float(np.std(aucs, ddof=1)) if aucs else None)
        rows.append(row)
    header = ["Model", "Role", *(f"{PART_NAMES[role].title()} AUC" for role in analysis.parts)]
    note = "Intervals are 95%, from DeLong's variance clustered by patient."
    if "val" in analysis.parts:
        note += " Ordered by validation AUC, which is optimistic: choices were made on those cases."
    if analysis.differences:
        header += ["Difference from primary", "p (Holm)"]
        note += f" Differences are on the {_part(analysis)}; their intervals are not adjusted."
    if analysis.seed_aucs:
        header.append("SD over seeds")
        note += " The spread over seeds is that of single seeds' AUCs, and is in no interval."
    return ReportTable("Models compared", header, rows, note, 2, analysis.primary)


def thresholds(analysis: Analysis, context: Context) -> ReportTable:
    measured, keys = analysis.performance[analysis.shown], [*RATES, "average_precision", "brier"]
    return ReportTable(
        f"Per {context.unit}, {_part(analysis)}",
        ["Model", *(TITLES[key] for key in keys)],
        [[name, *(found[key] for key in keys)] for name, found in measured.items()],
        f"95% intervals from {analysis.settings.bootstrap:,} resamples of whole patients. PPV, NPV "
        "and average precision hold only at this cohort's prevalence.",
        highlight=analysis.primary,
    )


def patient_level(analysis: Analysis, context: Context) -> ReportTable:
    keys = ["auc", *RATES, "average_precision"]
    return ReportTable(
        f"Per patient, {_part(analysis)}",
        ["Model", *(TITLES[key] for key in keys)],
        [[name, *(found[key] for key in keys)] for name, found in analysis.patient_level.items()],
        f"{counted(analysis.visits.counts['cases'], 'visit')}. A patient is positive at a visit if "
        f"any {context.unit} is, and is scored by the highest probability.",
        highlight=analysis.primary,
    )


def all_figures(analysis: Analysis, context: Context) -> ReportTable:
    measured = {(role, context.unit): found for role, found in analysis.performance.items()}
    measured[analysis.shown, "patient"] = analysis.patient_level
    rows: list[list[Cell]] = [
        [name, PART_NAMES[role], level, *(one[key] for key in TITLES), *one.confusion.values()]
        for (role, level), found in measured.items()
        for name, one in found.items()
    ]
    header = ["Model", "Part", "Level", *TITLES.values(), *map(str.upper, CELLS)]
    return ReportTable("Every figure of every model", header, rows)


def pairs(analysis: Analysis, context: Context) -> ReportTable:
    return ReportTable(
        f"All pairs of models, {_part(analysis)}",
        ["Model A", "Model B", "AUC of A minus B", "z", "p", "p (Holm)", "Pearson", "Spearman"],
        [
            [c.a, c.b, c.difference, c.z, P(c.p), P(c.p_holm), c.pearson, c.spearman]
            for c in analysis.pairs
        ],
        "Paired, clustered DeLong tests, corrected over all pairs, and the correlation between the "
        "two models' probabilities.",
        text_columns=2,
        grouped=True,
    )


def folds(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = []
    for name, outcome in analysis.outcomes.items():
        aucs = analysis.fold_aucs.get(name) or [
            analysis.performance[analysis.shown][name]["auc"][0]
        ]
        for fold, line in enumerate(outcome.calibrations):
            threshold = float(outcome.thresholds[fold])
            rows.append([name, fold + 1, aucs[fold], threshold, line.slope, line.intercept])
    header = ["Model", "Fold", "AUC", "Threshold", "Calibration slope", "Calibration intercept"]
    return ReportTable(
        f"Each fold's choices, and its AUC on the {_part(analysis)}",
        header,
        rows if "val" in analysis.parts else [],
        "Ensembles average calibrated probabilities, and are not calibrated again.",
        grouped=True,
    )


def seeds(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = [
        [name, seed, auc]
        for name, aucs in analysis.seed_aucs.items()
        for seed, auc in enumerate(aucs, start=1)
    ]
    return ReportTable(
        f"Each seed alone, {_part(analysis)}", ["Model", "Seed", "AUC"], rows, grouped=True
    )


def subgroups(analysis: Analysis, context: Context) -> ReportTable:
    keys = ["auc", "sensitivity", "specificity"]
    rows: list[list[Cell]] = [
        [
            *(factor.name, group.level, group.counts["cases"], group.counts["positives"]),
            *(group.performance[key] for key in keys),
            P(group.p_versus_rest),
            *([None, None] if index else [P(factor.p), P(factor.p_holm)]),
        ]
        for factor in analysis.subgroups
        for index, group in enumerate(factor.subgroups)
    ]
    header = [
        "Factor",
        "Level",
        f"{context.unit.title()}s",
        "Positive",
        *map(TITLES.__getitem__, keys),
    ]
    return ReportTable(
        f"{analysis.primary} in subgroups, {_part(analysis)}",
        [*header, "p, against the rest", "p, factor", "p (Holm)"],
        rows,
        "Read the last column: a permutation test of equal AUCs across the factor's levels, "
        "corrected over all factors. Against the rest is an unpaired DeLong test, not corrected.",
        text_columns=2,
        grouped=True,
    )


def shortcuts(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = [[name, auc] for name, auc in analysis.shortcuts.items()]
    return ReportTable(
        f"The label guessed without images, {_part(analysis)}", ["From", "AUC"], rows
    )


def scanners(analysis: Analysis, context: Context) -> ReportTable:
    found, title = analysis.scanner_aucs, f"AUC within each scanner, {_part(analysis)}"
    note = "A model that has only learnt to recognise the scanner falls to 0.5 here."
    rows: list[list[Cell]] = [[scanner, *aucs] for scanner, aucs in found.items()]
    # The longer list runs down the page.
    if not found or len(found) > len(analysis.names):
        return ReportTable(title, ["Scanner", *analysis.names], rows, note)
    rows = [list(row) for row in zip(analysis.names, *found.values(), strict=True)]
    return ReportTable(title, ["Model", *found], rows, note, highlight=analysis.primary)


def readers(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = [
        [c.name, TITLES[rate], c.counts["cases"], c.reader[rate], c.model[rate], P(p)]
        for c in analysis.readers
        for rate, p in c.p.items()
    ]
    return ReportTable(
        f"{analysis.primary} against the readers, {_part(analysis)}",
        ["Reader", "Measure", f"{context.unit.title()}s read", "The reader", "The model", "p"],
        rows,
        "Exact McNemar tests, clustered by patient and not corrected. If the labels came from "
        "these readers, the comparison favours them.",
        text_columns=2,
        grouped=True,
    )


def agreement(analysis: Analysis, context: Context) -> ReportTable:
    return ReportTable(
        "Agreement between readers, whole cohort",
        ["Reader A", "Reader B", f"{context.unit.title()}s read by both", "Cohen's kappa"],
        [[found.a, found.b, found.cases, found.kappa] for found in analysis.agreements],
        text_columns=2,
    )


def predictions(analysis: Analysis, context: Context) -> ReportTable:
    """One row per prediction, with headers that `tmjoa evaluate` reads."""
    names, side = pseudonyms(analysis.cases), analysis.cases.text("side")
    rows: list[list[Cell]] = []
    # With folds, the validation rows would list each patient under two splits.
    for role in analysis.parts if len(analysis.roles) == 1 else [analysis.shown]:
        part = analysis.parts[role]
        columns = (part.case, part.fold + 1, part.labels.astype(int), part.scores.T)
        for case, fold, label, scores in zip(*(column.tolist() for column in columns), strict=True):
            # As text, since rounding would tie cases that the models tell apart.
            rows.append([*names[case], side[case], role, fold, label, *map(repr, scores)])
    header = ["patient", "case", "side", "split", "fold", "label", *analysis.names]
    return ReportTable("Calibrated probabilities of every case", header, rows)
