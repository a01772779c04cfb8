import numpy as np
import pytest
from scipy import stats

from tests.stats.builders import QUICK
from tmjoa.params import EvaluateSettings
from tmjoa.stats.cases import Cases
from tmjoa.stats.demographics import association, cohort_table, kruskal_wallis


def cross_tested(table):
    rows, columns = (
        np.repeat(axis.ravel(), np.ravel(table)) for axis in np.indices(np.shape(table))
    )
    return association(rows.astype(str), columns, EvaluateSettings(permutations=5000))


def test_each_table_gets_the_fitting_test():
    large, small = [[20, 11], [15, 30], [9, 9]], [[7, 2], [1, 9]]
    assert cross_tested(large) == (
        "chi-square",
        pytest.approx(stats.chi2_contingency(large).pvalue),
    )
    assert cross_tested(small) == ("Fisher", pytest.approx(stats.fisher_exact(small).pvalue))
    # Of the 20 ways to choose 3 patients from three pairs, 12 keep a pair together.
    name, p = cross_tested([[2, 0], [1, 1], [0, 2]])
    assert (name, p) == ("Fisher (Monte Carlo)", pytest.approx(0.6, abs=0.02))
    assert np.isnan(cross_tested([[3, 4]])[1])


def test_kruskal_wallis_matches_scipy_with_ties():
    random = np.random.default_rng(0)
    values, group = random.integers(20, 30, 50).astype(float), random.integers(3, size=50)
    expected = stats.kruskal(*(values[group == index] for index in range(3))).pvalue
    assert kruskal_wallis(values, group) == pytest.approx(expected)


def test_a_patient_counts_once_at_their_youngest():
    cases = Cases(list("aabbc"), [1, 0, 0, 0, 0], age=[41, 39, 20, 20, None], sex=[*"ffmm", None])
    ill = np.arange(5) < 2
    table = cohort_table(cases, {"ill": ill, "well": ~ill}, QUICK)
    assert (table.patients, table.cases) == ([3, 1, 2], [5, 2, 3])
    assert table.positive_cases == [1, 1, 0]
    assert [quartiles[1] for quartiles in table.age_quartiles] == [29.5, 39, 20]
    band, sex = table.characteristics
    assert band.counts == {"20 to 39": [2, 1, 1], "not recorded": [1, 0, 1]}
    assert sex.counts == {"f": [1, 1, 0], "m": [1, 0, 1], "not recorded": [1, 0, 1]}
