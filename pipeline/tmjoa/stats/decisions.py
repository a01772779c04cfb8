"""From raw probabilities to decisions. Every choice reads one fold's validation cases only."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.errors import UserError
from tmjoa.params import EvaluateSettings
from tmjoa.stats.roc import Flags, Floats, Texts, curve, has_both_classes

# Log-odds per standard deviation of the validation logits. A model that looks useless or reversed
# on a few validation cases gets nearly flat probabilities, but keeps its ranking.
MIN_SLOPE = 0.1
LINEAR_LOGITS = 15.0  # odds of three million to one, which no cohort can tell from certainty


def logit(probabilities: ArrayLike) -> Floats:
    limits = np.finfo(np.float64)
    clipped = np.clip(np.asarray(probabilities, float), limits.tiny, 1 - limits.epsneg)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def expit(logits: Floats) -> Floats:
    # Extreme logits are compressed: past 37 they would all round to a probability of 1, and tie.
    linear = np.clip(logits, -LINEAR_LOGITS, LINEAR_LOGITS)
    compressed = linear + np.sign(logits) * np.log1p(np.abs(logits - linear))
    return np.asarray(1 / (1 + np.exp(-compressed)))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a rising straight line on the logit. The default changes nothing."""

    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, probabilities: ArrayLike) -> Floats:
        if self == Calibration():
            return np.asarray(probabilities, float)
        return expit(self.line(probabilities))

    def line(self, probabilities: ArrayLike) -> Floats:
        return self.slope * logit(probabilities) + self.intercept


def any_of(logits: ArrayLike) -> Floats:
    """One raw probability from the logits along the last axis, led by the highest of them."""
    return expit(np.logaddexp.reduce(np.asarray(logits, float), axis=-1))


@dataclass(frozen=True)
class Outcome:
    """One model's final predictions. A case is positive if its probability >= the threshold."""

    probabilities: Floats  # [fold, case], calibrated; NaN where not predicted
    calibrations: tuple[Calibration, ...]  # [fold]; for a blend they change nothing
    thresholds: Floats  # [fold], on the calibrated scale
    by_seed: Floats  # [fold, seed, case]: each seed calibrated alone, for the spread over seeds

    @classmethod
    def fixed(cls, probabilities: ArrayLike, threshold: float) -> Outcome:
        """Wrap a finished model's probabilities [case] and threshold as one fold."""
        row = np.asarray(probabilities, float)[None]
        return cls(row, (Calibration(),), np.array([threshold], float), row[None])

    def of_first(self, cases: int) -> Outcome:
        probabilities, by_seed = self.probabilities[:, :cases], self.by_seed[..., :cases]
        return Outcome(probabilities, self.calibrations, self.thresholds, by_seed)


def fit_calibration(labels: Flags, probabilities: Floats) -> Calibration:
    """Fit Platt scaling; with one class there is nothing to fit, and nothing is changed."""
    from scipy import optimize, special  # which `predict` never needs

    if not has_both_classes(labels):
        return Calibration()
    # Platt's softened targets keep the fit finite when the classes are perfectly separated.
    positives, negatives = labels.sum(), (~labels).sum()
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    logits = logit(probabilities)
    centre, spread = logits.mean(), logits.std()
    if spread < 1e-9:
        return Calibration(1.0, float(logit(targets.mean()) - centre))
    standard = (logits - centre) / spread

    def loss(line: Floats) -> tuple[float, Floats]:
        """The cross-entropy and its gradient."""
        fitted = line[0] * standard + line[1]
        errors = special.expit(fitted) - targets
        value = (np.logaddexp(0, fitted) - targets * fitted).sum()
        return float(value), np.array([errors @ standard, errors.sum()])

    bounds = [(MIN_SLOPE, None), (None, None)]
    slope, intercept = optimize.minimize(loss, [1, 0], jac=True, bounds=bounds, tol=1e-14).x
    return Calibration(float(slope / spread), float(intercept - slope * centre / spread))


def choose_threshold(labels: Flags, scores: Floats, settings: EvaluateSettings) -> float:
    """Return the threshold that the settings' rule picks, midway between two observed scores.

    With one class no rule applies, and the threshold is 0.5.
    """
    if not has_both_classes(labels):
        return 0.5
    points = curve(labels, scores)
    positives, negatives = points.tp[-1], points.fp[-1]
    if settings.threshold == "sensitivity":
        best = int(np.argmax(points.sensitivity >= settings.sensitivity - 1e-12))
    else:
        if settings.threshold == "youden":
            merit = points.tp * negatives - points.fp * positives  # whole numbers: exact ties
        else:
            merit = points.tp / (points.tp + points.fp + positives)
        tied = np.flatnonzero(merit == merit.max())
        best = int(tied[len(tied) // 2])
    if best == len(points.scores) - 1:
        return float(points.scores[best])
    above, below = points.scores[best : best + 2]
    return float(max((above + below) / 2, np.nextafter(below, above)))


def decide(
    scores: ArrayLike, roles: ArrayLike, labels: ArrayLike, settings: EvaluateSettings
) -> Outcome:
    """Average each fold's seeds, then calibrate and set a threshold on its validation cases.

    `scores` are raw probabilities [fold, seed, case], NaN where not predicted; `roles` [fold, case]
    are "train", "val", "test" or "none".
    """
    raw, parts, truth = np.asarray(scores, float), np.asarray(roles), np.asarray(labels, bool)
    if np.isnan(raw).any(axis=1)[np.isin(parts, ("val", "test"))].any():
        raise UserError(
            "A model gave no probability for some validation or test cases. Its training has "
            "probably diverged: lower its learning rate in params.yaml."
        )
    calibrations, probabilities, by_seed = [], [], []
    for seeds, val in zip(raw, parts == "val", strict=True):
        mean = seeds.mean(axis=0)
        calibrations.append(fit_calibration(truth[val], mean[val]))
        probabilities.append(calibrations[-1].apply(mean))
        by_seed.append([fit_calibration(truth[val], seed[val]).apply(seed) for seed in seeds])
    final = np.array(probabilities)
    thresholds = fold_thresholds(final, parts, truth, settings)
    return Outcome(final, tuple(calibrations), thresholds, np.array(by_seed))


def fold_thresholds(
    probabilities: Floats, roles: Texts, labels: Flags, settings: EvaluateSettings
) -> Floats:
    folds = zip(probabilities, roles == "val", strict=True)
    return np.array([choose_threshold(labels[val], row[val], settings) for row, val in folds])
