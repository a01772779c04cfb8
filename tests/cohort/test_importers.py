import hashlib
import json

import numpy as np
import pytest
from PIL import Image

from tests.cohort.builders import fatal, touch, write_series, write_workbook
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.importers import deep_blue, medmnist, tmj_od3d
from tmjoa.cohort.sheet import read_sheet
from tmjoa.cohort.splits import make_folds
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume
from tmjoa.params import CohortSettings, SplitSettings


def rows_of(imported, modality="cbct"):
    sheet = read_sheet(imported.sheet, CohortSettings(modality=modality))
    assert fatal(sheet) == []
    assert len(sheet.rows) == imported.rows
    return sheet.rows


def write_medmnist(path, shape, labels=((0,), (1,))):
    images = np.random.default_rng(0).integers(0, 256, (3, 2, *shape), np.uint8)
    arrays = {f"{part}_images": images[n] for n, part in enumerate(medmnist.PARTS)}
    np.savez(path, **arrays, **{f"{part}_labels": labels for part in medmnist.PARTS})
    return images.reshape(6, *shape)


def test_medmnist_volumes_have_axial_slices_along_the_first_axis(tmp_path):
    images = write_medmnist(tmp_path / "set.npz", (4, 5, 6))
    rows = rows_of(medmnist.import_cohort(tmp_path / "set.npz", tmp_path / "out"), "volumes")
    assert [(r.split, r.label) for r in rows] == [(p, n) for p in medmnist.PARTS for n in (0, 1)]
    for row, image in zip(rows, images, strict=True):
        volume = read_volume(row.path)
        np.testing.assert_array_equal(volume.voxels, image)
        np.testing.assert_array_equal(volume.affine, np.eye(4))
        assert volume.oriented


@pytest.mark.parametrize("shape", [(5, 6), (5, 6, 3)])
def test_medmnist_pictures_keep_their_pixels(tmp_path, shape):
    images = write_medmnist(tmp_path / "set.npz", shape)
    rows = rows_of(medmnist.import_cohort(tmp_path / "set.npz", tmp_path), "images")
    with Image.open(rows[3].path) as picture:
        np.testing.assert_array_equal(picture, images[3])
    assert "not jaw joints" in rows[3].caveat


@pytest.mark.parametrize(
    ("labels", "message"), [([[0], [2]], "3 classes"), ([[0, 1], [1, 1]], "2 labels an image")]
)
def test_medmnist_sets_must_be_binary(tmp_path, labels, message):
    write_medmnist(tmp_path / "set.npz", (5, 6), labels)
    with pytest.raises(UserError, match=message):
        medmnist.import_cohort(tmp_path / "set.npz", tmp_path)


def test_an_edited_sheet_is_never_overwritten(tmp_path):
    write_medmnist(tmp_path / "set.npz", (5, 6))
    first = medmnist.import_cohort(tmp_path / "set.npz", tmp_path)
    assert medmnist.import_cohort(tmp_path / "set.npz", tmp_path) == first
    first.sheet.write_bytes(b"edited")
    with pytest.raises(UserError, match="exists and differs"):
        medmnist.import_cohort(tmp_path / "set.npz", tmp_path)
    assert first.sheet.read_bytes() == b"edited"


@pytest.mark.parametrize("importer", [medmnist, deep_blue, tmj_od3d])
@pytest.mark.parametrize("name", ["absent", "folder", "folder/file.npz"])
def test_a_wrong_source_is_named(tmp_path, importer, name):
    touch(tmp_path, "folder/file.npz")
    with pytest.raises(UserError, match=name.split("/")[-1]):
        importer.import_cohort(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "modality", "sizes", "notes"),
    [
        ("adrenalmnist3d_64", "volumes", [1188, 98, 298], 0),
        ("breastmnist", "images", [545, 78, 156], 1),  # one training image is also a test image
    ],
)
def test_real_medmnist_sets_pass_every_check(public_data, tmp_path, name, modality, sizes, notes):
    imported = medmnist.import_cohort(public_data / "medmnist" / f"{name}.npz", tmp_path)
    rows = rows_of(imported, modality)
    digests = {row.path: hashlib.sha256(row.path.read_bytes()).hexdigest() for row in rows}
    assert cross_check(rows, digests, {}) == []
    (roles,) = make_folds([row for row in rows if row.included], SplitSettings(), None).roles
    assert [roles.count(part) for part in medmnist.PARTS] == sizes
    assert len(imported.notes) == notes


def test_deep_blue(tmp_path):
    source = tmp_path / "Baseline and follow-up scans"
    expected = {
        "001_left_baseline_mirrored": ("001", "left", True, 1),
        "002_right_baseline": ("002", "right", False, 0),
        "013_baseline_left_mirrored": ("013", "left", True, 1),
        "014_left_baselne_mirrored": ("014", "left", True, 0),
        "014_scan_right": ("014", "right", False, 0),
        "015_scan_left_Mirror": ("015", "left", True, None),
        "016_let_baseline_mir.rored": ("016", "left", True, 1),
        "017_left_baseline": ("017", "left", False, 1),
    }
    later = ["1_let_followup_mirrored", "2_left_followup_mir.rored", "2_right_FU_C", "3_scan_right"]
    touch(source / "Baseline", *(f"{name}.nrrd" for name in expected))
    touch(source / "Baseline", "018_baseline.nrrd", "018_right_followup.nrrd")
    touch(source / "FollowUp", *(f"{name}.nrrd" for name in (*later, "004_right_followup_seg")))
    labels = [[1, 1], [2, 0], [13, 1], [14, 0], [15, "?"], [16, 1], [17, 1], [99, 0]]
    write_workbook(source / "clinical.xlsx", data=[["Patient", "Baseline_Health_status"], *labels])

    imported = deep_blue.import_cohort(source, tmp_path / "out")
    rows = rows_of(imported)
    assert {r.path.stem: (r.patient, r.side, r.mirrored, r.label) for r in rows} == expected
    assert all("inherits its patient's" in row.caveat for row in rows)
    parts = [
        *("row 6, is not read", "017_left_baseline.nrrd is taken as not mirrored"),
        *("018_baseline.nrrd is left out", "018_right_followup.nrrd is left out"),
        *("seg.nrrd is left out", "baseline's: 4.", "no part: 015.", "no baseline scan: 099."),
    ]
    assert all(part in note for part, note in zip(parts, imported.notes, strict=True))
    assert (tmp_path / "out/import-notes.txt").read_text("utf-8").splitlines() == imported.notes


