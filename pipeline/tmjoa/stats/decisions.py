"""From raw probabilities to decisions. Every choice reads one fold's validation cases only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.errors import UserError
from tmjoa.params import EvaluateSettings
from tmjoa.stats.roc import Flags, Floats, Texts, curve, has_both_classes

# Log-odds per standard deviation of the validation logits. A model that looks useless or reversed
# on a few validation cases gets nearly flat probabilities, but keeps its ranking.
MIN_SLOPE = 0.1
LINEAR_LOGITS = 15.0
SELECTION_DRAWS = 400
SELECTION_STEPS = 4
SELECTION_SHAPE = 0.25  # of the cases' gamma weights: twice the bootstrap's spread, to hedge more
MIN_WEIGHT = 0.05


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
        return expit(self.slope * logit(probabilities) + self.intercept)


@dataclass(frozen=True)
class Outcome:
    """One model's final predictions. A case is positive if its probability >= the threshold."""

    probabilities: Floats  # [fold, case], calibrated; NaN where not predicted
    calibrations: tuple[Calibration, ...]  # [fold]; for a blend they change nothing
    thresholds: Floats  # [fold], on the calibrated scale
    by_seed: Floats  # [fold, seed, case]: each seed calibrated alone, for the spread over seeds

    @classmethod
    def fixed(cls, probabilities: ArrayLike, threshold: float) -> "Outcome":
        """Wrap a finished model's probabilities [case] and threshold as one fold."""
        row = np.asarray(probabilities, float)[None]
        return cls(row, (Calibration(),), np.array([threshold], float), row[None])


def fit_calibration(labels: Flags, probabilities: Floats) -> Calibration:
    """Fit Platt scaling; with one class there is nothing to fit, and nothing is changed."""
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
    design = np.column_stack([np.ones_like(standard), standard])
    intercept, slope = _logistic_fit(design, targets, np.zeros_like(standard))
    if slope < MIN_SLOPE:
        slope = MIN_SLOPE
        (intercept,) = _logistic_fit(design[:, :1], targets, slope * standard)
    return Calibration(float(slope / spread), float(intercept - slope * centre / spread))


def _logistic_fit(design: Floats, targets: Floats, offset: Floats) -> Floats:
    """Minimise the cross-entropy by Newton's method, halving a step that overshoots."""

    def loss(coefficients: Floats) -> float:
        logits = design @ coefficients + offset
        return float((np.logaddexp(0, logits) - targets * logits).sum())

    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        fitted = expit(design @ coefficients + offset)
        hessian = (design.T * (fitted * (1 - fitted))) @ design
        step = np.linalg.solve(hessian, design.T @ (targets - fitted))
        before = loss(coefficients)
        while np.abs(step).max() > 1e-8 and loss(coefficients + step) > before:
            step /= 2
        coefficients = coefficients + step
        if np.abs(step).max() <= 1e-8:
            break
    return coefficients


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
    thresholds = _thresholds(final, parts, truth, settings)
    return Outcome(final, tuple(calibrations), thresholds, np.array(by_seed))


def _thresholds(
    probabilities: Floats, roles: Texts, labels: Flags, settings: EvaluateSettings
) -> Floats:
    folds = zip(probabilities, roles == "val", strict=True)
    return np.array([choose_threshold(labels[val], row[val], settings) for row, val in folds])


def blend(
    outcomes: Sequence[Outcome],
    weights: ArrayLike | None,
    roles: ArrayLike,
    labels: ArrayLike,
    settings: EvaluateSettings,
) -> Outcome:
    """Return the mean of the members' calibrated probabilities, with a threshold of its own.

    `weights` are [fold, member], or None for equal ones. The blend has as many seeds as the member
    with the fewest, not counting members with one seed, which take part in each.
    """
    parts = np.asarray(roles)
    shares = np.ones((len(parts), len(outcomes))) if weights is None else np.array(weights, float)
    shares /= shares.sum(axis=1, keepdims=True)
    seeds = min({outcome.by_seed.shape[1] for outcome in outcomes} - {1}, default=1)
    probabilities = np.zeros(parts.shape)
    by_seed = np.zeros((len(parts), seeds, parts.shape[1]))
    for share, outcome in zip(shares.T, outcomes, strict=True):
        probabilities += share[:, None] * outcome.probabilities
        by_seed += share[:, None, None] * outcome.by_seed[:, :seeds]
    thresholds = _thresholds(probabilities, parts, np.asarray(labels, bool), settings)
    return Outcome(probabilities, (Calibration(),) * len(parts), thresholds, by_seed)


def select_weights(outcomes: Sequence[Outcome], roles: ArrayLike, labels: ArrayLike) -> Floats:
    """Return blend weights [fold, member], each row from that fold's validation cases alone.

    Members are picked greedily, with replacement, to lower the Brier score. One such search would
    overfit a small validation set, so the picks are averaged over many reweightings of it.
    """
    truth = np.asarray(labels, float)
    weights = []
    for fold, val in enumerate(np.asarray(roles) == "val"):
        errors = np.array([outcome.probabilities[fold, val] - truth[val] for outcome in outcomes])
        shares = _bagged_picks(errors) if val.any() else np.ones(len(outcomes))
        # A member with a sliver of weight would cost `predict` a whole forward pass for nothing.
        shares[shares < min(MIN_WEIGHT, shares.max())] = 0
        weights.append(shares / shares.sum())
    return np.array(weights)


def _bagged_picks(errors: Floats) -> Floats:
    """Return each member's share of the picks, given its errors [member, case]."""
    emphasis = np.random.default_rng(0).gamma(
        SELECTION_SHAPE, size=(SELECTION_DRAWS, errors.shape[1])
    )
    own_loss = emphasis @ (errors**2).T
    summed = np.zeros_like(emphasis)
    picks = np.zeros(len(errors))
    for _ in range(SELECTION_STEPS):
        best = (2 * (emphasis * summed) @ errors.T + own_loss).argmin(axis=1)
        summed += errors[best]
        picks += np.bincount(best, minlength=len(errors))
    return np.asarray(picks / picks.sum())
