"""How well each model does on one part, with intervals that resample patients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.params import EvaluateSettings
from tmjoa.stats.bootstrap import (
    Weights,
    patient_totals,
    percentile_interval,
    resample_patients,
    weighted_areas,
)
from tmjoa.stats.delong import delong
from tmjoa.stats.estimate import Estimate, with_exact_bound
from tmjoa.stats.parts import Part
from tmjoa.stats.roc import Flags

CELLS = ("tp", "fp", "fn", "tn")
# Each rate's numerator and denominator, as multiples of the four cells.
RATES = {
    "sensitivity": ((1, 0, 0, 0), (1, 0, 1, 0)),
    "specificity": ((0, 0, 0, 1), (0, 1, 0, 1)),
    "ppv": ((1, 0, 0, 0), (1, 1, 0, 0)),
    "npv": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "accuracy": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "f1": ((2, 0, 0, 0), (2, 1, 1, 0)),
}
NUMERATORS, DENOMINATORS = np.array(list(RATES.values()), np.float32).transpose(1, 0, 2)
RESAMPLED = ("auc_bootstrap", "average_precision", *RATES, "brier")


@dataclass(frozen=True)
class Performance:
    """One model on one part."""

    estimates: dict[str, Estimate]  # "auc" and "auc_symmetric", by DeLong, and each of RESAMPLED
    confusion: dict[str, int]  # by CELLS

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates[name]


def confusion_cells(truth: Flags, calls: Flags) -> Flags:
    """Return which of CELLS each case falls in, [cell, case]."""
    return np.array([truth & calls, ~truth & calls, truth & ~calls, ~truth & ~calls])


def measure(part: Part, settings: EvaluateSettings) -> list[Performance]:
    """Return each model's figures. All models share the same draws."""
    patients = part.counts["patients"]
    totals = [
        patient_totals(
            np.vstack(
                [confusion_cells(part.labels, calls), (scores.clip(0, 1) - part.labels) ** 2]
            ),
            part.clusters,
        )
        for scores, calls in zip(part.scores, part.calls, strict=True)
    ]

    def figures(weights: Weights) -> NDArray[Any]:
        """Return RESAMPLED as [model, figure, draw]."""
        rows = []
        for scores, total in zip(part.scores, totals, strict=True):
            areas = weighted_areas(part.labels, scores, part.clusters, weights)
            sums = total.astype(weights.dtype) @ weights
            cells, squared_error = sums[:4], sums[4]
            with np.errstate(invalid="ignore"):
                rates = (NUMERATORS @ cells) / (DENOMINATORS @ cells)
            rows.append(np.vstack([areas, rates, squared_error / cells.sum(axis=0)]))
        return np.array(rows)

    observed = figures(np.ones((patients, 1)))[..., 0]
    batches = resample_patients(patients, settings.bootstrap, settings.seed)
    draws = np.concatenate([figures(weights) for weights in batches], axis=2)
    areas = delong(part.labels, part.scores, part.clusters)
    results = []
    for model, total in enumerate(totals):
        intervals = map(percentile_interval, observed[model], draws[model])
        estimates = {"auc": areas.estimate(model), **dict(zip(RESAMPLED, intervals, strict=True))}
        estimates["auc_symmetric"] = areas.estimate(model, symmetric=True)
        behind = np.count_nonzero(DENOMINATORS @ total[:4], axis=1).tolist()
        for name, count in zip(RATES, behind, strict=True):
            estimates[name] = with_exact_bound(estimates[name], count)
        for name in ("auc_bootstrap", "average_precision"):
            estimates[name] = with_exact_bound(estimates[name], areas.rarer_patients)
        confusion = dict(zip(CELLS, map(int, total[:4].sum(axis=1)), strict=True))
        results.append(Performance(estimates, confusion))
    return results
