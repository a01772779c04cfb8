"""Fitting the clinical model and its combination with the images, each on the cases given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from tmjoa.stats.clinical import (
    ClinicalFit,
    Combination,
    NumberTerm,
    Values,
    as_number,
    category_key,
)
from tmjoa.stats.decisions import logit
from tmjoa.stats.logistic import fit_logistic, patient_folds
from tmjoa.stats.roc import Flags, Floats, Ints, has_both_classes

FEWEST_PATIENTS = 5  # behind a mean or a category; fewer teach nothing, and are not a total
LASSO_STRENGTHS = np.logspace(1.5, -0.5, 6)
# Independent pieces of evidence add their logits, so both weights are drawn towards 1.
COMBINATION_PENALTY = 2.0


def is_numeric(cases: Sequence[Values], name: str) -> bool:
    return all(as_number(case[name]) is not None for case in cases if case[name] is not None)


def fit_clinical(cases: Sequence[Values], labels: Ints, patients: Ints) -> ClinicalFit:
    """The mean of a ridge and a lasso regression, each with its penalty from held-out patients.

    Where a few columns matter the ridge shrinks to little, and where many do the lasso does.
    """
    numbers: dict[str, NumberTerm] = {}
    shares: dict[str, dict[str, float]] = {}
    features = []
    for name in cases[0]:
        known = np.array([case[name] is not None for case in cases])
        if is_numeric(cases, name):
            column = [as_number(case[name]) for case in cases]
            filled = np.array(column, float)[known]
            if len(set(patients[known])) >= FEWEST_PATIENTS and np.ptp(filled):
                numbers[name] = NumberTerm(float(filled.mean()), float(filled.std()))
                features.append([numbers[name].effect(number) for number in column])
    for name in (name for name in cases[0] if not is_numeric(cases, name)):
        keys = np.array([category_key(case[name]) if case[name] else "" for case in cases])
        counts = Counter(key for key, _ in set(zip(keys.tolist(), patients, strict=True)) if key)
        kept = sorted(key for key, count in counts.items() if count >= FEWEST_PATIENTS)
        known = np.isin(keys, kept)
        shares[name] = {key: float((keys[known] == key).mean()) for key in kept}
        features += [
            (known * ((keys == key) - share)).tolist() for key, share in shares[name].items()
        ]
    if not (features and has_both_classes(labels == 1)):
        return ClinicalFit(0, {}, {})

    intercept, fitted = _mean_line(np.array(features).T, labels, patients)
    weights = iter(fitted.tolist())
    numbers = {name: replace(term, weight=next(weights)) for name, term in numbers.items()}
    categories = {}
    for name, own in shares.items():
        effects = {key: next(weights) for key in own}
        average = sum(own[key] * effect for key, effect in effects.items())
        categories[name] = {key: effect - average for key, effect in effects.items()}
    return ClinicalFit(intercept, numbers, categories)


def _mean_line(features: Floats, labels: Ints, patients: Ints) -> tuple[float, Floats]:
    ridge = fit_logistic(features, labels, patients, seed=0)
    if not (folds := patient_folds(labels, patients, seed=0)):
        return ridge.intercept, ridge.weights.astype(float)

    def merit(model: LogisticRegression, held_out: Floats, truth: Ints) -> float:
        margins = np.where(truth, 1, -1) * model.decision_function(held_out)
        return -float(np.logaddexp(0, -margins) @ (1 / np.bincount(labels)[truth]))

    model = LogisticRegression(
        l1_ratio=1, solver="newton-cd", class_weight="balanced", random_state=0
    )
    search = GridSearchCV(model, {"alpha": LASSO_STRENGTHS}, scoring=merit, cv=folds)
    lasso = search.fit(features, labels).best_estimator_
    return float(ridge.intercept + lasso.intercept_[0]) / 2, (ridge.weights + lasso.coef_[0]) / 2


def fit_combination(image: Floats, clinical: Floats, labels: Flags) -> Combination:
    """From calibrated probabilities. Neither model may count against the label."""
    if not has_both_classes(labels):
        return Combination(1, 1, 0)
    design = np.column_stack([logit(image), logit(clinical), np.ones(len(labels))])

    def loss(line: Floats) -> tuple[float, Floats]:
        fitted, away = design @ line, (line - 1) * [1, 1, 0]
        value = (np.logaddexp(0, fitted) - labels * fitted).sum()
        gradient = design.T @ (special.expit(fitted) - labels) + COMBINATION_PENALTY * away
        return float(value + COMBINATION_PENALTY * (away @ away) / 2), gradient

    bounds = [(0, None), (0, None), (None, None)]
    return Combination(*optimize.minimize(loss, [1, 1, 0], jac=True, bounds=bounds).x.tolist())
