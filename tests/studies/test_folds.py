"""The split as a fine-tune that is fitted once sees it."""

import pytest

from tmjoa.errors import UserError
from tmjoa.params import FinetuneSettings
from tmjoa.study.folds import Folds

ONCE = FinetuneSettings(slices="axial", backbone="tiny", cross_validate=False)


def in_pairs(*labels):
    """Each two cases are an inner fold."""
    cases = range(len(labels))
    roles, inner = ["val"] * len(labels), [case // 2 for case in cases]
    return Folds(list(map(str, cases)), list(labels), list(cases), [roles], [inner], True, False)


def test_it_validates_on_the_first_inner_fold_that_has_both_classes():
    train, val = in_pairs(0, 0, 0, 1, 1, 0).of(ONCE).parts(0, 0)
    assert (train.cases, val.cases) == ([0, 1, 4, 5], [2, 3])


def test_without_such_a_fold_it_stops_before_training():
    with pytest.raises(UserError, match=r"Lower split\.inner_folds"):
        in_pairs(0, 0, 1, 1, 0, 0, 1, 1).of(ONCE)
