import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from tests.stats.builders import joints
from tmjoa.stats.calibration import assess_calibration


@pytest.fixture
def cohort():
    labels, (scores,), patients = joints(np.random.default_rng(0), 60, (1.5,))
    return labels, expit(3 * scores - 1), patients


def test_the_slope_is_that_of_scikit_learns_unpenalised_regression(cohort):
    labels, probabilities, _ = cohort
    theirs = LogisticRegression(alpha=0, tol=1e-12).fit(logit(probabilities)[:, None], labels)
    fit = assess_calibration(*cohort)
    assert fit.slope.value == pytest.approx(theirs.coef_[0, 0], abs=1e-6)
    assert fit.slope.high < 1  # the probabilities are twice as extreme as they should be
    grid = np.array([0.1, 0.5, 0.9])
    middle, low, high = fit.curve(grid)
    assert middle == pytest.approx(theirs.predict_proba(logit(grid)[:, None])[:, 1], abs=1e-6)
    assert ((low < middle) & (middle < high)).all()


def test_the_intercept_is_the_shift_that_makes_the_mean_probability_the_prevalence(cohort):
    labels, probabilities, _ = cohort
    shift = assess_calibration(*cohort).intercept.value
    assert expit(logit(probabilities) + shift).mean() == pytest.approx(labels.mean())


def test_repeating_a_patients_rows_narrows_nothing(cohort):
    once, twice = assess_calibration(*cohort), assess_calibration(*(np.tile(c, 2) for c in cohort))
    assert [*twice.slope, *twice.intercept] == pytest.approx([*once.slope, *once.intercept])


@pytest.mark.parametrize(
    "scores",
    [[0.1, 0.2, 0.7, 0.9], [0.9, 0.7, 0.2, 0.1], [0.4] * 4, [0, 1, 0, 1], [-3, 5, 2, 8]],
    ids=["separated", "reversed", "constant", "calls", "another scale"],
)
def test_there_is_no_slope_where_none_can_be_fitted(scores):
    fit = assess_calibration(np.arange(4) > 1, np.array(scores, float), np.arange(4))
    assert np.isnan(fit.slope).all()


def test_probabilities_rounded_to_zero_and_one_barely_move_the_slope(cohort):
    labels, probabilities, patients = cohort
    rounded = probabilities.round(3)
    assert (rounded == 1).any()
    slope = assess_calibration(labels, rounded, patients).slope
    assert slope == pytest.approx(assess_calibration(*cohort).slope, abs=0.02)


def test_one_positive_patient_gives_a_slope_but_no_interval():
    fit = assess_calibration(np.arange(6) < 2, np.array([3, 8, 2, 5, 1, 4]) / 10, np.arange(6) // 2)
    assert fit.slope.value > 0
    assert fit.slope.interval is None
