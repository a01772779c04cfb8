import numpy as np
import pytest

from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.volume import Volume
from tmjoa.params import SliceSettings
from tmjoa.report.bearings import bearings

THREE_PLANES = SliceSettings(planes=("axial", "sagittal", "coronal"), count=1, field=0.5)


def box(x_step_mm=0.5, **options):
    return Volume(np.zeros((120,) * 3, np.uint8), np.diag([x_step_mm, 0.5, 0.5, 1]), **options)


@pytest.mark.parametrize(
    ("side", "x_step_mm", "across"),
    [
        ("right", 0.5, "RL"),
        ("left", -0.5, "LR"),  # mirrored for the model
        ("left", 0.5, "LR"),  # from a file that was a mirror image already
        ("right", -0.5, "RL"),
        (None, 0.5, "RL"),
    ],
)
def test_the_letters_are_the_patients_own_sides(side, x_step_mm, across):
    cube = box(x_step_mm)
    found = [bearings(cube, side, bag_of(cube, THREE_PLANES), index) for index in range(3)]
    letters = [each.left + each.right + each.top + each.bottom for each in found]
    assert letters == [f"{across}AP", "APSI", f"{across}SI"]
    assert (found[0].bar_mm, found[0].bar_share) == (10, pytest.approx(10 / 30))


def test_a_file_without_an_orientation_gets_no_letters():
    cube = box(oriented=False)
    assert bearings(cube, None, bag_of(cube, THREE_PLANES), 0) is None
