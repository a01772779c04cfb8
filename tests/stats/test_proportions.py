import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.coverage import SCENARIOS, simulate
from tmjoa.stats.proportions import proportion


def of(*patients):
    return proportion(*np.array(patients, float).T)


@pytest.mark.parametrize(("hits", "cases"), [(3, 5), (5, 5), (0, 7), (41, 50)])
def test_one_case_per_patient_gives_scipys_wilson_interval(hits, cases):
    ours = proportion(np.arange(cases) < hits, np.ones(cases))
    assert ours[1:] == pytest.approx(binomtest(hits, cases).proportion_ci(method="wilson"))


def test_joints_that_always_agree_count_as_one():
    assert of((2, 2), (2, 2), (0, 2)) == pytest.approx(of((1, 1), (1, 1), (0, 1)))


def test_three_of_five_does_not_look_surer_than_five_of_five():
    assert of((1, 2), (1, 2), (1, 1)).low < of((2, 2), (2, 2), (1, 1)).low


def test_patients_who_each_get_half_right_give_a_wide_interval():
    assert of((1, 2), (1, 2)) == pytest.approx((0.5, 0.15, 0.85), abs=1e-3)


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=4), min_size=2, max_size=30))
def test_the_interval_holds_the_share_and_is_no_narrower_than_for_independent_cases(patients):
    share, low, high = of(*((sum(cases), len(cases)) for cases in patients))
    pooled = [case for cases in patients for case in cases]
    alone = binomtest(sum(pooled), len(pooled)).proportion_ci(method="wilson")
    assert 0 <= low <= share <= high <= 1
    assert high - low >= alone.high - alone.low - 1e-12


@pytest.mark.parametrize(("patients", "most"), [(15, 1), (40, 0.98), (150, 0.98)])
def test_shares_and_the_calibration_line_are_covered_with_correlated_joints(patients, most):
    found = simulate(SCENARIOS["auc_0.80_alike"], patients, studies=500)
    assert all(0.92 <= share <= most for share in found.covered.values()), found
    assert found.narrowest > 0


def test_that_simulation_catches_intervals_that_take_joints_as_independent():
    found = simulate(SCENARIOS["auc_0.80_alike"], 150, studies=300, clustered=False)
    assert np.mean(list(found.covered.values())) < 0.91
