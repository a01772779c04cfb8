"""Models against each other on the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmjoa.stats.delong import delong, holm
from tmjoa.stats.estimate import Estimate
from tmjoa.stats.parts import Part
from tmjoa.stats.roc import Floats, share_below


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    difference: Estimate  # the AUC of a minus that of b; the interval is not adjusted
    z: float
    p: float
    p_holm: float  # over the comparisons that were asked for together
    pearson: float
    spearman: float


def compare(part: Part, names: Sequence[str], pairs: Sequence[tuple[int, int]]) -> list[Comparison]:
    """Test each pair of models, given by their places in `names` and in the part's scores."""
    areas = delong(part.labels, part.scores, part.clusters)
    tests = [areas.paired_test(a, b) for a, b in pairs]
    pearson = _correlations(part.scores)
    spearman = _correlations(np.array([share_below(row, row) for row in part.scores]))
    adjusted = holm([p for _, _, p in tests])
    return [
        Comparison(names[a], names[b], *test, p_holm, float(pearson[a, b]), float(spearman[a, b]))
        for (a, b), test, p_holm in zip(pairs, tests, adjusted, strict=True)
    ]


def _correlations(scores: Floats) -> Floats:
    centred = scores - scores.mean(axis=1, keepdims=True)
    lengths = np.where(np.ptp(scores, axis=1) > 0, np.linalg.norm(centred, axis=1), np.nan)
    return np.asarray(centred @ centred.T / np.outer(lengths, lengths))
