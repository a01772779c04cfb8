"""The tables about how the models did."""

from collections.abc import Sequence

import numpy as np

from tmjoa.report.cells import NOT_ESTIMABLE, Cell, Name, P, ReportTable
from tmjoa.report.context import Context
from tmjoa.report.pseudonyms import pseudonyms, visit_numbers
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.performance import CELLS, RATES, Performance
from tmjoa.words import counted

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


def _primary(analysis: Analysis) -> str:
    return analysis.title(analysis.primary)


def models(analysis: Analysis, context: Context) -> ReportTable:
    rows = []
    for name in analysis.names:
        row: list[Cell] = [Name(analysis.title(name), context.descriptions.get(name, ""))]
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
    note = "With 95% confidence intervals."
    if "val" in analysis.parts:
        note += " Ordered by validation AUC, which is optimistic: choices were made on those cases."
    for name, count in analysis.partly_validated.items():
        cases = counted(count, context.unit)
        note += f" That of {analysis.title(name)} is from {cases} alone, and is not ranked."
    if analysis.differences:
        header += ["Difference from primary", "p (Holm)"]
        note += f" Differences are on the {_part(analysis)}; their intervals are not adjusted."
    if analysis.seed_aucs:
        header.append("SD over seeds")
    spread = "The spread over seeds is that of single seeds' AUCs, and is in no interval."
    return ReportTable(
        "Models compared",
        header,
        rows,
        note,
        2,
        _primary(analysis),
        column_notes={"SD over seeds": spread},
    )


def _performance(
    analysis: Analysis, title: str, measured: dict[str, Performance], note: str
) -> ReportTable:
    keys = ["auc", *RATES, "average_precision"]
    return ReportTable(
        f"{title}, {_part(analysis)}",
        ["Model", *(TITLES[key] for key in keys)],
        [[analysis.title(name), *(found[key] for key in keys)] for name, found in measured.items()],
        f"{note} With 95% confidence intervals. Predictive values hold only at this prevalence.",
        highlight=_primary(analysis),
    )


def thresholds(analysis: Analysis, context: Context) -> ReportTable:
    counts = analysis.part.counts
    note = f"{counted(counts['cases'], context.unit)}, {counts['positives']:,} positive."
    measured = analysis.performance[analysis.shown]
    return _performance(analysis, f"Performance per {context.unit}", measured, note)


def patient_level(analysis: Analysis, context: Context) -> ReportTable:
    counts = analysis.visits.counts
    note = (
        f"{counted(counts['cases'], 'visit')}, {counts['positives']:,} positive. A patient is "
        f"positive at a visit if any {context.unit} is, and takes the highest score."
    )
    return _performance(analysis, "Performance per patient", analysis.patient_level, note)


def calibration(analysis: Analysis, context: Context) -> ReportTable:
    measured = analysis.performance[analysis.shown]
    note = (
        "With 95% confidence intervals. A slope below 1 means probabilities that are too extreme. "
        "The intercept is fitted with the slope held at 1; above 0, probabilities are too low. "
        "Perfectly separated classes give no slope."
    )
    if analysis.shown == "val":
        note += " Models are calibrated on these same cases, so the figures flatter them."
    return ReportTable(
        f"Calibration, {_part(analysis)}",
        ["Model", "Calibration slope", "Calibration intercept", TITLES["brier"]],
        [
            [analysis.title(name), fit.slope, fit.intercept, measured[name]["brier"]]
            for name, fit in analysis.calibration.items()
            if analysis.gives_probabilities(name)
        ],
        note,
        highlight=_primary(analysis),
    )


def test_size(analysis: Analysis, context: Context) -> ReportTable:
    return ReportTable(
        f"Test patients needed for a 95% interval {analysis.settings.interval_width:g} wide",
        ["Measure", "Assumed value", "Patients needed"],
        [
            [TITLES[key], need.expected, need.patients or NOT_ESTIMABLE]
            for key, need in analysis.test_size.items()
        ],
        f"For {_primary(analysis)}, in patients like the validation set's, which also gives the "
        "assumed values. Those are optimistic, and a weaker model needs more patients; a perfect "
        "one gives nothing to plan from.",
    )


