"""How far probabilities can be taken at face value: the calibration slope and intercept.

These judge finished probabilities on cases that were held out (Cox 1958; Van Calster et al. 2016).
They are not the coefficients of the Platt scaling that made those probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, stdtrit

from tmjoa.stats.estimate import TAIL, Estimate
from tmjoa.stats.roc import Flags, Floats, Ints, has_both_classes

# A probability that was saved as exactly 0 or 1 has no logit, and is taken to be this far inside.
EDGE = 1e-6
# A matrix this ill-conditioned has lost all but about four of its sixteen digits.
SINGULAR = 1e12


@dataclass(frozen=True)
class Regression:
    """A logistic regression whose covariance respects patients; it is NaN if they are too few."""

    coefficients: Floats
    covariance: Floats
    patients: int

    def predict(self, design: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's log-odds, and the two ends of its interval."""
        value = design @ self.coefficients
        error = np.sqrt(np.einsum("ij,jk,ik->i", design, self.covariance, design))
        margin = np.where(error > 0, error, np.nan) * stdtrit(self.patients - 1, 1 - TAIL)
        return value, value - margin, value + margin

    def estimate(self, index: int) -> Estimate:
        picked = np.eye(len(self.coefficients))[[index]]
        return Estimate(*(float(each[0]) for each in self.predict(picked)))


@dataclass(frozen=True)
class CalibrationFit:
    slope: Estimate  # ideally 1; below it, the probabilities are too extreme
    intercept: Estimate  # with the slope held at 1. Ideally 0; above it, they are too low.
    line: Regression | None = None  # of the label on 1 and the logit, where the slope has a value

    def curve(self, probabilities: Floats) -> list[Floats]:
        """Return the share of positives that the line expects at each, and its pointwise band."""
        assert self.line
        return [expit(each) for each in self.line.predict(_with_constant(_logits(probabilities)))]


def are_probabilities(scores: Floats) -> bool:
    """Scores on another scale, and bare calls of 0 or 1, have no calibration to judge."""
    return bool(scores.min() >= 0 and scores.max() <= 1 and not np.isin(scores, (0, 1)).all())


def assess_calibration(labels: Flags, scores: Floats, clusters: Ints) -> CalibrationFit:
    """Regress the labels on the logit of `scores`, with cases grouped by patient in `clusters`."""
    if not (has_both_classes(labels) and are_probabilities(scores)):
        return CalibrationFit(Estimate(), Estimate())
    logits = _logits(scores)
    design = _with_constant(logits)
    intercept = _regress(design[:, :1], labels, logits, clusters).estimate(0)
    ill, well = logits[labels], logits[~labels]
    # Where one cut separates the classes, the likelihood rises for ever with the slope.
    if ill.min() >= well.max() or ill.max() <= well.min():
        return CalibrationFit(Estimate(), intercept)
    line = _regress(design, labels, np.zeros(len(labels)), clusters)
    return CalibrationFit(line.estimate(1), intercept, line)


def _logits(probabilities: Floats) -> Floats:
    inside = np.select([probabilities == 0, probabilities == 1], [EDGE, 1 - EDGE], probabilities)
    return np.asarray(logit(inside))


def _with_constant(logits: Floats) -> Floats:
    return np.column_stack([np.ones(len(logits)), logits])


def _regress(design: Floats, labels: Flags, offset: Floats, clusters: Ints) -> Regression:
    """Fit by maximum likelihood, with the covariance of Mancl and DeRouen (2001).

    That sums how far the coefficients would move without each patient. The plain sandwich
    estimator is too small when patients are few.
    """

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = design @ coefficients + offset
        return (np.logaddexp(0, odds) - labels * odds).sum(), design.T @ (expit(odds) - labels)

    def information(coefficients: Floats) -> Floats:
        """[case, coefficient, coefficient]"""
        fitted = expit(design @ coefficients + offset)
        return np.asarray(np.einsum("i,ij,ik->ijk", fitted * (1 - fitted), design, design))

    size = design.shape[1]
    coefficients = minimize(
        loss,
        np.zeros(size),
        jac=True,
        hess=lambda point: information(point).sum(axis=0),
        method="trust-exact",
        options={"gtol": 1e-9},
    ).x
    distinct, patient = np.unique(clusters, return_inverse=True)
    pulls, held = np.zeros((len(distinct), size)), np.zeros((len(distinct), size, size))
    np.add.at(pulls, patient, design * (labels - expit(design @ coefficients + offset))[:, None])
    np.add.at(held, patient, information(coefficients))
    without = held.sum(axis=0) - held
    rarer = min(len(np.unique(patient[rows])) for rows in (labels, ~labels))
    if rarer < 2 or np.linalg.cond(without).max() > SINGULAR:
        return Regression(coefficients, np.full((size, size), np.nan), len(distinct))
    moves = np.linalg.solve(without, pulls[..., None])[..., 0]
    return Regression(coefficients, moves.T @ moves, len(distinct))
