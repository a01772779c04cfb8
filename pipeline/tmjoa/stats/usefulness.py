"""Whether probabilities can be taken at face value: reliability and the decision curve."""

from dataclasses import dataclass

import numpy as np

from tmjoa.stats.cases import codes
from tmjoa.stats.roc import Flags, Floats, Ints

RISKS = np.arange(1, 100) / 100
MAX_BINS = 10
CASES_PER_BIN = 15


@dataclass(frozen=True)
class Reliability:
    """Cases in bins of about equal size, by rising probability."""

    predicted: Floats
    observed: Floats
    count: Ints


def reliability(labels: Flags, probabilities: Floats) -> Reliability:
    bins = min(MAX_BINS, max(3, len(labels) // CASES_PER_BIN))
    edges = np.quantile(probabilities, np.arange(1, bins) / bins)
    member = codes(np.digitize(probabilities, edges))
    count = np.bincount(member)
    predicted, observed = (
        np.bincount(member, values) / count for values in (probabilities, labels)
    )
    return Reliability(predicted, observed, count)


def net_benefit(labels: Flags, probabilities: Floats) -> Floats:
    """Return the net benefit per case of acting on probabilities that reach each of RISKS."""
    acted = probabilities >= RISKS[:, None]
    tp, fp = acted[:, labels].sum(axis=1), acted[:, ~labels].sum(axis=1)
    return np.asarray((tp - fp * RISKS / (1 - RISKS)) / len(labels))
