import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.cohort.builders import fatal, touch, write_series, write_workbook
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.importers import deep_blue, medmnist, tmj_od3d
from tmjoa.cohort.sheet import read_sheet
from tmjoa.cohort.splits import make_folds
from tmjoa.errors import UserError
from tmjoa.experiments.cases import as_cases
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.read import read_volume
from tmjoa.params import CohortSettings, ResampleSettings, SplitSettings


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
    tokens = {row.patient: row.path.name for row in rows}
    (roles,) = make_folds([row for row in rows if row.included], SplitSettings(), tokens, {}).roles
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
        "017_right_baseline_not_mirrored": ("017", "right", False, 1),
    }
    later = ["1_let_followup_mirrored", "2_left_followup_mir.rored", "2_right_FU_C", "3_scan_right"]
    touch(source / "Baseline", *(f"{name}.nrrd" for name in expected))
    touch(source / "Baseline", "018_baseline.nrrd", "018_right_followup.nrrd")
    touch(source / "Baseline", "002_right_baseline-label.nrrd", "017_left_baseline.seg.nrrd")
    touch(source / "FollowUp", *(f"{name}.nrrd" for name in (*later, "004_right_followup_seg")))
    labels = [[1, 1], [2, 0], [13, 1], [14, 0], [15, "?"], [16, 1], [17, 1], [99, 0]]
    write_workbook(source / "clinical.xlsx", data=[["Patient", "Baseline_Health_status"], *labels])

    imported = deep_blue.import_cohort(source, tmp_path / "out")
    rows = rows_of(imported)
    assert {r.path.stem: (r.patient, r.side, r.mirrored, r.label) for r in rows} == expected
    assert all("inherits its patient's" in row.caveat for row in rows)
    parts = [
        *("row 6, is not read", "002_right_baseline-label.nrrd is left out"),
        *("017_left_baseline.nrrd is taken as not mirrored", "baseline.seg.nrrd is left out"),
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
    annotate(patient / "L label.json", "5-L-23-17")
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
    [
        (None, [0, None, 1, 1, None]),
        (1, [0, 0, 1, 0, 0]),
        (5, [0, 0, 1, 1, 0]),
        (6, [0, 0, 0, 0, 1]),
    ],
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


def test_tmj_od3d_writes_its_findings_and_follows_the_dc_tmd_unless_told(tmp_path):
    for number, findings in enumerate(["0", "4", "2", "1,4"]):
        write_series(tmp_path / f"TMJ0000{number}")
        annotate(tmp_path / f"TMJ0000{number}/L-label.json", f"{findings}-L-1-3")
    imported = tmj_od3d.import_cohort(tmp_path, tmp_path / "out")
    rows = read_sheet(imported.sheet, CohortSettings(findings=["erosion", "flattening"])).rows
    assert [(row.label, row.aside, *row.findings.values()) for row in rows] == [
        *((0, False, 0, 0), (None, True, 0, 1), (None, True, 0, 0), (1, False, 1, 1))
    ]
    wide = tmj_od3d.import_cohort(tmp_path, tmp_path / "wide", any_finding=True)
    assert [row.label for row in rows_of(wide)] == [0, 1, 1, 1]
    assert "Unlike the DC/TMD" in wide.advice[0]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (["0-L-1-3", "4-L-295"], "'4-L-295' is malformed"),
        (["7-L-1-3"], "is malformed"),
        (["4-R-1-3"], "names the other side"),
        (["4-L-295-325"], "outside the scan"),
        (["4-L-3-7"], "4.0 mm of slices are missing through the joint"),
        ([], "holds no box"),
        (None, "does not hold boxes"),
    ],
)
def test_tmj_od3d_doubtful_joints_are_excluded_with_their_reason(tmp_path, labels, reason):
    write_series(tmp_path / "TMJ00001", [1, 2, 3, 4, 7, 8])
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


@pytest.mark.parametrize(
    "label",
    ["1,3-1-3", "1,3-RL-1-3", "1,3-L-1-3\\", "1,3_l_1_3", "1, 3 L 1 3", "1,3--L-1\N{EN DASH}3 "],
)
def test_tmj_od3d_labels_as_they_were_typed(tmp_path, label):
    write_series(tmp_path / "TMJ00001")
    annotate(tmp_path / "TMJ00001/L-label.json", label)
    (row,) = rows_of(tmj_od3d.import_cohort(tmp_path, tmp_path / "out", finding=3))
    assert (row.side, row.label, row.exclude, row.centre_lps[2]) == ("left", 1, None, 96)


def test_tmj_od3d_metadata_gives_demographics_and_checks_the_boxes(tmp_path):
    for number, label in enumerate(["1,5-L-1-3", "0-L-1-3", "5-L-1-3"], start=1):
        write_series(tmp_path / f"tmj/TMJ0000{number}")
        annotate(tmp_path / f"tmj/TMJ0000{number}/L-label.json", label)
    (tmp_path / "TMJO3d_metadata.csv").write_text(
        "anonymous_id,patient_sex,age_group,age_years,selected_slice_count,label_L,label_R\n"
        "TMJ00001,F,30-39,34,3,1|5,\nTMJ00002,M,60-69,61,3,2,0\nTMJ00003,,,,151,4|5,\n"
        "TMJ00004,F,20-29,20,111,0,0\n",
        encoding="utf-8-sig",
    )
    imported = tmj_od3d.import_cohort(tmp_path / "tmj", tmp_path / "out")
    assert [(r.side, r.sex, r.age, r.label, r.exclude) for r in rows_of(imported)] == [
        ("left", "F", 34, 1, None),
        ("right", "M", 61, 0, "it has a label in the metadata, but no box to give its centre"),
        ("left", "M", 61, 0, "the metadata lists [2] and its boxes [0]"),
        ("left", None, None, 1, None),
    ]
    for part in ("has 3 slices, and the metadata lists 151", "same label", "folder (1): TMJ00004"):
        assert part in " ".join(imported.notes)


def test_tmj_od3d_joints_with_small_gaps_are_kept_flagged_and_counted(tmp_path):
    voxels = np.random.default_rng(0).integers(0, 2000, (41, 16, 20))
    for number, missing in enumerate([(), (20,), (20, 21, 22), (2, 3, 4)], start=1):
        folder = tmp_path / f"TMJ0000{number}"
        write_series(folder, [n for n in range(1, 41) if n not in missing], voxels)
        annotate(folder / "L-label.json", "5-L-17-23")
    imported = tmj_od3d.import_cohort(tmp_path, tmp_path / "out")
    rows = rows_of(imported)
    assert [(row.included, row.allow_gaps) for row in rows] == [
        *((True, False), (True, True), (False, False), (True, False))
    ]
    assert imported.notes[-1].startswith("1 of the 3 usable joints have slices missing")
    assert rows[1].caveat.startswith("TMJ-OD3D: 1 of the 3 usable joints")

    def cut(row):
        settings = ResampleSettings(spacing_mm=2)
        return MODALITIES["cbct"].prepare(row.path, None, [row.placement], settings)[0]

    kept = [row for row in rows if row.included]
    origins = [cut(row).origin for row in kept]
    assert any("1 slices are missing" in note for note in origins[1].notes)
    assert as_cases(kept, origins).slice_count == [40, 39, 37]
    assert "missing through the joint" in cut(replace(rows[1], allow_gaps=False)).reason
