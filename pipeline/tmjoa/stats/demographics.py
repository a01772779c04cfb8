"""The cohort table: who the patients are, by diagnosis and by part of the split."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, gammaln

from tmjoa.params import EvaluateSettings
from tmjoa.stats import groupings
from tmjoa.stats.cases import Cases, codes, levels
from tmjoa.stats.groupings import Grouping
from tmjoa.stats.roc import Flags, Floats, Ints, Texts, share_below


@dataclass(frozen=True)
class Characteristic:
    name: str
    counts: dict[str, list[int]]  # per level: all patients, then each group
    test: str
    p: float
    per_case: bool = (
        False  # it differs within a patient, so cases are counted and nothing is tested
    )


@dataclass(frozen=True)
class Measurement:
    name: str
    quartiles: list[list[float]]  # of all patients, then of each group
    p: float
    per_case: bool


@dataclass(frozen=True)
class CohortTable:
    """One row of data per patient. Every list holds all patients first, then each group."""

    groups: list[str]
    patients: list[int]
    cases: list[int]
    positive_cases: list[int]
    age_quartiles: list[list[float]]  # empty without ages
    age_p: float  # Kruskal-Wallis, which for two groups is Mann-Whitney
    characteristics: list[Characteristic]
    measurements: list[Measurement]


def cohort_table(
    cases: Cases,
    groups: Mapping[str, Flags],
    settings: EvaluateSettings,
    further: Mapping[str, Texts] | None = None,
) -> CohortTable:
    """Describe the patients of each group of cases; no patient may be in two groups.

    A patient counts once, with the values of the visit at which they were youngest.
    """
    groups = {name: rows for name, rows in groups.items() if rows.any()}
    member = np.array(list(groups.values()))
    age, patient = cases.number("age"), cases.clusters
    youngest_first = np.argsort(age, kind="stable")
    youngest_first = youngest_first[member[:, youngest_first].any(axis=0)]
    first = youngest_first[np.unique(patient[youngest_first], return_index=True)[1]]
    group, age = member[:, first].argmax(axis=0), age[first]

    bands, band_names = cases.age_bands(settings.age_bands)
    columns = {"Age band": bands} | {
        c.title(): cases.grouping(c) for c in ("sex", "site", "scanner")
    }
    shown = {
        name: Grouping(column, band_names if name == "Age band" else levels(column))
        for name, column in (columns | dict(further or {})).items()
    }
    named = groupings.targets(cases) | groupings.further(cases)
    used = np.flatnonzero(member.any(axis=0))
    characteristics, measurements = [], []
    for name, grouping in (shown | named).items():
        column = grouping.values if grouping.numbers is None else grouping.numbers.astype(str)
        per_case = name in named and int(codes(patient[used], column[used]).max()) >= len(first)
        rows = used if per_case else first
        values, own = grouping.values[rows], member[:, rows].argmax(axis=0)
        known = values != ""
        if known.any() and grouping.numbers is not None:
            numbers = grouping.numbers[rows]
            p = math.nan if per_case else kruskal_wallis(numbers[known], own[known])
            measurements.append(
                Measurement(name, _quartiles(numbers, own, len(groups)), p, per_case)
            )
        elif known.any():
            counts = {
                level or "not recorded": _with_total(own[values == level], len(groups))
                for level in [*grouping.levels, ""]
                if level in values
            }
            test = ("", math.nan) if per_case else association(values[known], own[known], settings)
            characteristics.append(Characteristic(name, counts, *test, per_case))

    aged = ~np.isnan(age)
    return CohortTable(
        list(groups),
        _with_total(group, len(groups)),
        [int(member.sum()), *member.sum(axis=1).tolist()],
        [int(member[:, cases.labels].sum()), *member[:, cases.labels].sum(axis=1).tolist()],
        _quartiles(age, group, len(groups)) if aged.any() else [],
        kruskal_wallis(age[aged], group[aged]),
        characteristics,
        measurements,
    )


def _quartiles(numbers: Floats, group: Ints, groups: int) -> list[list[float]]:
    known = ~np.isnan(numbers)
    parts = [numbers[known], *(numbers[known & (group == index)] for index in range(groups))]
    return [np.percentile(part if len(part) else [np.nan], [25, 50, 75]).tolist() for part in parts]


def _with_total(group: Ints, groups: int) -> list[int]:
    return [len(group), *np.bincount(group, minlength=groups).tolist()]


def kruskal_wallis(values: Floats, group: Ints) -> float:
    """Return the p of "all groups rank alike", corrected for ties."""
    group = codes(group)
    if not group.any() or np.ptp(values) == 0:
        return math.nan
    ranks = share_below(values, values) - 0.5
    between = (np.bincount(group, ranks) ** 2 / np.bincount(group)).sum()
    return float(chdtrc(group.max(), (len(values) - 1) * between / (ranks**2).sum()))


def association(values: Texts, group: Ints, settings: EvaluateSettings) -> tuple[str, float]:
    """Return the name and p of the fitting test: Fisher's if any expected count is under 5."""
    row, column = codes(values), codes(group)
    if not (row.any() and column.any()):
        return "", math.nan
    shape = (row.max() + 1, column.max() + 1)

    def cross(columns: Ints) -> Ints:
        return np.bincount(row * shape[1] + columns, minlength=math.prod(shape)).reshape(shape)

    table = cross(column)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(row)
    if expected.min() >= 5:
        chi_square = ((table - expected) ** 2 / expected).sum()
        return "chi-square", float(chdtrc((shape[0] - 1) * (shape[1] - 1), chi_square))

    # With the margins fixed, a table's chance is proportional to 1 / (product of cell factorials).
    bar = gammaln(table + 1).sum() - 1e-7
    if table.shape == (2, 2):
        shifts = np.arange(-table.diagonal().min(), min(table[0, 1], table[1, 0]) + 1)
        rarity = gammaln(table.ravel() + np.outer(shifts, [1, -1, -1, 1]) + 1).sum(axis=1)
        chances = np.exp(rarity.min() - rarity)
        return "Fisher", float(chances[rarity >= bar].sum() / chances.sum())
    random = np.random.default_rng(settings.seed)
    tables = np.array([cross(random.permutation(column)) for _ in range(settings.permutations)])
    extreme = int((gammaln(tables + 1).sum(axis=(1, 2)) >= bar).sum())
    return "Fisher (Monte Carlo)", (extreme + 1) / (settings.permutations + 1)
