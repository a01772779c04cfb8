"""Ranks, the ROC curve and the area under it. Imports NumPy only: the training loop uses it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]
Texts = NDArray[np.str_]


def share_below(reference: Floats, values: Floats) -> Floats:
    """Return the share of `reference` below each of `values`, a tie counting as half."""
    ordered = np.sort(reference)
    twice = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray(twice / (2 * len(ordered)))


def has_both_classes(labels: Flags) -> bool:
    return bool(labels.any() and not labels.all())


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return the chance that a positive case outscores a negative one, a tie counting as half.

    NaN if `labels` holds one class only, or if a score is NaN.
    """
    positive, values = np.asarray(labels, bool), np.asarray(scores, float)
    if not has_both_classes(positive) or np.isnan(values).any():
        return float("nan")
    # Rounding to half pairs makes equal AUCs equal to the last bit, so noise never breaks a tie.
    half_pairs = 2 * int(positive.sum()) * int((~positive).sum())
    share = float(share_below(values[~positive], values[positive]).mean())
    return round(share * half_pairs) / half_pairs


@dataclass(frozen=True)
class Curve:
    """The cases that score at least each distinct score, from the highest score down."""

    scores: Floats
    tp: Ints
    fp: Ints

    @property
    def sensitivity(self) -> Floats:
        return np.asarray(self.tp / self.tp[-1])

    @property
    def false_positive_rate(self) -> Floats:
        return np.asarray(self.fp / self.fp[-1])

    @property
    def precision(self) -> Floats:
        return np.asarray(self.tp / (self.tp + self.fp))


def curve(labels: Flags, scores: Floats) -> Curve:
    distinct, step = np.unique(-scores, return_inverse=True)
    tp, fp = (np.bincount(step[rows], minlength=len(distinct)) for rows in (labels, ~labels))
    return Curve(-distinct, tp.cumsum(), fp.cumsum())


def sensitivity_at(labels: Flags, scores: Floats, false_positive_rates: Floats) -> Floats:
    """Read the ROC curve at the given rates; where it rises vertically, at the top."""
    points = curve(labels, scores)
    x, y = np.r_[0, points.false_positive_rate, 2], np.r_[0, points.sensitivity, 1]
    left = np.searchsorted(x, false_positive_rates, "right") - 1
    slope = (y[left + 1] - y[left]) / (x[left + 1] - x[left])
    return np.asarray(y[left] + slope * (false_positive_rates - x[left]))
