import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmjoa.errors import UserError
from tmjoa.imaging.intensity import grey_levels, low_padding


def tissue(air=6000):
    """HU-like values: muscle, fat, spongy and dense bone, and `air` voxels of air."""
    rng = np.random.default_rng(0)
    parts = [
        (40, 30, 11000),
        (-90, 30, 3000),
        (450, 170, 2500),
        (1100, 220, 2500),
        (-1000, 25, air),
    ]
    return np.rint(np.concatenate([rng.normal(*part) for part in parts]))


REFERENCE = grey_levels(tissue())


def test_levels_are_those_of_the_tissues():
    assert REFERENCE.air == pytest.approx(-1000, abs=30)
    assert REFERENCE.soft == pytest.approx(35, abs=15)
    assert 1100 < REFERENCE.bone < 1350


@given(gain=st.floats(0.001, 20), offset=st.floats(-5000, 5000))
def test_levels_follow_any_linear_grey_scale(gain, offset):
    levels = (np.array(grey_levels(tissue() * gain + offset)) - offset) / gain
    np.testing.assert_allclose(levels, REFERENCE, atol=2)


@pytest.mark.parametrize("air", [0, 20, 200, 20_000, 100_000])
def test_soft_tissue_and_bone_ignore_the_amount_of_air(air):
    levels = grey_levels(tissue(air))
    np.testing.assert_allclose(levels[1:], REFERENCE[1:], atol=12)
    assert -1300 < levels.air < -900


@pytest.mark.parametrize(
    ("value", "count"),
    [(-32768, 30_000), (-32768, 30), (-2000, 9000), (np.nan, 9000), (25_000, 700)],
)
def test_padding_and_metal_are_ignored(value, count):
    levels = grey_levels(np.concatenate([tissue(), np.full(count, value)]))
    np.testing.assert_allclose(levels, REFERENCE, atol=12)


def test_eight_bits_are_enough():
    levels = grey_levels(np.clip(np.rint((tissue() + 1000) / 14), 0, 255).astype(np.uint8))
    np.testing.assert_allclose(np.array(levels) * 14 - 1000, REFERENCE, atol=20)


def test_clipped_air_and_label_maps_are_not_padding():
    assert low_padding(np.maximum(tissue(), -1000)) is None
    assert low_padding(np.repeat([0, 1, 2, 5], [9000, 300, 200, 50])) is None


@pytest.mark.parametrize("value", [7, np.nan])
def test_a_constant_has_no_levels(value):
    with pytest.raises(UserError, match="one grey value"):
        grey_levels(np.full(100, value))
