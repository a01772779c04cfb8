import numpy as np
import pytest

from tests.stats.builders import QUICK, joints, part_of
from tmjoa.stats.performance import measure
from tmjoa.stats.study_size import patients_needed


@pytest.mark.parametrize("figure", ["auc", "sensitivity", "specificity"])
def test_new_studies_of_the_planned_size_have_intervals_of_the_chosen_width(figure):
    random = np.random.default_rng(0)

    def study(patients):
        return part_of(*joints(random, patients, (1.5,)), threshold=0.75)

    patients = patients_needed(study(20_000), 0.15)[figure].patients
    found = [measure(study(patients), QUICK)[0][figure] for _ in range(200)]
    assert np.mean([high - low for _, low, high in found]) == pytest.approx(0.15, rel=0.08)


def test_a_perfect_model_gives_nothing_to_plan_from():
    needs = patients_needed(part_of([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9], np.arange(4)), 0.1)
    assert [(need.expected, need.patients) for need in needs.values()] == [(1, None)] * 3
