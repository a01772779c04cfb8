from datetime import date

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from sklearn.metrics import roc_auc_score

from tmjoa.imaging.planar.crops import crop_body, crop_head
from tmjoa.phantom.bone_scan import write_cohort
from tmjoa.phantom.bone_scan_anatomy import SHINE_THROUGH, lateral_skulls, whole_body


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return folder, write_cohort(folder, patients=100, seed=0)


@pytest.mark.parametrize(("task", "rows_each"), [("head", 2), ("body", 1)])
def test_a_patient_depends_on_the_seed_and_their_number_alone(tmp_path, task, rows_each):
    few, more, other = (
        write_cohort(tmp_path / name, patients=patients, seed=seed, task=task)
        for name, patients, seed in (("few", 2, 1), ("more", 3, 1), ("other", 2, 2))
    )
    assert few == more[: 2 * rows_each] != other
    assert ("side" in few[0]) == (task == "head")
    files = [(tmp_path / name / few[-1]["path"]).read_bytes() for name in ("few", "more", "other")]
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize(("task", "shape"), [("head", (2, 256, 256)), ("body", (2, 1024, 256))])
def test_two_libraries_read_the_same_counts_and_the_header_matches_the_row(tmp_path, task, shape):
    row = write_cohort(tmp_path, patients=1, seed=0, task=task)[0]
    scan = pydicom.dcmread(tmp_path / row["path"])
    counts = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / row["path"]))
    assert counts.shape == shape
    assert np.array_equal(counts, scan.pixel_array)
    assert (scan.Modality, scan.CountsAccumulated) == ("NM", counts.sum())
    assert (scan.PatientID, scan.PatientSex) == (row["patient"], row["sex"])
    assert date.fromisoformat(scan.StudyDate).isoformat() == row["date"]


def test_counts_are_poisson(cohort):
    folder, rows = cohort
    air = pydicom.dcmread(folder / rows[0]["path"]).pixel_array[:, :25]
    assert air.var() == pytest.approx(air.mean(), rel=0.05)


def test_the_sheet_suits_a_split_by_date_and_a_reader_study(cohort):
    _, rows = cohort
    labels = np.array([row["label"] for row in rows])
    assert 0.3 < labels.mean() < 0.5
    assert len({row["date"][:4] for row in rows}) == 6
    assert {row["synthetic"] for row in rows} == {"yes"}
    for reader in ("reader_a", "reader_b"):
        assert 0.75 < np.mean(labels == [row[reader] for row in rows]) < 0.97


def test_the_uptake_ratio_sees_most_lesions_but_not_all(cohort):
    folder, rows = cohort
    ratios = [
        crop_head(
            folder / row["path"], side=row["side"], frame=None, centre_px=None, mirrored=False
        ).uptake_ratio
        for row in rows
    ]
    assert 0.8 < roc_auc_score([row["label"] for row in rows], ratios) < 0.98


def test_a_lesion_changes_its_own_joint_and_shines_through_to_the_other_view():
    (normal, joints), (diseased, same_joints) = (
        lateral_skulls(np.random.default_rng(3), excess) for excess in ((0, 0), (0, 2))
    )
    assert np.array_equal(joints, same_joints)
    change = diseased - normal
    assert change.max(axis=(1, 2)) == pytest.approx((2 * SHINE_THROUGH, 2), rel=0.03)
    rows, columns = np.indices(change[1].shape)
    distance_px = np.hypot(columns - joints[1, 0], rows - joints[1, 1])
    assert distance_px.flat[change[1].argmax()] < 1
    assert np.abs(change[1, distance_px > 25]).max() < 1e-3


def test_a_positive_body_differs_at_a_few_joints_only():
    normal, diseased = (whole_body(np.random.default_rng(3), excess) for excess in (0, 2))
    assert (diseased - normal).min() > -1e-4
    assert 0.001 < np.mean(diseased - normal > 0.05) < 0.02


def test_every_drawn_body_can_be_cropped(tmp_path):
    rows = write_cohort(tmp_path, patients=15, seed=0, task="body")
    assert min(crop_body(tmp_path / row["path"], frame=None).confidence for row in rows) > 0.7
