"""The time that a study announces. Its clock is replaced by a known pace."""

import pytest

from tests.cohort.test_splits import cohort
from tests.studies.harness import Driven, phantom_sheet, tiny_params
from tmjoa.experiments import duration
from tmjoa.experiments.duration import (
    START_S,
    Workload,
    duration_words,
    experiment_seconds,
    likely_folds,
)
from tmjoa.params import SplitSettings
from tmjoa.study.recipes import recipe_file
from tmjoa.study.settings import load_params


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, Workload(400, 320, 4 * 320, 320)),
        ({"val": 0.25}, Workload(400, 240, 240, 80)),
        ({"protocol": "kfold", "inner_folds": 3}, Workload(400, 400, 5 * 2 * 320, 5 * 320)),
        ({"protocol": "site"}, Workload(400, 400, 2 * 4 * 200, 400)),
    ],
)
def test_the_work_follows_the_split(settings, expected):
    assert Workload.of(likely_folds(cohort(), SplitSettings(**settings))) == expected


def test_a_shared_backbone_counts_once_and_a_fine_tune_for_each_view_and_epoch(monkeypatch):
    monkeypatch.setattr(duration, "_pace", lambda *_: (0.02, 0.003))
    seconds = experiment_seconds(None, load_params(recipe_file("cbct")), cohort())
    assert seconds["detectors"] - seconds["grid"] == pytest.approx(400 * 24 * 0.02)
    # Each of a bag's 24 slices is scored, and 6 of them take a training step as well.
    views_s, epochs_s = (400 + 3 * 256) * 24 * 0.02, 30 * (320 * 24 * 0.001 + 256 * 6 * 0.003)
    assert seconds["paper"] == pytest.approx(START_S + views_s + epochs_s)


def test_an_experiment_is_named_only_if_it_takes_most_of_a_long_time():
    assert "about 3 hours here, and `b` alone 2 hours." in duration_words({"a": 3000, "b": 8000})
    assert "about 20 minutes here. " in duration_words({"a": 600, "b": 600})
    assert "about 1 minute here. " in duration_words({"a": 2, "b": 9})


def test_a_study_says_it_before_reading_a_scan_and_times_the_machine_once(tmp_path, checkpoints):
    sheet = phantom_sheet(tmp_path / "cohort", 16)
    study = Driven.create(tmp_path / "study", sheet, tiny_params(checkpoints / "dinov2"))
    assert "the experiments take about" in study.run("dvc", "repro", "inputs").stdout
    again = study.run("python", "-X", "importtime", "-m", "tmjoa.stages", "inputs")
    assert "the experiments take about" in again.stdout
    assert "torch" not in again.stderr
    assert "numpy" in again.stderr
