"""A model against human readers, and the readers against each other."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tmjoa.params import EvaluateSettings
from tmjoa.stats.bootstrap import Weights, patient_totals, percentile_interval, resample_patients
from tmjoa.stats.cases import Cases, codes
from tmjoa.stats.estimate import Estimate
from tmjoa.stats.parts import Part
from tmjoa.stats.performance import Performance, confusion_cells, measure
from tmjoa.stats.roc import Flags, Floats, Ints


@dataclass(frozen=True)
class ReaderComparison:
    """A reader and the model, on the cases that this reader read."""

    name: str
    counts: dict[str, int]
    reader: Performance
    model: Performance
    p: dict[str, float]  # clustered McNemar tests of "sensitivity", "specificity" and "accuracy"


@dataclass(frozen=True)
class Agreement:
    a: str
    b: str
    cases: int
    kappa: Estimate


def compare_readers(part: Part, cases: Cases, settings: EvaluateSettings) -> list[ReaderComparison]:
    """Compare the one model in `part` with each reader."""
    results = []
    for name, column in cases.readers.items():
        readings = np.asarray(column, float)
        read = part.where(~np.isnan(readings[part.case]))
        if not len(read):
            continue
        calls = np.array([readings[read.case] == 1, read.calls[0]])
        reader, model = measure(replace(read, scores=calls.astype(float), calls=calls), settings)
        right = calls == read.labels
        among = {"sensitivity": read.labels, "specificity": ~read.labels}
        among["accuracy"] = np.ones(len(read), bool)
        p = {
            rate: mcnemar(right[0, rows], right[1, rows], read.clusters[rows])
            for rate, rows in among.items()
        }
        results.append(ReaderComparison(name, read.counts, reader, model, p))
    return results


def mcnemar(first_right: Flags, second_right: Flags, clusters: Ints) -> float:
    """Return the exact two-sided p of "both are right equally often".

    Each patient's lead, in cases, is as likely to have gone to the other side. With one case per
    patient this is McNemar's exact test.
    """
    if not len(clusters):
        return math.nan
    leads = np.bincount(clusters, first_right.astype(int) - second_right).astype(int)
    chances = np.ones(1)  # of each sum of the leads that go to the first side
    for lead in np.abs(leads[leads != 0]):
        chances = (np.pad(chances, (0, lead)) + np.pad(chances, (lead, 0))) / 2
    smaller = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def agreements(cases: Cases, settings: EvaluateSettings) -> list[Agreement]:
    """Return Cohen's kappa for each pair of readers, over all the cases that both read."""
    results = []
    for a, b in combinations(cases.readers, 2):
        readings = np.array([cases.readers[a], cases.readers[b]], float)
        both = ~np.isnan(readings).any(axis=0)
        if both.any():
            first, second = readings[:, both] == 1
            totals = patient_totals(confusion_cells(first, second), codes(cases.clusters[both]))
            batches = resample_patients(totals.shape[1], settings.bootstrap, settings.seed)
            draws = np.concatenate([_kappa(totals @ weights) for weights in batches])
            kappa = percentile_interval(float(_kappa(totals.sum(axis=1))), draws)
            results.append(Agreement(a, b, int(both.sum()), kappa))
    return results


def _kappa(cells: Weights) -> Floats:
    both, second, first, neither = cells
    by_chance = (both + second) * (second + neither) + (both + first) * (first + neither)
    with np.errstate(invalid="ignore"):
        return np.asarray(2 * (both * neither - first * second) / by_chance)
