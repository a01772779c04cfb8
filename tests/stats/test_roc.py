import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmjoa.stats.roc import auc, sensitivity_at


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auc_counts_ordered_pairs_and_half_of_the_ties(positives, negatives):
    pairs = np.sign(np.subtract.outer(positives, negatives))
    labels = [1] * len(positives) + [0] * len(negatives)
    assert auc(labels, positives + negatives) == pytest.approx((pairs.mean() + 1) / 2)


@pytest.mark.parametrize(("labels", "scores"), [([1, 1], [0, 1]), ([], []), ([0, 1], [0, np.nan])])
def test_auc_is_nan_where_it_has_no_meaning(labels, scores):
    assert np.isnan(auc(labels, scores))


def test_the_curve_is_read_at_the_top_of_a_step_and_along_a_tie():
    labels, scores = np.array([1, 0, 1, 0], bool), np.array([3.0, 2, 2, 1])
    read = sensitivity_at(labels, scores, np.array([0, 0.25, 0.5, 1]))
    assert read.tolist() == [0.5, 0.75, 1, 1]


def test_decisions_import_no_heavy_library():
    code = "import sys, tmjoa.stats.decisions; print({'scipy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
