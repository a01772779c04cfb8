from dataclasses import replace

import numpy as np
import pytest

from tests.imaging.jaw_builders import (
    CONDYLES,
    apart_mm,
    phantom_head,
    phantom_joint,
    toy_mandible,
)
from tests.imaging.scan_builders import find_joints, write_itk
from tmjoa.imaging import centres
from tmjoa.imaging.centres import Centre, find_centres
from tmjoa.imaging.markups import write_markups
from tmjoa.imaging.placement import SIDES, Missing, Placement
from tmjoa.imaging.volume import Volume
from tmjoa.parallel import map_tasks

MIRROR = np.diag([-1, 1, 1, 1])


@pytest.fixture
def searches(monkeypatch):
    """The searches of a whole scan."""
    calls, search = [], centres.search_as_stored
    monkeypatch.setattr(centres, "search_as_stored", lambda *a: calls.append(a) or search(*a))
    return calls


@pytest.fixture
def mask(tmp_path):
    return write_itk(tmp_path / "mask.nii.gz", toy_mandible())


def moved(affine, by_mm):
    return affine + np.outer([*by_mm, 0], [0, 0, 0, 1])


def one(volume, placement, **options):
    return find_centres(volume, [placement], **options)[0]


def test_a_head_gives_right_then_left_from_one_search(searches):
    scan, truth = phantom_head()
    found = find_joints(scan)
    assert [(c.side, c.source) for c in found] == [("right", "located"), ("left", "located")]
    assert all(apart_mm(c.centre_lps, truth[c.side]) < 4 and 0.5 < c.confidence < 1 for c in found)
    assert len(searches) == 1


def test_a_side_does_not_depend_on_other_placements_or_threads():
    scan, truth = phantom_head()
    alone = one(scan, Placement("left"))
    placements = [Placement("right", truth["right"]), Placement("left")]
    assert map_tasks(lambda h: find_centres(scan, h)[1], [placements] * 2, "") == [alone] * 2


def test_in_a_mirrored_head_the_sides_are_the_patients():
    scan, truth = phantom_head()
    left = one(replace(scan, affine=MIRROR @ scan.affine), Placement("left", mirrored=True))
    assert left.side == "left"
    assert apart_mm(left.centre_lps, np.multiply(truth["left"], (-1, 1, 1))) < 4


def test_a_head_without_orientation_is_refused_but_takes_coordinates(mask):
    scan, truth = phantom_head()
    scan = replace(scan, oriented=False)
    for result in [*find_joints(scan), one(scan, Placement("left", mask=mask))]:
        assert "where the patient's left is" in result.reason
    assert one(scan, Placement("left", truth["right"])).centre_lps == truth["right"]


def test_a_single_joint_without_a_side_is_refused():
    (result,) = find_joints(phantom_joint("left")[0])
    assert result.side is None
    assert "--side" in result.reason


def test_middle_skips_the_search_in_small_fields_only(searches):
    scan, _ = phantom_joint("left")
    middle = one(scan, Placement("left"), single_joint="middle")
    assert (middle.source, searches) == ("middle", [])
    assert middle.centre_lps == pytest.approx((0, 0, 0), abs=1e-6)
    assert one(phantom_head()[0], Placement("left"), single_joint="middle").source == "located"


def test_overrides_come_in_order_and_need_no_search(tmp_path, mask, searches):
    write_markups(marks := tmp_path / "a.mrk.json", {"left": (52, 14, 0)})
    placements = [
        Placement("left", (53, 15, 1), marks, mask),
        Placement("left", None, marks, mask),
        Placement("right", None, marks, mask),
    ]
    sheet, marked, masked = find_centres(phantom_head()[0], placements)
    assert sheet == Centre("left", (53, 15, 1), 1, "sheet")
    assert marked == Centre("left", (52, 14, 0), 1, "landmarks")
    assert masked.source == "mask"
    assert apart_mm(masked.centre_lps, CONDYLES["right"]) < 1.5
    assert searches == []


def test_a_mask_of_a_mirrored_head_is_mirrored_too(mask):
    left = one(phantom_head()[0], Placement("left", mask=mask, mirrored=True))
    assert apart_mm(left.centre_lps, CONDYLES["right"]) < 1.5


def test_a_side_that_the_markups_lack_is_searched_for(tmp_path):
    write_markups(marks := tmp_path / "a.mrk.json", {"left": (52, 1, 2)})
    assert one(phantom_head()[0], Placement("right", landmarks=marks)).source == "located"


