"""The tables about who was studied."""

import math
from collections import Counter
from dataclasses import replace

from tmjoa.report.cells import Cell, P, ReportTable
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.demographics import CohortTable, Measurement


def losses(analysis: Analysis, context: Context) -> dict[str, int]:
    """Return how many of the sheet's cases were not analysed, by reason."""
    flow = context.flow
    reasons = {
        "Excluded": len(flow.excluded),
        "Without a label": flow.unlabelled,
        "Left out by their label": flow.aside,
        "Left out by the split": flow.left_out,
    }
    reasons["Not accounted for"] = flow.rows - sum(reasons.values()) - analysis.cohort.cases[0]
    return {reason: count for reason, count in reasons.items() if count}


def _part_title(name: str, context: Context) -> str:
    return (
        "Development" if context.cross_validated and name.title() == "Validation" else name.title()
    )


def stages(analysis: Analysis, context: Context) -> dict[str, tuple[int, int, int]]:
    """Return the cases, positive cases and patients analysed, and then those of each part."""
    groups = {"Analysed": (analysis.roles != "none").any(axis=0)}
    if len(analysis.roles) == 1:
        groups |= {
            _part_title(name, context): analysis.roles[0] == role
            for role, name in PART_NAMES.items()
        }
    else:
        groups[f"Tested in {len(analysis.roles)} folds"] = (analysis.roles == "test").any(axis=0)
    labels, patients = analysis.cases.labels, analysis.cases.clusters
    return {
        name: (int(rows.sum()), int(labels[rows].sum()), len(set(patients[rows])))
        for name, rows in groups.items()
        if rows.any()
    }


def case_flow(analysis: Analysis, context: Context) -> ReportTable:
    lost = {"In the sheet": context.flow.rows} | losses(analysis, context)
    rows: list[list[Cell]] = [[name, count, None, None] for name, count in lost.items()]
    rows += [[name, *counts] for name, counts in stages(analysis, context).items()]
    return ReportTable(
        "Case flow", ["Stage", f"{context.unit.title()}s", "Positive", "Patients"], rows
    )


def exclusions(analysis: Analysis, context: Context) -> ReportTable:
    counts = Counter((scanner or "not recorded", label) for label, scanner in context.flow.excluded)
    scanners = sorted({scanner for scanner, _ in counts})
    return ReportTable(
        f"Excluded {context.unit}s",
        ["Scanner", "Positive", "Negative", "Without a label"],
        [[scanner, *(counts[scanner, label] for label in (1, 0, None))] for scanner in scanners],
        "Exclusions that fall mostly on one class or one scanner can bias the results.",
    )


def cohort(analysis: Analysis, context: Context) -> ReportTable:
    return _describe("Patients by diagnosis", analysis.cohort, context.unit)


def cohort_by_part(analysis: Analysis, context: Context) -> ReportTable | None:
    found = analysis.cohort_by_part
    if not found:
        return None
    found = replace(found, groups=[_part_title(name, context) for name in found.groups])
    return _describe("Patients by part of the split", found, context.unit)


def _describe(title: str, found: CohortTable, unit: str) -> ReportTable:
    negative_cases = [n - ill for n, ill in zip(found.cases, found.positive_cases, strict=True)]
    rows: list[list[Cell]] = [
        ["Patients", "", *found.patients, None, None],
        [f"{unit.title()}s", "all", *found.cases, None, None],
        [f"{unit.title()}s", "positive", *found.positive_cases, None, None],
        [f"{unit.title()}s", "negative", *negative_cases, None, None],
    ]
    measurements = list(found.measurements)
    if found.age_quartiles:
        measurements.insert(0, Measurement("Age, years", found.age_quartiles, found.age_p, False))
    for each in measurements:
        medians = [
            "" if math.isnan(median) else f"{median:.3g} ({low:.3g} to {high:.3g})"
            for low, median, high in each.quartiles
        ]
        test = "Mann-Whitney" if len(found.groups) == 2 else "Kruskal-Wallis"
        name = each.name + f", per {unit}" * each.per_case
        rows.append([name, "median (IQR)", *medians, *_tested(test, each.p)])
    for item in found.characteristics:
        totals = found.cases if item.per_case else found.patients
        name = item.name + f", per {unit}" * item.per_case
        for index, (level, counts) in enumerate(item.counts.items()):
            shares = [f"{n:,} ({n / of:.0%})" for n, of in zip(counts, totals, strict=True)]
            rows.append([name, level, *shares, *_tested(item.test, math.nan if index else item.p)])
    note = (
        "Each patient counts once, as at their youngest visit, and is positive if any of their "
        f"{unit}s is. Tests leave out missing values."
    )
    if any(m.per_case for m in measurements) or any(c.per_case for c in found.characteristics):
        note += f" Rows per {unit} count all the {unit}s of those patients, and are not tested."
    groups = [f"{group} patients" for group in ("All", *found.groups)]
    header = ["Characteristic", "Level", *groups, "p", "Test"]
    return ReportTable(title, header, rows, note, text_columns=2, grouped=True)


def _tested(test: str, p: float) -> list[Cell]:
    return [None, None] if math.isnan(p) else [P(p), test]
