import numpy as np
import pytest

from tests.stats.builders import QUICK
from tmjoa.stats.analysis import analyse
from tmjoa.stats.cases import Cases
from tmjoa.stats.decisions import Outcome

PATIENT = np.arange(200).repeat(2)
LABELS = PATIENT % 2 == 1
HOLDOUT = np.where(PATIENT < 120, "train", "test")


def analysed(roles, scores=0.5, **columns):
    outcomes = {"model": Outcome.fixed(scores + np.zeros(400), 0.5)}
    return analyse(Cases(PATIENT, LABELS, **columns), [roles], outcomes, QUICK)


@pytest.mark.parametrize("roles", [HOLDOUT, ["test"] * 400])
def test_a_telling_column_is_found_and_a_constant_one_left_out(roles):
    voxel_mm = np.where(LABELS, 0.3, np.where(PATIENT % 4, 0.1, 0.5))  # no straight line fits it
    found = analysed(roles, voxel_mm=voxel_mm, site=["one"] * 400).shortcuts
    assert {name: auc.value for name, auc in found.items()} == {"Voxel size": 1}


@pytest.mark.parametrize("roles", [HOLDOUT, ["test"] * 400])
def test_a_site_per_patient_cannot_leak_the_label(roles, monkeypatch):
    monkeypatch.setattr("tmjoa.stats.cases.MAX_LEVELS", 200)
    assert analysed(roles, site=PATIENT).shortcuts["Site"].value == 0.5


def test_a_model_that_only_knows_the_scanner_falls_to_chance_within_scanners():
    first = LABELS ^ (PATIENT % 5 == 0)
    analysis = analysed(HOLDOUT, scores=first, scanner=np.where(first, "A", "B"))
    assert analysis.performance["test"]["model"]["auc"].value == pytest.approx(0.8)
    assert analysis.shortcuts["Scanner"].value == pytest.approx(0.8)
    assert {k: aucs[0].value for k, aucs in analysis.scanner_aucs.items()} == {"A": 0.5, "B": 0.5}


def test_a_telling_site_is_found_although_each_fold_leaves_one_out():
    site = np.where(LABELS ^ (PATIENT % 5 == 0), "A", "B")
    roles = [np.where(site == name, "test", "train") for name in "AB"]
    flat = np.full((2, 400), 0.5)
    outcomes = {"model": Outcome(flat, (), flat[:, 0], flat[:, None])}
    analysis = analyse(Cases(PATIENT, LABELS, site=site), roles, outcomes, QUICK)
    assert analysis.shortcuts["Site"].value == pytest.approx(0.8, abs=0.06)


def test_a_slice_count_that_tells_the_label_is_found():
    slice_count = np.where(LABELS ^ (PATIENT % 5 == 0), 111, 151)
    found = analysed(HOLDOUT, slice_count=slice_count).shortcuts
    assert found["Slice count"].value == pytest.approx(0.8)
