"""A bundle of each released format opens with the predictions that it gave when it was made.

Never remake a fixture or change its figures. `bundle-1` blends an attention head, a logistic head
and a fine-tune on a tiny random backbone, trained on synthetic joints.
"""

import pytest

import tmjoa
from tests.conftest import REPOSITORY

FIXTURES = REPOSITORY / "tests" / "fixtures"


@pytest.mark.parametrize(("side", "probability"), [("right", 0.233934), ("left", 0.229619)])
def test_format_1_gives_the_same_predictions(side, probability):
    scan = FIXTURES / "synthetic-joint.nii.gz"
    (result,) = tmjoa.predict(FIXTURES / "bundle-1", [scan], side=side)
    assert result.probability == pytest.approx(probability, abs=1e-4)
    assert (round(result.threshold, 6), result.positive) == (0.263885, False)
    assert result.flags == ("Its voxels are 1.5 mm; the model learned from 0.4 to 0.5 mm.",)
