"""DeLong's intervals and tests for AUCs, in Obuchowski's (1997) form for clustered cases."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtr

from tmjoa.stats.estimate import Estimate, Z, with_exact_bound
from tmjoa.stats.roc import Flags, Floats, Ints, auc, has_both_classes, share_below

# Below this a variance or a difference is rounding error.
NEGLIGIBLE = 1e-15


@dataclass(frozen=True)
class Areas:
    """Several models' AUCs on the same cases. NaN where there are too few patients of a class."""

    aucs: Floats  # [model]
    covariance: Floats  # [model, model]
    patients: int
    rarer_patients: int  # those with a positive case or those with a negative one, if fewer

    def estimate(self, model: int = 0, symmetric: bool = False) -> Estimate:
        """Return an AUC with its interval, formed on the logit scale unless `symmetric`.

        The symmetric one is pROC's. It misses too often when patients are few or the AUC is high.
        """
        area = float(self.aucs[model])
        margins = np.array([-Z, Z]) * math.sqrt(max(self.covariance[model, model], 0))
        if symmetric or area in (0, 1):
            low, high = np.clip(area + margins, 0, 1).tolist()
        else:
            low, high = expit(logit(area) + margins / (area * (1 - area))).tolist()
        return with_exact_bound(Estimate(area, low, high), self.rarer_patients)

    def paired_test(self, a: int, b: int) -> tuple[Estimate, float, float]:
        """Return the AUC of model `a` minus that of model `b`, z, and the two-sided p."""
        difference = float(self.aucs[a] - self.aucs[b])
        variance = self.covariance[a, a] + self.covariance[b, b] - 2 * self.covariance[a, b]
        if variance < NEGLIGIBLE and abs(difference) < NEGLIGIBLE:
            return Estimate(0.0), 0.0, 1.0
        error = math.sqrt(variance) if variance >= NEGLIGIBLE else math.nan
        z = difference / error
        low, high = np.clip([difference - Z * error, difference + Z * error], -1, 1).tolist()
        return Estimate(difference, low, high), z, math.erfc(abs(z) / math.sqrt(2))


def delong(labels: Flags, scores: Floats, clusters: Ints) -> Areas:
    """Return the AUCs of `scores` [model, case], with cases grouped by patient in `clusters`.

    With one case per patient the covariance is exactly DeLong's (1988).
    """
    distinct, patient = np.unique(clusters, return_inverse=True)
    patients, models = len(distinct), len(scores)
    ill, well = (len(np.unique(patient[rows])) for rows in (labels, ~labels))
    aucs, covariance = np.full(models, np.nan), np.full((models, models), np.nan)
    if not has_both_classes(labels):
        return Areas(aucs, covariance, patients, 0)
    # Each patient's pull on the AUC, through their positive cases and through their negative ones.
    by_positives, by_negatives = np.empty((2, models, patients))
    for model, row in enumerate(scores):
        above = share_below(row[~labels], row[labels])
        below = 1 - share_below(row[labels], row[~labels])
        aucs[model] = area = auc(labels, row)
        by_positives[model] = np.bincount(patient[labels], above - area, patients) / len(above)
        by_negatives[model] = np.bincount(patient[~labels], below - area, patients) / len(below)
    if min(ill, well) > 1:
        mixed = by_positives @ by_negatives.T
        covariance = (
            ill / (ill - 1) * by_positives @ by_positives.T
            + well / (well - 1) * by_negatives @ by_negatives.T
            + patients / (patients - 1) * (mixed + mixed.T)
        )
    return Areas(aucs, covariance, patients, min(ill, well))


def unpaired_test(a: Areas, b: Areas) -> tuple[float, float]:
    """Compare the first AUC of two separate samples: return Welch's t and the two-sided p."""
    first, second = a.covariance[0, 0], b.covariance[0, 0]
    if not first + second >= NEGLIGIBLE:
        return math.nan, math.nan
    t = (a.aucs[0] - b.aucs[0]) / math.sqrt(first + second)
    freedom = (first + second) ** 2 / (first**2 / (a.patients - 1) + second**2 / (b.patients - 1))
    return float(t), float(2 * stdtr(freedom, -abs(t)))


def holm(p_values: list[float]) -> list[float]:
    """Return Holm's adjusted p-values. A NaN stays NaN and does not count as a test."""
    raw = np.array(p_values, float)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    stepped = raw[order] * np.arange(len(order), 0, -1)
    raw[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(p) for p in raw]
