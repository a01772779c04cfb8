import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from tests.stats.builders import QUICK, part_of, study
from tmjoa.stats.cases import Cases
from tmjoa.stats.readers import agreements, compare_readers, mcnemar


@pytest.mark.parametrize(("wins", "losses"), [(12, 4), (0, 7), (5, 5)])
def test_mcnemar_is_the_exact_test_and_ignores_duplicates(wins, losses):
    first = np.repeat([True, False, True], [wins, losses, 9])
    second = np.repeat([False, True, True], [wins, losses, 9])
    columns = (first, second, np.arange(len(first)))
    expected = pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert mcnemar(*columns) == expected
    assert mcnemar(*(np.tile(column, 2) for column in columns)) == expected


def test_a_reader_is_compared_on_the_cases_that_they_read():
    labels = [1, 1, 1, 1, 0, 0]
    readers = {"some": [0, 0, 0, None, 0, None], "none": [None] * 6}
    part = part_of(labels, [0.9, 0.9, 0.9, 0.1, 0.1, 0.9], np.arange(6))
    (found,) = compare_readers(part, Cases(range(6), labels, readers=readers), QUICK)
    assert (found.name, found.counts["cases"]) == ("some", 4)
    assert (found.reader["sensitivity"].value, found.model["accuracy"].value) == (0, 1)
    assert found.p == {"sensitivity": 0.25, "specificity": 1, "accuracy": 0.25}


def test_kappa_matches_scikit_learn():
    cases = study()[0]
    (found,) = agreements(cases, QUICK)
    assert found.kappa.value == pytest.approx(cohen_kappa_score(*cases.readers.values()))
    assert found.kappa.low < found.kappa.value < found.kappa.high