@pytest.mark.parametrize(("side", "other"), [SIDES, SIDES[::-1]])
def test_a_centre_on_the_other_side_of_the_head_is_refused(tmp_path, side, other):
    scan, truth = phantom_head()
    write_markups(marks := tmp_path / "a.mrk.json", {side: truth[other]})
    for placement in Placement(side, truth[other]), Placement(side, landmarks=marks):
        assert "other side of the head" in one(scan, placement).reason
        assert one(scan, replace(placement, mirrored=True)).side == side
        assert isinstance(one(scan, replace(placement, mirrored=True)), Centre)


def test_a_centre_outside_the_scan_is_refused_and_ras_is_suspected():
    scan = Volume(np.zeros((50, 50, 50)), np.eye(4))
    assert "looks like RAS" in one(scan, Placement("left", (-20, -20, 20))).reason
    assert "outside the scan; give it in LPS" in one(scan, Placement("left", (20, 20, 90))).reason


def test_inside_the_scan_a_centre_in_ras_is_refused_and_one_without_a_joint_is_noted():
    scan, truth = phantom_joint("left")
    scan = replace(scan, affine=moved(scan.affine, (6, 8, 0) - np.array(truth)))
    assert one(scan, Placement("left", (6, 8, 0))).notes == ()
    assert "beside the joint; negate x and y" in one(scan, Placement("left", (-6, -8, 0))).reason
    (note,) = one(scan, Placement("left", (6, -10, 10))).notes
    assert note.startswith("No joint was recognised at the centre from the sheet")


@pytest.mark.parametrize("below_mm", range(11, 19, 2))
def test_a_centre_in_the_condyles_neck_is_noted(below_mm):
    scan, truth = phantom_head()
    x, y, z = one(scan, Placement("left")).centre_lps
    assert apart_mm((x, y, z), truth["left"]) < 4
    assert one(scan, Placement("left", (x, y, z - 7))).notes == ()
    (note,) = one(scan, Placement("left", (x, y, z - below_mm))).notes
    assert note.endswith("the centre from the sheet; check it.")


def test_the_mask_of_a_scan_that_lies_elsewhere_is_refused(mask):
    scan, _ = phantom_head()
    scan = replace(scan, affine=moved(scan.affine, (0, 0, 500)))
    assert "the mask lies outside the scan" in one(scan, Placement("left", mask=mask)).reason


def test_a_broken_override_costs_only_its_own_joint(tmp_path):
    placements = [Placement("right", mask=tmp_path / "gone.nrrd"), Placement("left")]
    right, left = find_centres(phantom_head()[0], placements)
    assert "gone.nrrd" in right.reason
    assert left.source == "located"


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 200), (30, 30, 30), (60, 70, 90)])
@pytest.mark.parametrize("fill", ["blank", "nan", "noise", "mask"])
def test_a_scan_without_anatomy_is_refused(shape, fill):
    noise = np.random.default_rng(0).normal(0, 300, shape)
    voxels = {"blank": 0 * noise, "nan": np.nan * noise, "noise": noise, "mask": 1 * (noise > 0)}
    result = one(Volume(voxels[fill], np.diag([1.5, 1.5, 1.5, 1])), Placement("left"))
    assert isinstance(result, Missing)
    assert "left condyle was not found" in result.reason


def test_a_voxel_size_in_another_unit_is_named():
    scan, truth = phantom_head()
    for mm_per_unit, cause in (1000, "correct the unit"), (10, "voxel size or unit is wrong"):
        shrunk = replace(scan, affine=np.diag([1 / mm_per_unit] * 3 + [1]) @ scan.affine)
        assert cause in find_joints(shrunk)[0].reason
    swollen = replace(scan, affine=np.diag([1000.0] * 3 + [1]) @ scan.affine)
    assert "correct the unit" in one(swollen, Placement("left", truth["left"])).reason


def test_the_readers_notes_reach_the_user_whether_or_not_a_joint_is_found():
    scan = replace(phantom_joint("left")[0], notes=("3 slices are missing",))
    assert one(scan, Placement("left")).notes == scan.notes
    reason = one(replace(scan, voxels=0 * scan.voxels), Placement("left")).reason
    assert "not found" in reason
    assert "3 slices are missing" in reason
