"""A figure with its interval. Inside `stats`, NaN means "not estimable"; in JSON that is null."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

TAIL = 0.025
Z = 1.959963984540054  # the normal quantile that leaves TAIL above it
NO_WIDTH = 1e-6  # resampled figures are float32, so this much is rounding

# JSON as the commands print it and metrics/ holds it. Its keys are the user's models and groups.
Figures = dict[str, Any]


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if math.isnan(self.low) else (self.low, self.high)


def with_exact_bound(estimate: Estimate, patients: int) -> Estimate:
    """Give an area of exactly 0 or 1 the Clopper-Pearson interval for that many patients.

    Resampling and DeLong's variance both see no spread in a perfect result, however few the cases.
    Nor do they in a single patient, or in scores that all tie: those are left without an interval.
    """
    if patients < 2:
        return Estimate(estimate.value)
    bound = TAIL ** (1 / patients)
    return {0.0: Estimate(0.0, 0.0, 1 - bound), 1.0: Estimate(1.0, bound, 1.0)}.get(
        estimate.value, unless_flat(estimate)
    )


def unless_flat(estimate: Estimate) -> Estimate:
    """Drop an interval of no width: it shows that the method failed, not that the value is sure."""
    return estimate if estimate.high - estimate.low > NO_WIDTH else Estimate(estimate.value)


def plain(value: Any, digits: int | None = None) -> Any:
    """Return nested figures as JSON's own types, with None for NaN, rounded if `digits` is given.

    An estimate under the key `auc` becomes `auc` and `auc_ci`. Small p-values keep their digits.
    """
    if isinstance(value, Mapping):
        flat: Figures = {}
        for key, item in value.items():
            if isinstance(item, Estimate):
                flat[key] = item.value
                flat[f"{key}_ci"] = item.interval
            else:
                flat[key] = item
        return {key: plain(item, digits) for key, item in flat.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item, digits) for item in value]
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return None
        if digits is None:
            return float(value)
        return float(f"{value:.2g}") if abs(value) < 10**-digits else round(float(value), digits)
    return value.item() if isinstance(value, np.generic) else value
