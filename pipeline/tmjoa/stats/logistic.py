"""A class-weighted logistic regression whose strength is chosen by cross-validation."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from tmjoa.stats.roc import Ints

# The L2 penalty per feature, strongest first.
STRENGTHS = np.logspace(1, -2.5, 8)
INNER_FOLDS = 5


@dataclass(frozen=True)
class Line:
    weights: NDArray[np.float32]  # on the features as given
    intercept: float
    strength: float


def fit_logistic(features: NDArray[Any], labels: Ints, patients: Ints, seed: int) -> Line:
    """Fit to (cases, features), at the strength with the lowest loss on held-out patients."""
    mean, spread = features.mean(0, dtype=float), features.std(0, dtype=float)
    spread += 1e-3 * spread.mean() + 1e-12
    standard = (features - mean) / spread / np.sqrt(features.shape[1])
    # The solution lies in the span of the cases, which are usually far fewer than the features.
    variances, vectors = np.linalg.eigh(standard @ standard.T)
    kept = variances > 1e-8 * variances[-1]
    if not kept.any():
        return Line(np.zeros(features.shape[1], np.float32), 0.0, float(STRENGTHS[0]))
    lengths = np.sqrt(variances[kept])
    coordinates = vectors[:, kept] * lengths

    losses = np.zeros(len(STRENGTHS))
    class_weights = 1 / np.bincount(labels)[labels]
    for train, held_out in patient_folds(labels, patients, seed):
        model = _model()
        for index, strength in enumerate(STRENGTHS):
            logits = _fit(model, strength, coordinates[train], labels[train]).decision_function(
                coordinates[held_out]
            )
            margins = np.where(labels[held_out], logits, -logits)
            losses[index] += class_weights[held_out] @ np.logaddexp(0, -margins)
    best = float(STRENGTHS[losses.argmin()])
    model = _fit(_model(), best, coordinates, labels)
    weights = standard.T @ (vectors[:, kept] @ (model.coef_[0] / lengths))
    weights /= spread * np.sqrt(features.shape[1])
    return Line(weights.astype(np.float32), float(model.intercept_[0] - weights @ mean), best)


def patient_folds(labels: Ints, patients: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    count = min(INNER_FOLDS, *(len(set(patients[labels == label])) for label in (0, 1)))
    if count < 2:
        return []
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    splits = folds.split(labels, labels, patients)
    return [(train, held) for train, held in splits if len(held) and len(set(labels[train])) == 2]


def _model() -> Any:
    return LogisticRegression(class_weight="balanced", warm_start=True, max_iter=300)


def _fit(model: Any, strength: float, coordinates: NDArray[Any], labels: Ints) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.set_params(alpha=strength).fit(coordinates, labels)
