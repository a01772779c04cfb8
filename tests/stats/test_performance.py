import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tests.stats.builders import QUICK, joints, part_of, true_auc
from tmjoa.stats.bootstrap import resample_patients, weighted_areas
from tmjoa.stats.decisions import expit
from tmjoa.stats.performance import measure


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_each_draw_equals_scikit_learn_on_the_repeated_rows(decimals):
    labels, (scores,), patients = joints(np.random.default_rng(1), 40, (1,))
    scores = scores.round(decimals)
    (weights,) = resample_patients(40, 10, seed=0)
    for counts, ours in zip(
        weights.T, weighted_areas(labels, scores, patients, weights).T, strict=True
    ):
        rows = np.arange(80).repeat(counts.astype(int)[patients])
        oracles = (metrics.roc_auc_score, metrics.average_precision_score)
        assert ours == pytest.approx([f(labels[rows], scores[rows]) for f in oracles], abs=1e-6)


def test_draws_are_multinomial():
    weights = np.hstack(list(resample_patients(50, 12_001, seed=0)))
    assert weights.shape == (50, 12_001)
    assert (weights.sum(axis=0) == 50).all()
    assert weights.mean(axis=1) == pytest.approx(1, abs=0.04)
    assert weights.var(axis=1) == pytest.approx(0.98, abs=0.07)


def test_figures_match_scikit_learn():
    labels, (scores,), patients = joints(np.random.default_rng(2), 60, (1.5,))
    scores = expit(scores)
    calls = scores >= 0.7
    (ours,) = measure(part_of(labels, scores, patients, 0.7), QUICK)
    expected = {
        "auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "sensitivity": metrics.recall_score(labels, calls),
        "specificity": metrics.recall_score(~labels, ~calls),
        "ppv": metrics.precision_score(labels, calls),
        "npv": metrics.precision_score(~labels, ~calls),
        "accuracy": metrics.accuracy_score(labels, calls),
        "f1": metrics.f1_score(labels, calls),
        "brier": metrics.brier_score_loss(labels, scores),
    }
    for name, value in expected.items():
        assert ours[name].value == pytest.approx(value, abs=1e-12)
        assert ours[name].low < value < ours[name].high
    cells = metrics.confusion_matrix(labels, calls).ravel().tolist()
    assert ours.confusion == dict(zip(("tn", "fp", "fn", "tp"), cells, strict=True))


def test_duplicating_rows_within_patients_changes_no_interval():
    labels, (scores,), patients = joints(np.random.default_rng(3), 60, (1.5,))
    columns = (labels, expit(scores), patients)
    (once,) = measure(part_of(*columns), QUICK)
    (twice,) = measure(part_of(*(np.tile(column, 2) for column in columns)), QUICK)
    for name, estimate in once.estimates.items():
        assert twice[name] == pytest.approx(estimate, abs=1e-6)


def test_a_perfect_rate_counts_each_patient_once():
    (ours,) = measure(part_of([1] * 6 + [0] * 2, [1] * 6 + [0, 1], np.arange(8) // 2), QUICK)
    assert ours["sensitivity"] == pytest.approx((1, 3 / (3 + 1.96**2), 1), abs=1e-4)


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.5, 1])), min_size=1, max_size=8))
def test_no_interval_is_without_width(rows):
    labels, scores = zip(*rows, strict=True)
    (ours,) = measure(part_of(labels, scores, np.arange(len(rows)) // 2), QUICK)
    assert not [name for name, (_, low, high) in ours.estimates.items() if high - low < 1e-6]


def test_one_patient_gives_a_rate_but_no_interval():
    (ours,) = measure(part_of([1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 1, 2]), QUICK)
    assert (ours["sensitivity"].value, ours["sensitivity"].interval) == (0.5, None)


def test_one_class_leaves_the_other_rates_estimable():
    (ours,) = measure(part_of([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.9], np.arange(4)), QUICK)
    assert np.isnan([ours["auc"], ours["average_precision"], ours["sensitivity"]]).all()
    assert ours["specificity"].value == 0.75


@pytest.mark.slow
def test_bootstrap_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    settings = QUICK.model_copy(update={"bootstrap": 1000})
    truth = {"auc_bootstrap": true_auc(1.2), "sensitivity": true_auc(0.6 * 2**0.5)}
    for _ in range(2000):
        (ours,) = measure(part_of(*joints(random, 150, (1.2,)), threshold=0.6), settings)
        covered.append(
            [ours[name].low <= value <= ours[name].high for name, value in truth.items()]
        )
    print(dict(zip(truth, np.mean(covered, axis=0).tolist(), strict=True)))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.02)