def all_figures(analysis: Analysis, context: Context) -> ReportTable:
    measured = {(role, context.unit): found for role, found in analysis.performance.items()}
    measured[analysis.shown, "patient"] = analysis.patient_level
    rows: list[list[Cell]] = [
        [
            *(name, PART_NAMES[role], level),
            *(
                one[key] if key != "brier" or analysis.gives_probabilities(name) else None
                for key in TITLES
            ),
            *one.confusion.values(),
        ]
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
            [
                *map(analysis.title, (c.a, c.b)),
                c.difference,
                c.z,
                P(c.p),
                P(c.p_holm),
                c.pearson,
                c.spearman,
            ]
            for c in analysis.pairs
        ],
        "Paired, clustered DeLong tests, corrected over all pairs, and the correlation between the "
        "two models' scores.",
        text_columns=2,
        grouped=True,
    )


def folds(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = []
    for name, outcome in analysis.outcomes.items():
        aucs = analysis.fold_aucs.get(name) or [
            analysis.performance[analysis.shown][name]["auc"][0]
        ]
        for fold, threshold in enumerate(outcome.thresholds.tolist()):
            rows.append([analysis.title(name), fold + 1, aucs[fold], threshold])
    return ReportTable(
        f"Each fold's threshold, and its AUC on the {_part(analysis)}",
        ["Model", "Fold", "AUC", "Threshold"],
        rows,
        grouped=True,
    )


def seeds(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = [
        [analysis.title(name), seed, auc]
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
        f"{_primary(analysis)} in subgroups, {_part(analysis)}",
        [*header, "p, against the rest", "p, factor", "p (Holm)"],
        rows,
        "The last column is a permutation test of equal AUCs across the factor's levels, "
        "corrected over all factors.",
        column_notes={
            "p, against the rest": "Against the rest is an unpaired DeLong test, not corrected."
        },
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
    names = list(map(analysis.title, analysis.names))
    # The longer list runs down the page.
    if not found or len(found) > len(analysis.names):
        return ReportTable(title, ["Scanner", *names], rows, note)
    rows = [list(row) for row in zip(names, *found.values(), strict=True)]
    return ReportTable(title, ["Model", *found], rows, note, highlight=_primary(analysis))


def readers(analysis: Analysis, context: Context) -> ReportTable:
    rows: list[list[Cell]] = [
        [
            analysis.title(c.name),
            TITLES[rate],
            c.counts["cases"],
            c.reader[rate],
            c.model[rate],
            P(p),
        ]
        for c in analysis.readers
        for rate, p in c.p.items()
    ]
    return ReportTable(
        f"{_primary(analysis)} against the readers, {_part(analysis)}",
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
        [
            [*map(analysis.title, (found.a, found.b)), found.cases, found.kappa]
            for found in analysis.agreements
        ],
        text_columns=2,
    )


def predictions(analysis: Analysis, context: Context) -> ReportTable:
    """One row per prediction, with headers that `tmjoa evaluate` reads."""
    names, side = pseudonyms(analysis.cases), analysis.cases.text("side")
    rows: list[list[Cell]] = []
    further: dict[str, Sequence[Cell]] = {}
    if any(visits := visit_numbers(analysis.cases)):
        further["visit"] = visits
    if context.synthetic:
        further["synthetic"] = ["yes"] * len(names)
    # With folds, the validation rows would list each patient under two splits.
    for role in analysis.parts if len(analysis.roles) == 1 else [analysis.shown]:
        part = analysis.parts[role]
        columns = (part.case, part.fold + 1, part.labels.astype(int), part.scores.T)
        for case, fold, label, scores in zip(*(column.tolist() for column in columns), strict=True):
            # As text, since rounding would tie cases that the models tell apart.
            cells: list[Cell] = ["" if np.isnan(score) else repr(score) for score in scores]
            cells += [column[case] for column in further.values()]
            rows.append([*names[case], side[case], role, fold, label, *cells])
    header = ["patient", "case", "side", "split", "fold", "label", *analysis.names, *further]
    return ReportTable("The scores of every case", header, rows)
