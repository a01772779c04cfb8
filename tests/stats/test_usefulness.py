import numpy as np
import pytest

from tmjoa.stats.usefulness import RISKS, net_benefit, reliability


def test_true_probabilities_lie_on_the_diagonal():
    random = np.random.default_rng(0)
    probabilities = random.random(20_000)
    bins = reliability(random.random(20_000) < probabilities, probabilities)
    assert bins.count.tolist() == [2000] * 10
    assert bins.observed == pytest.approx(bins.predicted, abs=0.03)


def test_net_benefit_charges_false_positives_at_the_odds_of_the_risk():
    benefit = net_benefit(np.array([1, 1, 0, 0], bool), np.array([0.9, 0.3, 0.6, 0.1]))
    assert benefit[np.isin(RISKS, [0.2, 0.5, 0.95])] == pytest.approx([(2 - 0.25) / 4, 0, 0])
