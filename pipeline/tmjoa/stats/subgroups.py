"""One model's performance within age bands, sexes, sites, scanners and the named columns."""

import math
from dataclasses import dataclass

import numpy as np

from tmjoa.params import EvaluateSettings
from tmjoa.stats import groupings
from tmjoa.stats.bootstrap import batch_sizes, weighted_areas
from tmjoa.stats.cases import Cases, codes, levels
from tmjoa.stats.delong import delong, holm, unpaired_test
from tmjoa.stats.parts import Part
from tmjoa.stats.performance import Performance, measure
from tmjoa.stats.roc import Floats, Ints, Texts, has_both_classes


@dataclass(frozen=True)
class Subgroup:
    level: str
    counts: dict[str, int]
    performance: Performance
    p_versus_rest: float  # unpaired DeLong test against the factor's other levels, not adjusted


@dataclass(frozen=True)
class Factor:
    name: str
    subgroups: list[Subgroup]
    p: float  # permutation test of "the AUC is the same at every level"
    p_holm: float  # over all factors


def subgroups(part: Part, cases: Cases, settings: EvaluateSettings) -> list[Factor]:
    """Break down a part that holds one model. A case without a value is left out of that factor."""
    bands, band_names = cases.age_bands(settings.age_bands)
    sex = cases.grouping("sex")
    columns = {"Age": bands, "Sex": sex}
    columns |= {f"Sex, age {band}": np.where(bands == band, sex, "") for band in band_names}
    columns |= {"Site": cases.grouping("site"), "Scanner": cases.grouping("scanner")}
    orders = {"Age": band_names}
    named = groupings.targets(cases) | groupings.further(cases)
    for name in settings.subgroups:
        if grouping := named.get(name, named.get("grade")):  # only the grade has another name here
            columns[name], orders[name] = grouping.values, grouping.levels
    found, p_values = {}, []
    for name, column in columns.items():
        known = part.where(column[part.case] != "")
        values = column[known.case]
        present = sorted(levels(values), key=orders[name].index if name in orders else str)
        # A single level would only repeat the overall figures, or those of its age band.
        if len(present) > 1:
            found[name] = [_subgroup(known, values, level, settings) for level in present]
            p_values.append(permutation_test(known, values, settings))
    return list(map(Factor, found, found.values(), p_values, holm(p_values), strict=True))


def _subgroup(part: Part, values: Texts, level: str, settings: EvaluateSettings) -> Subgroup:
    inside, outside = part.where(values == level), part.where(values != level)
    areas = (delong(side.labels, side.scores, side.clusters) for side in (inside, outside))
    return Subgroup(level, inside.counts, measure(inside, settings)[0], unpaired_test(*areas)[1])


def permutation_test(part: Part, values: Texts, settings: EvaluateSettings) -> float:
    """Test whether the first model's AUC differs between the levels that hold both classes.

    The statistic is the weighted variance of the levels' AUCs. A patient's cases at one level move
    together, and swap only with patients who hold the same classes, so every level stays estimable.
    """
    estimable = [
        level for level in levels(values) if has_both_classes(part.labels[values == level])
    ]
    if len(estimable) < 2:
        return math.nan
    rows = np.isin(values, estimable)
    labels, scores, level = part.labels[rows], part.scores[0, rows], codes(values[rows])
    unit = codes(part.clusters[rows], level)
    observed = level[np.unique(unit, return_index=True)[1]]
    stratum = codes(np.bincount(unit, labels) > 0, np.bincount(unit, ~labels) > 0)
    positives, negatives = np.bincount(level, labels), np.bincount(level, ~labels)
    precision = positives * negatives / (positives + negatives)

    def statistic(assigned: Ints) -> Floats:
        aucs = np.empty((len(estimable), assigned.shape[1]))
        for index in range(len(estimable)):
            members = assigned == index
            aucs[index] = weighted_areas(labels, scores, unit, members.astype(np.float32))[0]
        deviations = aucs - np.average(aucs, axis=0, weights=precision)
        return np.asarray(np.sqrt(np.average(deviations**2, axis=0, weights=precision)))

    random = np.random.default_rng(settings.seed)
    bar = statistic(observed[:, None])[0] - 1e-6  # a tie, up to rounding, counts as extreme
    extreme = 0
    for size in batch_sizes(settings.permutations, len(observed)):
        assigned = np.repeat(observed[:, None], size, axis=1)
        for kind in np.unique(stratum):
            assigned[stratum == kind] = random.permuted(assigned[stratum == kind], axis=0)
        extreme += int((statistic(assigned) >= bar).sum())
    return (extreme + 1) / (settings.permutations + 1)
