"""Intervals for a share of cases, such as sensitivity, when a patient has several cases."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.stats.estimate import Estimate, Z
from tmjoa.stats.roc import Floats

# The weight of an imagined patient whose cases are all right or all wrong. It keeps the estimated
# resemblance within patients from resting on one or two errors. `python -m benchmarks coverage`
# measures the result.
IMAGINED_PATIENT = 0.5


def proportion(hits: Floats, trials: Floats, most_cases: float = math.inf) -> Estimate:
    """Return the share of hits with Wilson's interval, given each patient's hits and trials.

    With one case per patient this is the usual Wilson (1927) interval. Fewer than two patients say
    nothing of how patients differ, and give no interval. `most_cases` is the number of distinct
    cases, for trials that count a case more than once.
    """
    if not trials.any():
        return Estimate()
    share = float(hits.sum() / trials.sum())
    if np.count_nonzero(trials) < 2:
        return Estimate(share)
    low, high = wilson(share, min(effective_cases(hits, trials), most_cases))
    return Estimate(share, float(low), float(high))


def effective_cases(hits: Floats, trials: Floats) -> float:
    """Return how many independent cases would give the share as precisely (Kish 1965).

    That is never more than there are. A share of 0 or 1 shows nothing of how alike a patient's
    cases are, and each patient then counts once.
    """
    total = trials.sum()
    share, cases_per_patient = hits.sum() / total, (trials**2).sum() / total
    if_independent = total * share * (1 - share) + IMAGINED_PATIENT * cases_per_patient
    observed = ((hits - share * trials) ** 2).sum() + IMAGINED_PATIENT * cases_per_patient**2
    return float(total * min(1, if_independent / observed))


def wilson(share: float, cases: ArrayLike) -> tuple[Floats, Floats]:
    """Return the ends of the score interval for that many independent cases."""
    pull = Z**2 / np.asarray(cases, float)
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    # At a share of 0 or 1, rounding could leave the share itself outside.
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
