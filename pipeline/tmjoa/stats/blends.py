"""Models as weighted means of others, and the choice of the weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.params import EvaluateSettings
from tmjoa.stats.decisions import Calibration, Outcome, fit_calibration, fold_thresholds
from tmjoa.stats.roc import Floats

# Greedy selection as in Caruana et al. 2004. With this many reweightings, another seed moves a
# weight by about 0.02; four picks give no member a share that rests on a handful of cases.
SELECTION_DRAWS = 400
SELECTION_STEPS = 4
# The shape of the cases' gamma-distributed weights. 1 would be the Bayesian bootstrap; a quarter
# doubles its spread, so that members that are nearly as good as the best keep a share.
SELECTION_SHAPE = 0.25
MIN_WEIGHT = 0.05


def blend(
    outcomes: Sequence[Outcome],
    weights: ArrayLike | None,
    roles: ArrayLike,
    labels: ArrayLike,
    settings: EvaluateSettings,
) -> Outcome:
    """Return the mean of the members' calibrated probabilities, with a threshold of its own.

    `weights` are [fold, member], or None for equal ones. The blend has as many seeds as the member
    with the fewest, not counting those without weight, or with one seed, which takes part in each.
    """
    parts = np.asarray(roles)
    shares = np.ones((len(parts), len(outcomes))) if weights is None else np.array(weights, float)
    shares /= shares.sum(axis=1, keepdims=True)
    members = [(share, each) for share, each in zip(shares.T, outcomes, strict=True) if share.any()]
    seeds = min({outcome.by_seed.shape[1] for _, outcome in members} - {1}, default=1)
    probabilities = np.zeros(parts.shape)
    by_seed = np.zeros((len(parts), seeds, parts.shape[1]))
    for share, outcome in members:
        probabilities += share[:, None] * outcome.probabilities
        by_seed += share[:, None, None] * outcome.by_seed[:, :seeds]
    thresholds = fold_thresholds(probabilities, parts, np.asarray(labels, bool), settings)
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
        weights.append(blend_shares(errors))
    return np.array(weights)


def blend_shares(errors: Floats) -> Floats:
    """Return each member's weight, given its errors [member, case]."""
    shares = _bagged_picks(errors) if errors.size else np.ones(len(errors))
    # A member with a sliver of weight would cost `predict` a whole forward pass for nothing.
    shares[shares < min(MIN_WEIGHT, shares.max())] = 0
    return np.asarray(shares / shares.sum())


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


def chosen_blend(
    outcomes: Sequence[Outcome],
    roles: ArrayLike,
    inner: ArrayLike,
    labels: ArrayLike,
    settings: EvaluateSettings,
) -> tuple[Outcome, Floats]:
    """Return the blend whose weights the validation cases choose, and those weights.

    Scored on the cases that chose it, a blend of useless members would look better than chance. So
    each of the `inner` folds [fold, case] is scored with calibrations and weights that the other
    inner folds gave, and those scores set the threshold.
    """
    parts, groups, truth = np.asarray(roles), np.asarray(inner, float), np.asarray(labels, bool)
    weights = select_weights(outcomes, parts, truth)
    final = blend(outcomes, weights, parts, truth, settings)
    probabilities = final.probabilities.copy()
    for fold, val in enumerate(parts == "val"):
        members = [outcome.probabilities[fold] for outcome in outcomes]
        for group in np.unique(groups[fold, val]):
            held_out = val & (groups[fold] == group)
            others = val & ~held_out
            again = np.array([fit_calibration(truth[others], m[others]).apply(m) for m in members])
            shares = blend_shares(again[:, others] - truth[others])
            probabilities[fold, held_out] = shares @ again[:, held_out]
    thresholds = fold_thresholds(probabilities, parts, truth, settings)
    return replace(final, probabilities=probabilities, thresholds=thresholds), weights
