"""From a scan to its boxes: the right side, and a note wherever a box is in doubt."""

from dataclasses import replace

import numpy as np
import pytest

from tests.imaging.jaw_builders import phantom_head, phantom_joint
from tests.imaging.scan_builders import write_itk
from tmjoa.imaging.joints import cut_joints
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import SIDES, Missing, Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.params import ResampleSettings

MIRROR = np.diag([-1, 1, 1, 1])
WAYS = ["located", "middle", "sheet"]


def cut(scan, *placements, way="located"):
    single_joint = "middle" if way == "middle" else "locate"
    return cut_joints(scan, placements, ResampleSettings(spacing_mm=2, single_joint=single_joint))


def cut_as(stored, side, way, *, mirrored=False, flipped=False, oriented=True):
    """Cut the phantom's joint of the side `stored`, whose file may be a mirror image of it."""
    scan, centre = phantom_joint(stored)
    move = MIRROR if flipped else np.eye(4)
    scan = replace(scan, affine=move @ scan.affine, oriented=oriented)
    given = tuple(move[:3, :3] @ centre) if way == "sheet" else None
    return cut(scan, Placement(side, given, mirrored=mirrored), way=way)[0]


def assert_same_box(case, expected):
    assert np.abs(case.box.voxels.astype(int) - expected.box.voxels).mean() < 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("side", "other"), [SIDES, SIDES[::-1]])
def test_a_single_joint_of_the_other_side_is_refused(side, other, way):
    assert cut_as(side, side, way).origin.notes == ()
    reason = cut_as(other, side, way).reason
    assert f"given as the {side} one looks like a {other} one" in reason
    assert "`mirrored`" in reason


@pytest.mark.parametrize("way", WAYS)
def test_a_mirrored_joint_needs_its_mark_and_no_other_joint_may_have_it(way):
    marked = cut_as("left", "left", way, flipped=True, mirrored=True)
    assert_same_box(marked, cut_as("left", "left", way))
    assert "clear `mirrored`" in cut_as("left", "left", way, mirrored=True).reason


@pytest.mark.parametrize("flipped", [False, True])
def test_a_file_without_orientation_is_mirrored_by_its_anatomy(flipped):
    case = cut_as("left", "left", "middle", flipped=flipped, oriented=False)
    assert case.side == "left"
    assert_same_box(case, cut_as("left", "left", "middle"))


def test_one_joint_is_never_both_the_left_and_the_right():
    scan, centre = phantom_joint("left")
    right, left = cut(scan, Placement("right"), Placement("left"))
    assert (type(right), type(left)) == (Missing, Prepared)
    head, centres = phantom_head()
    for both in [
        cut(scan, Placement("right", mirrored=True), Placement("left")),
        cut(replace(scan, oriented=False), Placement("right"), Placement("left", centre)),
        cut(replace(head, oriented=False), *(Placement(s, centres["left"]) for s in SIDES)),
    ]:
        assert ["both the left and the right" in case.reason for case in both] == [True] * 2


def test_a_sound_head_has_no_notes():
    assert [case.origin.notes for case in cut(phantom_head()[0], Placement())] == [(), ()]


def test_a_box_mostly_outside_the_field_is_noted():
    scan, centre = phantom_joint("left")
    k, j, i = np.linalg.solve(scan.affine, (*centre, 1))[2::-1].astype(int)
    corner = replace(scan, voxels=scan.voxels[: k + 8, : j + 8, : i + 8])
    doubt, note = cut(corner, Placement("left", centre))[0].origin.notes
    assert doubt.startswith("No joint was recognised at the centre")
    assert note.startswith("Most of the box lies outside the scanned field")


def test_a_joint_is_noted_as_doubtful_before_noise_hides_it():
    scan, _ = phantom_joint("left")
    noise = scan.voxels.std() * np.random.default_rng(0).standard_normal(scan.voxels.shape)
    found_at, lost_at = 0, 8
    for _ in range(5):
        strength = (found_at + lost_at) / 2
        (case,) = cut(replace(scan, voxels=scan.voxels + strength * noise), Placement("left"))
        if isinstance(case, Missing):
            lost_at = strength
        else:
            found_at, faintest = strength, case.origin
    assert 0.5 <= faintest.confidence < 0.59
    assert faintest.notes == ("The left condyle was barely recognised; check its centre.",)


def test_memory_that_runs_out_after_reading_is_named(tmp_path):
    path = write_itk(tmp_path / "joint.nrrd", phantom_joint("left")[0])
    # A box of a petabyte, which the settings' own limits would not allow.
    settings = ResampleSettings().model_copy(update={"spacing_mm": 0.0005})
    (case,) = MODALITIES["cbct"].prepare(path, None, [Placement("left")], settings)
    assert "too little free memory" in case.reason
