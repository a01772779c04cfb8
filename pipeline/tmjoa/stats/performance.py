"""How well each model does on one part, with intervals that respect patients."""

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
from tmjoa.stats.proportions import proportion
from tmjoa.stats.roc import Flags, Floats

CELLS = ("tp", "fp", "fn", "tn")
# Each rate's numerator and denominator, as multiples of the four cells.
RATES = {
    "sensitivity": ((1, 0, 0, 0), (1, 0, 1, 0)),
    "specificity": ((0, 0, 0, 1), (0, 1, 0, 1)),
    "ppv": ((1, 0, 0, 0), (1, 1, 0, 0)),
    "npv": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "accuracy": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "f1": ((1, 0, 0, 0), (1, 1, 1, 0)),  # Jaccard's index, of which F1 is a rising function
}
RESAMPLED = ("auc_bootstrap", "average_precision", "brier")


@dataclass(frozen=True)
class Performance:
    """One model on one part."""

    estimates: dict[str, Estimate]  # "auc" and "auc_symmetric", RATES and RESAMPLED
    confusion: dict[str, int]  # by CELLS

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates[name]


def confusion_cells(truth: Flags, calls: Flags) -> Flags:
    """Return which of CELLS each case falls in, [cell, case]."""
    return np.array([truth & calls, ~truth & calls, truth & ~calls, ~truth & ~calls])


def rates(part: Part, calls: Flags) -> dict[str, Estimate]:
    """Return each of RATES for one model's calls."""
    cells = confusion_cells(part.labels, calls)
    by_patient = patient_totals(cells, part.clusters)
    found = {}
    for name, (hits, trials) in RATES.items():
        distinct_cases = len(np.unique(part.case[np.dot(trials, cells) > 0]))
        found[name] = proportion(hits @ by_patient, trials @ by_patient, distinct_cases)
    found["f1"] = Estimate(*(2 * jaccard / (1 + jaccard) for jaccard in found["f1"]))
    return found


def measure(part: Part, settings: EvaluateSettings) -> list[Performance]:
    """Return each model's figures. All models share the same draws."""
    patients = part.counts["patients"]
    sizes = np.bincount(part.clusters)
    errors = patient_totals((part.scores.clip(0, 1) - part.labels) ** 2, part.clusters)

    def resampled(weights: Weights) -> NDArray[Any]:
        """Return RESAMPLED as [model, figure, draw]."""
        briers: Floats = (
            errors.astype(weights.dtype) @ weights / (sizes.astype(weights.dtype) @ weights)
        )
        return np.array(
            [
                [*weighted_areas(part.labels, scores, part.clusters, weights), brier]
                for scores, brier in zip(part.scores, briers, strict=True)
            ]
        )

    observed = resampled(np.ones((patients, 1)))[..., 0]
    batches = resample_patients(patients, settings.bootstrap, settings.seed)
    draws = np.concatenate([resampled(weights) for weights in batches], axis=2)
    areas = delong(part.labels, part.scores, part.clusters)
    results = []
    for model, calls in enumerate(part.calls):
        intervals = map(percentile_interval, observed[model], draws[model], strict=True)
        estimates = {"auc": areas.estimate(model), **rates(part, calls)}
        estimates |= dict(zip(RESAMPLED, intervals, strict=True))
        estimates["auc_symmetric"] = areas.estimate(model, symmetric=True)
        for name in ("auc_bootstrap", "average_precision"):
            estimates[name] = with_exact_bound(estimates[name], areas.rarer_patients)
        counts = confusion_cells(part.labels, calls).sum(axis=1).tolist()
        results.append(Performance(estimates, dict(zip(CELLS, counts, strict=True))))
    return results
