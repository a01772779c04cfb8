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
    assert areas_of(asah, "ndka").estimate(symmetric=True)[1:] == close(expected["ndka"])
    assert areas_of(asah, "ndka", asah.female).estimate(symmetric=True)[1:] == close(
        expected["ndka_female"]
    )


@pytest.mark.parametrize("pair", PAIRS)
def test_paired_and_unpaired_tests_match_proc(asah, pair):
    paired, unpaired = asah.expected["paired"][pair], asah.expected["unpaired"][pair]
    difference, z, p = areas_of(asah, pair).paired_test(0, 1)
    assert (z, p, *difference[1:]) == close([paired["z"], paired["p"], *paired["ci"]])
    separate = (areas_of(asah, name) for name in pair.split(","))
    assert unpaired_test(*separate) == close([unpaired["d"], unpaired["p"]])


def simulate(patients, separation, clustered=True):
    """Over 2,000 studies of two equally good models: how often each interval covers the true AUC,
    and how often the paired test rejects."""
    random, outcomes = np.random.default_rng(0), []
    for _ in range(2000):
        labels, scores, patient = joints(random, patients, (separation, separation))
        areas = delong(labels, scores, patient if clustered else np.arange(len(labels)))
        intervals = (areas.estimate(), areas.estimate(symmetric=True))
        covers = [low <= true_auc(separation) <= high for _, low, high in intervals]
        outcomes.append([*covers, areas.paired_test(0, 1)[2] < 0.05])
    rates = dict(zip(("logit", "symmetric", "alarms"), np.mean(outcomes, 0).tolist(), strict=True))
    print(f"{patients=} auc={true_auc(separation):.2f} {clustered=} {rates}")
    return rates


def test_coverage_and_false_alarms_with_correlated_joints():
    expected = {"logit": 0.95, "symmetric": 0.95, "alarms": 0.05}
    assert simulate(150, 1.2) == pytest.approx(expected, abs=0.02)


def test_that_simulation_catches_statistics_that_take_joints_as_independent():
    rates = simulate(150, 1.2, clustered=False)
    assert max(rates["logit"], rates["symmetric"]) < 0.93
    assert rates["alarms"] > 0.07


@pytest.mark.parametrize(("patients", "separation"), [(40, 1.8), (40, 2.4)])
def test_the_logit_interval_holds_up_better_in_a_small_study_of_a_good_model(patients, separation):
    rates = simulate(patients, separation)
    assert rates["logit"] > rates["symmetric"] + 0.03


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


def test_a_differences_interval_stays_within_what_is_possible():
    scores = np.array([[1.0, 2, 3, 4, 5, 6], [6, 5, 3, 4, 2, 1]])
    difference = delong(np.arange(6) > 2, scores, np.arange(6)).paired_test(0, 1)[0]
    assert difference.low < difference.value < difference.high == 1


def test_holm_steps_down_and_skips_missing_tests():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
