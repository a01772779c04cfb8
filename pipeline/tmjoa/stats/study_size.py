"""How many test patients it takes for an interval of a chosen width."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from tmjoa.stats.bootstrap import patient_totals
from tmjoa.stats.delong import NEGLIGIBLE, delong
from tmjoa.stats.estimate import Z
from tmjoa.stats.parts import Part
from tmjoa.stats.performance import RATES, confusion_cells
from tmjoa.stats.proportions import effective_cases, wilson
from tmjoa.stats.roc import Floats

CANDIDATES = np.arange(2, 100_001)  # patients; no imaging study plans for more


@dataclass(frozen=True)
class Need:
    expected: float  # the figure that the plan assumes
    patients: int | None  # None where the cases show no spread to plan from


def patients_needed(part: Part, width: float) -> dict[str, Need]:
    """Plan from the one model in `part`, for new patients like that part's.

    The variance of each figure falls in proportion to the number of patients.
    """
    growth = CANDIDATES / part.counts["patients"]
    areas = delong(part.labels, part.scores, part.clusters)
    area, variance = float(areas.aucs[0]), areas.covariance[0, 0]
    needs = {"auc": Need(area, None)}
    if variance > NEGLIGIBLE:
        margin = Z * np.sqrt(variance / growth) / (area * (1 - area))
        widths = expit(logit(area) + margin) - expit(logit(area) - margin)
        needs["auc"] = Need(area, _fewest(widths, width))
    cells = patient_totals(confusion_cells(part.labels, part.calls[0]), part.clusters)
    for name in ("sensitivity", "specificity"):
        hits, trials = np.array(RATES[name]) @ cells
        share = float(hits.sum() / trials.sum()) if trials.any() else np.nan
        needs[name] = Need(share, None)
        if 0 < share < 1:
            low, high = wilson(share, effective_cases(hits, trials) * growth)
            needs[name] = Need(share, _fewest(high - low, width))
    return needs


def _fewest(widths: Floats, wanted: float) -> int | None:
    enough = CANDIDATES[widths <= wanted]
    return int(enough[0]) if len(enough) else None
