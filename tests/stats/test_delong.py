import numpy as np
import pytest

from tests.stats.builders import joints, true_auc
from tmjoa.stats.delong import delong, holm, unpaired_test

PAIRS = ["wfns,s100b", "wfns,ndka", "ndka,s100b"]


def areas_of(asah, names, rows=slice(None)):
    labels = asah.labels[rows]
    scores = np.array([asah.scores[name][rows] for name in names.split(",")])
    return delong(labels, scores, np.arange(len(labels)))


def close(expected):
    return pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["wfns", "ndka", "s100b"])
def test_auc_and_variance_match_proc(asah, name):
    areas = areas_of(asah, name)
    assert areas.aucs[0] == close(asah.expected["auc"][name])
    assert areas.covariance[0, 0] == close(asah.expected["delong_var"][name])


@pytest.mark.parametrize("pair", ["wfns,ndka", "ndka,s100b", "s100b,wfns"])
def test_covariance_matches_proc(asah, pair):
    assert areas_of(asah, pair).covariance[0, 1] == close(asah.expected["delong_cov"][pair])


def test_intervals_match_proc(asah):
    expected = asah.expected["delong_ci95"]
    assert areas_of(asah, "ndka").estimate()[1:] == close(expected["ndka"])
    assert areas_of(asah, "ndka", asah.female).estimate()[1:] == close(expected["ndka_female"])


@pytest.mark.parametrize("pair", PAIRS)
def test_paired_and_unpaired_tests_match_proc(asah, pair):
    paired, unpaired = asah.expected["paired"][pair], asah.expected["unpaired"][pair]
    difference, z, p = areas_of(asah, pair).paired_test(0, 1)
    assert (z, p, *difference[1:]) == close([paired["z"], paired["p"], *paired["ci"]])
    separate = (areas_of(asah, name) for name in pair.split(","))
    assert unpaired_test(*separate) == close([unpaired["d"], unpaired["p"]])


def test_coverage_and_false_alarms_with_correlated_joints():
    random, outcomes = np.random.default_rng(0), []
    for _ in range(2000):
        labels, scores, patients = joints(random, 150, (1.2, 1.2))
        clustered = delong(labels, scores, patients)
        naive = delong(labels, scores, np.arange(len(labels)))
        covers = [
            a.estimate().low <= true_auc(1.2) <= a.estimate().high for a in (clustered, naive)
        ]
        outcomes.append(covers + [a.paired_test(0, 1)[2] < 0.05 for a in (clustered, naive)])
    coverage, naive_coverage, alarms, naive_alarms = np.mean(outcomes, axis=0)
    print(f"{coverage=} {naive_coverage=} {alarms=} {naive_alarms=}")
    assert 0.93 <= coverage <= 0.97
    assert 0.03 <= alarms <= 0.07
    # The simulation is hard enough to catch statistics that take joints as independent.
    assert naive_coverage < 0.93
    assert naive_alarms > 0.07


def test_a_perfect_auc_on_few_patients_keeps_a_wide_interval():
    labels = np.arange(10) < 5
    estimate = delong(labels, labels[None].astype(float), np.arange(10)).estimate()
    assert estimate == pytest.approx((1, 0.478, 1), abs=1e-3)


def test_one_positive_patient_gives_an_auc_but_no_interval_or_test():
    scores = np.array([[2.0, 4, 1, 3], [1, 2, 3, 4]])
    areas = delong(np.array([1, 1, 0, 0], bool), scores, np.array([0, 0, 1, 2]))
    assert areas.estimate().value == 0.75
    assert np.isnan([areas.estimate().low, areas.paired_test(0, 1)[2]]).all()


def test_models_with_the_same_ranking_do_not_differ():
    labels, scores, patients = joints(np.random.default_rng(0), 20, (1,))
    assert delong(labels, np.vstack([scores, 2 * scores]), patients).paired_test(0, 1)[2] == 1


def test_holm_steps_down_and_skips_missing_tests():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
