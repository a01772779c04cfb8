"""The patient-level bootstrap.

A draw never copies rows: it is a count of how often each patient was picked. Scores are sorted
once, and one walk down the ranking serves thousands of draws at a time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.stats.estimate import TAIL, Estimate, unless_flat
from tmjoa.stats.roc import Flags, Floats, Ints

Weights = NDArray[np.floating[Any]]  # [patient, draw]

# Wide enough to hide Python's cost per row, and narrow enough for the running sums to stay cached.
BATCH_DRAWS = 5000
BATCH_CELLS = 2**25
BLOCK_CELLS = 2**15


def batch_sizes(draws: int, patients: int) -> list[int]:
    """Split `draws` into batches whose weights fit in memory."""
    size = max(1, min(BATCH_DRAWS, BATCH_CELLS // patients))
    return [min(size, draws - start) for start in range(0, draws, size)]


def resample_patients(patients: int, draws: int, seed: int) -> Iterator[Weights]:
    """Yield, in batches, how often each draw picks each patient."""
    random = np.random.default_rng(seed)
    block = max(1, BLOCK_CELLS // patients)
    for size in batch_sizes(draws, patients):
        weights = np.empty((patients, size), np.float32)
        for start in range(0, size, block):
            width = min(block, size - start)
            cells = random.integers(patients, size=(patients, width)) * width + np.arange(width)
            counts = np.bincount(cells.ravel(), minlength=cells.size)
            weights[:, start : start + width] = counts.reshape(cells.shape)
        yield weights


def weighted_areas(labels: Flags, scores: Floats, clusters: Ints, weights: Weights) -> Weights:
    """Return AUC and average precision [2, draw], each case weighted as its patient is.

    `clusters` index the rows of `weights`. A draw that holds one class gives NaN.
    """
    order = np.argsort(-scores)
    ranked = scores[order]
    last_of_tie = np.r_[ranked[1:] != ranked[:-1], True]
    tp, fp, misordered, precision_sum = np.zeros((4, weights.shape[1]), weights.dtype)
    tp += 1e-20  # spares a guard against 0 / 0 in the loop
    tied: list[Weights | None] = [None, None]  # the negatives and positives at the current score
    steps = zip(clusters[order].tolist(), labels[order].tolist(), last_of_tie.tolist(), strict=True)
    for patient, label, last in steps:
        earlier = tied[label]
        tied[label] = weights[patient] if earlier is None else earlier + weights[patient]
        if not last:
            continue
        (negatives, positives), tied = tied, [None, None]
        if negatives is not None:
            fp += negatives
        if positives is not None:
            tp += positives
            misordered += positives * (fp if negatives is None else fp - negatives / 2)
            precision_sum += positives * tp / (tp + fp)
    tp[(tp < 0.5) | (fp == 0)] = np.nan
    return np.array([1 - misordered / (tp * fp), precision_sum / tp])


def patient_totals(values: NDArray[Any], clusters: Ints) -> Floats:
    """Sum `values` [quantity, case] within patients, to [quantity, patient]."""
    return np.array([np.bincount(clusters, row) for row in values])


def percentile_interval(value: float, draws: NDArray[Any]) -> Estimate:
    """Return `value` with the middle 95% of the draws in which it could be computed."""
    ordered = np.sort(draws)
    count = int(np.searchsorted(ordered, np.nan))
    if not count or np.isnan(value):
        return Estimate(float(value))
    cut = round(TAIL * (count - 1))
    low, high = float(ordered[cut]), float(ordered[count - 1 - cut])
    return unless_flat(Estimate(float(value), low, high))