def test_deep_blue_keeps_one_scan_of_a_joint_and_no_disputed_label(tmp_path):
    touch(
        tmp_path, "1_left_baseline.nrrd", "1_left_baseline_mirrored.nrrd", "2_right_baseline.nrrd"
    )
    (tmp_path / "labels.csv").write_bytes(b"Patient,Baseline_Health_status\n1,1\n2,0\n2,1\n")
    rows = rows_of(deep_blue.import_cohort(tmp_path, tmp_path / "out"))
    assert [row.included for row in rows] == [True, False, False]


def annotate(file, *labels, points=((12, 4), (18, 10)), nested=False):
    shapes = {"shapes": [{"label": label, "points": points} for label in labels]}
    content = {"frames": [{"shapes": []}, shapes]} if nested else shapes
    file.write_text(json.dumps(content), encoding="utf-8")


def test_tmj_od3d_centre_is_the_voxel_that_was_boxed(tmp_path):
    patient = tmp_path / "set/TMJ00001"
    voxels = np.zeros((31, 16, 20))
    voxels[20, 7, 15] = 1000
    numbers = [number for number in range(1, 31) if number != 3]
    write_series(patient, numbers, voxels, PatientSex="F", PatientAge="034Y")
    annotate(patient / "L label.json", "4-L-23-17")
    annotate(patient / "R-label.json", "0-R-19-22", points=[[6, 10], [2, 4]], nested=True)
    imported = tmj_od3d.import_cohort(tmp_path / "set", tmp_path / "out")
    right, left = rows_of(imported)
    assert imported.notes == []
    assert (right.side, right.label, right.centre_lps) == ("right", 0, (-12, -3, 59))
    assert (left.side, left.label, left.sex, left.age) == ("left", 1, "F", 34)
    volume = read_volume(left.path)
    brightest = np.unravel_index(volume.voxels.argmax(), volume.voxels.shape)
    np.testing.assert_allclose((volume.affine @ (*brightest[::-1], 1))[:3], left.centre_lps)


@pytest.mark.parametrize(
    ("finding", "expected"),
    [(None, [0, 1, 1, 1, None]), (1, [0, 0, 1, 0, 0]), (5, [0, 0, 1, 1, 0]), (6, [0, 0, 0, 0, 1])],
)
def test_tmj_od3d_targets(tmp_path, finding, expected):
    for number, findings in enumerate([["0"], ["4"], ["1,5"], ["2", "5"], ["6"]]):
        write_series(tmp_path / f"TMJ0000{number}")
        annotate(tmp_path / f"TMJ0000{number}/L-label.json", *(f"{f}-L-1-3" for f in findings))
    imported = tmj_od3d.import_cohort(tmp_path, tmp_path / "out", finding)
    assert [row.label for row in rows_of(imported)] == expected
    assert sum("right is left out: it has no label file" in n for n in imported.notes) == 5
    with pytest.raises(UserError, match="no finding 7"):
        tmj_od3d.import_cohort(tmp_path, tmp_path / "out", 7)


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (["0-L-1-3", "4-L-295"], "'4-L-295' is malformed"),
        (["7-L-1-3"], "is malformed"),
        (["4-R-1-3"], "names the other side"),
        (["4-L-295-325"], "outside the scan"),
        (["4-L-3-7"], "slices are missing through the joint"),
        ([], "holds no box"),
        (None, "does not hold boxes"),
    ],
)
def test_tmj_od3d_doubtful_joints_are_excluded_with_their_reason(tmp_path, labels, reason):
    write_series(tmp_path / "TMJ00001", [1, 2, 3, 4, 6, 7, 8])
    (tmp_path / "TMJ00002").mkdir()
    file = tmp_path / "TMJ00001/L-label.json"
    file.write_bytes(b'{"shapes": [')
    if labels is not None:
        annotate(file, *labels)
    imported = tmj_od3d.import_cohort(tmp_path, tmp_path / "out")
    (row,) = rows_of(imported)
    assert reason in row.exclude
    assert reason in imported.notes[1]
    assert imported.notes[2].startswith("TMJ00002 is left out")


def test_tmj_od3d_boxes_on_the_wrong_sides_are_pointed_out(tmp_path):
    write_series(tmp_path / "TMJ00001")
    annotate(tmp_path / "TMJ00001/R-label.json", "0-R-1-3")
    annotate(tmp_path / "TMJ00001/L-label.json", "0-L-1-3", points=[[2, 4], [6, 10]])
    (note,) = tmj_od3d.import_cohort(tmp_path, tmp_path / "out").notes
    assert "not on the patient's left" in note
