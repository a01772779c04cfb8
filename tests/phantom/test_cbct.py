import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, stats

from tests.phantom.joints import hu_at, millimetres_from_centre
from tmjoa.errors import UserError
from tmjoa.phantom.cbct import SIGNS, diagnose, draw_patient, make_head, make_joint, write_cohort
from tmjoa.phantom.lesions import REACH_MM, draw_lesions
from tmjoa.phantom.scanner import SCANNERS


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return folder, write_cohort(folder, patients=6, seed=0)


def test_files_hold_the_joints_that_make_joint_returns(cohort):
    folder, rows = cohort
    assert {row["scanner"] for row in rows} == {scanner.name for scanner in SCANNERS}
    for row in rows:
        joint = make_joint(0, int(row["patient"][1:]), row["side"])
        image = sitk.ReadImage(folder / row["path"])
        assert np.array_equal(sitk.GetArrayFromImage(image), joint.voxels)
        place = image.TransformIndexToPhysicalPoint((3, 20, 50))
        assert place == pytest.approx((joint.affine @ (3, 20, 50, 1))[:3], abs=1e-4)
        assert (row["label"], row["grade"], row["synthetic"]) == (joint.label, joint.grade, "yes")
        assert bool(row["findings"]) == row["label"]


def test_a_patient_is_the_same_bytes_in_a_smaller_cohort(cohort, tmp_path):
    folder, rows = cohort
    fewer = write_cohort(tmp_path, patients=2, seed=0)
    assert fewer == rows[:4]
    for row in fewer:
        assert (tmp_path / row["path"]).read_bytes() == (folder / row["path"]).read_bytes()
    assert not np.array_equal(make_joint(1, 0, "left").voxels, make_joint(0, 0, "left").voxels)


def test_file_size_depends_on_the_scanner_alone(cohort):
    folder, rows = cohort
    assert len({(row["scanner"], row["label"]) for row in rows}) > len(SCANNERS)
    assert len({(folder / row["path"]).stat().st_size for row in rows}) == len(SCANNERS)


def test_labels_are_correlated_within_a_patient_and_with_nothing_else():
    count = 3000
    labels = np.array([[bool(diagnose(0, n, side)[1]) for side in SIGNS] for n in range(count)])
    assert labels.mean(axis=0) == pytest.approx([0.4, 0.4], abs=0.03)
    assert np.corrcoef(labels.T)[0, 1] == pytest.approx(0.49, abs=0.06)
    patients = [draw_patient(0, n) for n in range(count)]
    traits = [
        [p.age, p.sex == "F", p.site == "north", p.scanner.spacing_mm, p.anatomy.marrow_hu]
        for p in patients
    ]
    for trait, side in itertools.product(np.array(traits).T, labels.T):
        assert stats.pearsonr(trait, side.astype(float)).pvalue > 0.001


def test_grades_change_how_ill_a_joint_is_but_not_its_label():
    default = [diagnose(0, n, "left")[0] for n in range(60)]
    assert set(default) == {"none", "mild", "moderate", "severe"}
    mild = [diagnose(0, n, "left", ["mild"])[0] for n in range(60)]
    assert mild == ["none" if grade == "none" else "mild" for grade in default]


@pytest.mark.parametrize("grades", [[], ["mild", "awful"]])
def test_unknown_grades_are_refused(grades, tmp_path):
    with pytest.raises(UserError, match="mild, moderate, severe"):
        write_cohort(tmp_path, patients=1, seed=0, grades=grades)


@pytest.mark.parametrize("scanner", SCANNERS, ids=lambda scanner: scanner.name)
@pytest.mark.parametrize("side", SIGNS)
def test_lesions_change_nothing_but_the_condyle(scanner, side):
    lesions = draw_lesions(np.random.default_rng(0), "severe")
    ill = make_joint(0, 3, side, lesions, scanner=scanner, with_mask=True)
    well = make_joint(0, 3, side, [], scanner=scanner, with_mask=True)
    assert (ill.label, well.label) == (1, 0)
    assert np.array_equal(ill.affine, well.affine)
    assert ill.centre_lps == well.centre_lps
    change = np.abs(ill.voxels.astype(int) - well.voxels) / scanner.gain
    assert millimetres_from_centre(ill, change > 0).max() < REACH_MM + 1  # blur adds a voxel
    assert not well.lesion_mask.any()
    assert np.median(change[ill.lesion_mask]) > 300
    assert change[~ndimage.binary_dilation(ill.lesion_mask, np.ones((3, 3, 3)))].max() < 170


@pytest.mark.parametrize("scanner", SCANNERS, ids=lambda scanner: scanner.name)
@pytest.mark.parametrize(("side", "outwards"), [("left", 1), ("right", -1)])
@pytest.mark.parametrize("patient", range(3))
def test_anatomy_lies_the_right_way_round_in_lps(scanner, side, outwards, patient):
    joint = make_joint(0, patient, side, [], scanner=scanner)
    steps = np.arange(0, 21, 0.25)[:, None]

    def ray(start, direction):
        offsets = (np.array(start) + steps * direction) * (outwards, 1, 1)
        return hu_at(joint, scanner, offsets)

    assert 0 < np.abs(joint.centre_lps).max() < 4
    assert 150 < ray((0, 0, 0), (0.1, 0, 0)).mean() < 550  # marrow
    bone_above = ndimage.label(ray((0, 0, 0), (0, 0, 0.45)) > 600)[1]
    assert bone_above >= 2  # cortex, joint space, fossa
    assert ray((0, 0, 0), (0, 0.8, 0)).min() < -800  # the ear canal is behind
    assert ray((0, 0, 0), (0, -1, 0)).min() > -400
    assert ray((0, -20, -18), (0, 1, 0)).max() > 800  # the neck runs down and forwards
    # The canal opens outwards, and ends in the petrous bone.
    assert ray((19, 5, 0), (0, 0.75, 0)).max() < 400
    assert ray((-19, 5, -5), (0, 0.75, 0)).max() > 1000


def test_a_head_scan_holds_both_joints_with_their_own_labels(tmp_path):
    rows = write_cohort(tmp_path, patients=2, seed=19, heads=1)
    assert rows[0]["path"] == rows[1]["path"]
    assert len(list(tmp_path.rglob("P*"))) == 3
    head = make_head(19, 0, with_mask=True)
    image = sitk.ReadImage(tmp_path / rows[0]["path"])
    assert np.array_equal(sitk.GetArrayFromImage(image), head["left"].voxels)
    assert 90 < head["left"].centre_lps[0] - head["right"].centre_lps[0] < 115
    assert sorted(joint.label for joint in head.values()) == [0, 1]
    for row in rows[:2]:
        joint = head[row["side"]]
        assert row["label"] == joint.label == joint.lesion_mask.any()
        assert (millimetres_from_centre(joint, joint.lesion_mask) < REACH_MM).all()
        across = np.arange(-6, 6, 0.25)[:, None] * (0, 1, 0)
        assert hu_at(joint, draw_patient(19, 0).scanner, across).max() > 800
