"""A sample of what `python -m benchmarks locator-slips` tries on every public head."""

import numpy as np
import pytest

from benchmarks import altered_heads as alter
from benchmarks.locator_slips import misstated, wrong_orientations
from tests.imaging.jaw_builders import phantom_head, phantom_joint
from tests.imaging.scan_builders import find_joints
from tmjoa.imaging.centres import find_centres
from tmjoa.imaging.locator import orientation
from tmjoa.imaging.placement import Placement
from tmjoa.imaging.read import read_volume
from tools.fit_locator import read_centres

SLIPS = {
    "faces backwards": np.diag([-1.0, -1, 1, 1]),
    "is upside down": np.diag([1.0, 1, -1, 1]),
    "two axes were swapped": np.eye(4)[[0, 2, 1, 3]],
}


@pytest.fixture(scope="module")
def head(public_data):
    name = "heads/thick.nrrd"
    whole = alter.whole(
        alter.Head(read_volume(public_data / name), read_centres(public_data)[name])
    )
    return alter.dental(whole, np.random.default_rng(0), 1.5)


def test_the_benchmark_tries_every_wrong_orientation():
    assert len({(move + 0).tobytes() for move in wrong_orientations()}) == 46


@pytest.mark.parametrize("slip", SLIPS)
def test_a_misoriented_head_gives_no_joint_and_the_slip_is_named(head, slip):
    right, left = find_joints(misstated(head.volume, SLIPS[slip]))
    assert right.reason == left.reason
    assert "orientation is wrong" in left.reason
    assert slip in left.reason


def test_a_head_nearer_to_another_orientation_than_to_its_own_is_refused(head):
    _, left = find_joints(alter.moved(head, (-50, 0, 0)).volume)
    assert "orientation is wrong" in left.reason


def test_a_given_centre_does_not_hide_a_wrong_orientation(head):
    move = SLIPS["is upside down"]
    given = Placement("left", tuple(move[:3, :3] @ head.centres["left"]))
    assert "is upside down" in find_centres(misstated(head.volume, move), [given])[0].reason


@pytest.mark.parametrize("single_joint", ["locate", "middle"])
def test_a_single_joint_that_faces_backwards_is_not_called_the_other_side(single_joint):
    scan = misstated(phantom_joint("left")[0], SLIPS["faces backwards"])
    assert "faces backwards" in find_centres(scan, [Placement("left")], single_joint)[0].reason


def test_a_head_stored_right_is_searched_in_one_orientation(head, monkeypatch):
    monkeypatch.delattr(orientation, "misorientation")
    for scan in head.volume, phantom_head()[0]:
        assert [joint.source for joint in find_joints(scan)] == ["located"] * 2
