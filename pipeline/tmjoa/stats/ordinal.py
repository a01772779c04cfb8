"""From members' raw scores to a grade. Every choice reads one fold's validation cases only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.stats.blends import blend_shares
from tmjoa.stats.decisions import Calibration, expit, logit
from tmjoa.stats.roc import Flags, Floats, Ints

# In grades per standard deviation of a member's logits; a useless member still keeps its ranking.
MIN_SLOPE = 0.01


@dataclass(frozen=True)
class Ordinal:
    """Proportional odds: one slope on the severity, and an offset for each step up the scale.

    The offsets fall, so the chances of reaching each grade never cross.
    """

    slope: float
    offsets: tuple[float, ...]
    cuts: tuple[float, ...]  # the severity from which each grade above the lowest is called

    def probabilities(self, severity: float) -> Floats:
        """Of each grade."""
        reached = expit(self.slope * severity + np.array(self.offsets))
        return -np.diff(np.r_[1, reached, 0])


@dataclass(frozen=True)
class Graded:
    """One model's grades. Its severity is the members' blend, in steps of the scale."""

    severities: Floats  # [fold, case]; NaN where not predicted
    lines: list[list[Calibration]]  # [fold][member]: from its raw probability to a severity
    shares: Floats  # [fold, member]
    ordinals: list[Ordinal]  # [fold]

    @property
    def calls(self) -> Ints:
        """[fold, case]: places on the scale."""
        pairs = zip(self.ordinals, self.severities, strict=True)
        return np.array([called(ordinal.cuts, row) for ordinal, row in pairs])


def called(cuts: ArrayLike, severities: ArrayLike) -> Ints:
    return np.asarray(np.searchsorted(np.asarray(cuts), np.asarray(severities), "right"))


def decide_grade(
    raw: Floats, val: Flags, inner: Floats, grades: Floats, steps: int, *, choose_shares: bool
) -> Graded:
    """`raw` are probabilities [member, fold, case]; `val` [fold, case] marks the cases to fit on.

    As in `chosen_blend`, each inner fold is scored with the choices that the others gave.
    """

    def fit(scores: Floats, rows: Flags) -> tuple[list[Calibration], Floats, Floats]:
        lines = [_line(member[rows], grades[rows]) for member in scores]
        each = np.array([line.line(member) for line, member in zip(lines, scores, strict=True)])
        equal = np.full(len(scores), 1 / len(scores))
        shares = blend_shares(each[:, rows] - grades[rows]) if choose_shares else equal
        return lines, shares, shares @ each

    fitted = []
    for fold, rows in enumerate(val):
        lines, shares, severities = fit(raw[:, fold], rows)
        for group in np.unique(inner[fold, rows]) if choose_shares else ():
            held_out = rows & (inner[fold] == group)
            if (others := rows & ~held_out).any():
                severities[held_out] = fit(raw[:, fold], others)[2][held_out]
        fitted.append((severities, lines, shares, _ordinal(severities[rows], grades[rows], steps)))
    all_severities, all_lines, all_shares, ordinals = zip(*fitted, strict=True)
    return Graded(np.array(all_severities), list(all_lines), np.array(all_shares), list(ordinals))


def _line(probabilities: Floats, grades: Floats) -> Calibration:
    logits = logit(probabilities)
    spread = max(logits.std(), 1e-9)
    slope = max(float(np.mean((logits - logits.mean()) / spread * grades)), MIN_SLOPE) / spread
    return Calibration(float(slope), float(grades.mean() - slope * logits.mean()))


def _ordinal(severities: Floats, grades: Floats, steps: int) -> Ordinal:
    from scipy import optimize, special  # which `predict` never needs

    reached = grades[:, None] > np.arange(steps)
    # Softened, as in Platt scaling, so that a grade that is never or always reached stays finite.
    targets = (reached * len(grades) + 0.5) / (len(grades) + 1)

    def loss(values: Floats) -> tuple[float, Floats]:
        fitted = values[0] * severities[:, None] + values[1:]
        errors = special.expit(fitted) - targets
        value = (np.logaddexp(0, fitted) - targets * fitted).sum()
        return float(value), np.r_[errors.sum(1) @ severities, errors.sum(0)]

    bounds: Sequence[tuple[float | None, None]] = [(0, None), *[(None, None)] * steps]
    slope, *offsets = optimize.minimize(loss, np.zeros(steps + 1), jac=True, bounds=bounds).x
    # A severity leans towards the middle. Cut so, each grade is called as often as it occurs.
    cuts = np.quantile(severities, 1 - reached.mean(0))
    return Ordinal(
        float(slope), tuple(np.minimum.accumulate(offsets).tolist()), tuple(cuts.tolist())
    )
