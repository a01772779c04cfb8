import numpy as np
import pytest

from tests.stats.builders import QUICK, joints, part_of
from tmjoa.stats.cases import Cases
from tmjoa.stats.roc import auc
from tmjoa.stats.subgroups import permutation_test, subgroups


def test_factors_levels_and_a_subgroup_with_one_class():
    random = np.random.default_rng(0)
    labels, (scores,), patient = joints(random, 200, (2.5,))
    male = patient % 2 == 1
    scores[male] = random.normal(size=male.sum())
    ages = np.array([19.9, 20, 100, np.nan])[patient // 2 % 4]
    site = np.where(labels & (patient < 20), "only ill", "mixed")
    cases = Cases(patient, labels, age=ages, sex=np.where(male, "male", "female"), site=site)
    found = {f.name: f for f in subgroups(part_of(labels, scores, patient), cases, QUICK)}

    bands = ["under 20", "20 to 39", "60 and over"]
    assert list(found) == ["Age", "Sex", *(f"Sex, age {band}" for band in bands), "Site"]
    assert [(g.level, g.counts["cases"]) for g in found["Age"].subgroups] == [
        (b, 100) for b in bands
    ]
    men = found["Sex"].subgroups[1]
    assert men.performance["auc"].value == auc(labels[male], scores[male])
    assert men.p_versus_rest < 1e-6
    assert (found["Sex"].p, found["Sex"].p_holm) == pytest.approx((1 / 201, 5 / 201))
    assert found["Age"].p > 0.05
    assert np.isnan([found["Site"].p, found["Site"].subgroups[1].performance["auc"].value]).all()


def test_the_permutation_test_holds_its_level_with_correlated_joints():
    random, p_values = np.random.default_rng(0), []
    for _ in range(500):
        labels, scores, patient = joints(random, 60, (1.2,))
        level = random.choice(["a", "b", "c"], 60, p=[0.5, 0.3, 0.2])[patient]
        p_values.append(permutation_test(part_of(labels, scores, patient), level, QUICK))
    print(f"false alarms: {np.mean(np.array(p_values) < 0.05)}")
    assert 0.025 <= np.mean(np.array(p_values) < 0.05) <= 0.075
