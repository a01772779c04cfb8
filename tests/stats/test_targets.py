"""Grades, and clinical columns."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix, mean_absolute_error

from benchmarks.clinical import SCENARIOS, simulate
from benchmarks.coverage import grade_coverage
from tmjoa.cohort.rows import Row
from tmjoa.stats.clinical_fitting import fit_clinical
from tmjoa.stats.decisions import expit
from tmjoa.stats.giveaways import check_clinical
from tmjoa.stats.kappa import grade_agreement
from tmjoa.stats.ordinal import decide_grade


@given(st.integers(0, 1000), st.integers(2, 6))
def test_kappa_is_scikit_learns(seed, grades):
    first, second = np.random.default_rng(seed).integers(grades, size=(2, 30))
    found, scale = grade_agreement(first, second, np.arange(30) // 2, range(grades)), range(grades)
    theirs = cohen_kappa_score(first, second, labels=scale, weights="quadratic")
    assert found.kappa.value == pytest.approx(theirs, abs=1e-12)
    assert found.error.value == pytest.approx(mean_absolute_error(first, second))
    assert (found.confusion == confusion_matrix(first, second, labels=scale)).all()


def test_kappas_interval_covers():
    kappa, error = grade_coverage(40, 2000)
    assert 0.93 <= kappa <= 0.97
    assert 0.93 <= error <= 0.97


@given(st.integers(0, 1000), st.floats(-2, 5), st.lists(st.integers(0, 4), min_size=2, max_size=5))
def test_a_grades_probabilities_never_cross(seed, signal, occurring):
    random = np.random.default_rng(seed)
    grades = random.choice(occurring, 30).astype(float)
    raw = expit(signal * grades + random.normal(size=(3, 1, 30)))
    val, inner = np.ones((1, 30), bool), np.arange(30.0)[None] % 3
    (ordinal,) = decide_grade(raw, val, inner, grades, 4, choose_shares=True).ordinals
    chances = np.array([ordinal.probabilities(severity) for severity in np.linspace(-9, 9, 19)])
    assert (chances >= 0).all()
    assert chances.sum(1) == pytest.approx(1)
    assert (np.diff(chances.cumsum(1), axis=0) <= 1e-12).all()


def test_a_perfect_score_gives_every_grade_back_and_noise_gets_no_share():
    random = np.random.default_rng(0)
    grades = random.integers(4, size=200).astype(float)
    raw = expit(np.array([grades + 0.01 * random.normal(size=200), random.normal(size=200)]))
    val = np.arange(200)[None] < 150
    graded = decide_grade(
        raw[:, None], val, np.arange(200.0)[None] % 5, grades, 3, choose_shares=True
    )
    assert graded.shares.tolist() == [[1, 0]]
    assert graded.calls[0].tolist() == grades.tolist()


@pytest.mark.parametrize("name", list(SCENARIOS)[:3])
def test_combined_is_near_the_best_possible(name):
    found = simulate(*SCENARIOS[name], seed=0)
    assert found["combined"] > found["best possible"] - 0.02


def test_a_category_counts_and_neither_it_nor_a_lone_value_is_kept():
    labels = np.arange(60) % 2
    cases = [
        {"noise": "CANARY" if (n % 2) != (n < 6) else "quiet", "rare": 123.456 if n == 0 else None}
        for n in range(60)
    ]
    fit = fit_clinical(cases, labels, np.arange(60))
    loud, unknown, quiet = (fit.probability({"noise": v}) for v in ("canary", "new", "quiet"))
    assert loud > 0.7 > unknown > 0.3 > quiet
    assert not any(text in json.dumps(asdict(fit)).upper() for text in ("CANARY", "123.4"))


COLUMNS = {
    "a copy": (lambda n, label, noise: 1.0 - label, "its value alone"),
    "a grade": (lambda n, label, noise: 2.0 * label + n % 2, "its value alone"),
    "a code": (lambda n, label, noise: [[1.0, 7.0], [3.0, 9.0]][label][n % 2], "its value alone"),
    "a diagnosis": (
        lambda n, label, noise: "DJD" if label else f"myalgia {n % 2}",
        "its value alone",
    ),
    "asked only of the ill": (lambda n, label, noise: noise if label else None, "filled in"),
    "names": (lambda n, label, noise: f"name {n}", "different values"),
    "nothing": (lambda n, label, noise: None, "is empty"),
    "a strong sign": (lambda n, label, noise: 2.3 * label + noise, None),
    "noise": (lambda n, label, noise: "abc"[n % 3], None),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_that_gives_the_label_away_is_refused(name):
    (value, reason), random = COLUMNS[name], np.random.default_rng(0)
    labels = random.integers(2, size=80).tolist()
    rows = [
        Row(n, f"p{n}", Path(), label, further={"c": value(n, label, random.normal())})
        for n, label in enumerate(labels)
    ]
    problems = [problem.message for problem in check_clinical(rows, ["c"])]
    assert [reason in message for message in problems] == [True] * bool(reason)
