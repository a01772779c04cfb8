"""The right scan, side and id for each row, and no patient in a caveat."""

from pathlib import Path

import nibabel
import numpy as np
import pytest

from tests.cohort.builders import fatal, read
from tmjoa.cohort.caveats import WITHHELD
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.rows import Row
from tmjoa.cohort.sheet import read_sheet
from tmjoa.cohort.side_names import named_side
from tmjoa.cohort.table import write_csv
from tmjoa.imaging.header import Header
from tmjoa.params import CohortSettings


def against_headers(patients, dicom_ids, **settings):
    rows = [Row(n, patient, Path(f"/{n}")) for n, patient in enumerate(patients, start=2)]
    headers = {row.scan: Header(patient_id=i) for row, i in zip(rows, dicom_ids, strict=True)}
    return cross_check(rows, {}, headers, CohortSettings(**settings))


def stopped(problems):
    return [problem.line for problem in problems if problem.fatal]


@pytest.mark.parametrize("form", ["P{}", "{:04}"])
def test_headers_that_name_other_patients_of_the_sheet_stop_the_study(form):
    patients, ids = [form.format(n).lstrip("0") for n in range(1, 31)], range(1, 32)
    ids = [form.format(n) for n in ids]
    assert stopped(against_headers(patients, ids[:-1])) == []
    shifted = against_headers(patients, ids[1:])
    assert stopped(shifted) == list(range(2, 31))
    assert "shifted" in shifted[0].message
    assert "anonymised" not in " ".join(map(str, shifted))
    assert stopped(against_headers(patients, [ids[1], ids[0], *ids[2:-1]])) == [2, 3]
    assert stopped(against_headers(patients, ids[1:], compare_ids=False)) == []


@pytest.mark.parametrize(
    "ids", [["1"] * 8, ["ANONYMOUS"] * 2 + list("stuvwx"), ["2", *map(str, range(901, 908))]]
)
def test_anonymised_ids_stop_nothing_and_join_nobody(ids):
    problems = against_headers(list("12345678"), ids)
    assert stopped(problems) == []
    assert not any("same DICOM patient id" in problem.message for problem in problems)


def test_two_ids_with_one_dicom_id_are_pointed_out_and_a_lost_zero_stops():
    problems = against_headers(["a", "b", "0042", "42", "c"], ["H1", "H1", "H2", "H2", "H3"])
    shared = [p for p in problems if "same DICOM patient id" in p.message]
    assert [(problem.line, problem.fatal) for problem in shared] == [(3, False), (5, True)]


def sheet_of(folder, pairs, **settings):
    lines = [f"{patient},{name}.nii,left,1" for patient, name in pairs]
    return read(folder, "\n".join(["patient,path,side,label", *lines]), **settings)


def test_files_named_after_other_patients_of_the_sheet_stop_the_study(tmp_path):
    pairs = [(f"P{n}", f"scans/P{n + 1}/cbct") for n in range(1, 5)]
    assert stopped(sheet_of(tmp_path, pairs).problems) == [2, 3, 4]
    assert sheet_of(tmp_path, pairs, compare_ids=False).problems == []


@pytest.mark.parametrize(
    "pairs",
    [
        [("1", "scan_2"), ("2", "scan_3"), ("3", "scan_1")],
        [("101", "102/101"), ("102", "102/102"), ("2021", "2021"), ("103", "2021/103")],
        [("101", "img_102"), ("102", "img_700"), ("103", "img_701")],
        [("P-2", "P-2"), ("P-2-b", "P-2-b")],
        [("007", "a"), ("7", "b"), ("010", "c")],
        [("007", "007"), ("7", "7")],
    ],
)
def test_sound_names_and_ids_stop_nothing(tmp_path, pairs):
    assert sheet_of(tmp_path, pairs).problems == []


@pytest.mark.parametrize(
    ("rows", "sign"),
    [
        ("0042,0042_a.nii,L,1,,\n42,0042_b.nii,R,1,,", "id in its scan's name"),
        ("P-01,a.nii,L,1,2021-03-04,34\nP1,b.nii,R,1,2021-03-04,34", "date, age and sex"),
        ("42,a.nii,L,1,2021-03-04,34\n42.0,b.nii,R,1,2021-03-04,34", "date, age and sex"),
        ("0042,a.nii,L,1,,\n42,a.nii,R,1,,", "the same scan"),
    ],
)
def test_ids_that_differ_by_a_slip_stop_where_more_is_alike(tmp_path, rows, sign):
    problems = fatal(read(tmp_path, f"patient,path,side,label,date,age\n{rows}"))
    assert any(text.startswith("row 3") and sign in text for text in problems)


@pytest.mark.parametrize(
    ("right", "left"),
    [("42_R", "42_L"), ("R042", "L42"), ("Kim right TMJ", "KimLeft"), ("42", "42 Lt")],
)
def test_ids_that_name_a_joint_and_not_a_person_stop_the_study(tmp_path, right, left):
    text = f"patient,path,side,label\n{right},a.nii,R,1\n{left},b.nii,L,1\n7,c.nii,L,0"
    (problem,) = fatal(read(tmp_path, text))
    assert problem.startswith(f"row 3: patient {left!r} and patient {right!r} in row 2 differ only")


def test_an_l_or_r_that_is_not_the_rows_side_tells_patients_apart(tmp_path):
    rows = "L1,a.nii,L,1\nR1,b.nii,R,1\nL2,c.nii,R,0\nR2,d.nii,L,0"
    assert fatal(read(tmp_path, f"patient,path,side,label\n{rows}")) == []


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("0042_R.nii.gz", "right"),
        ("0042L.nrrd", "left"),
        ("Lt TMJ 0042.zip", "left"),
        ("Kim_R_left.nrrd", "left"),
        ("right/0042.nii", "right"),
        ("0042_L/DICOM", "left"),
        ("0042_LeftTMJ.nrrd", "left"),
        ("0042right.nrrd", "right"),
        ("0042_leftcondyle.nrrd", "left"),
        ("0042_LTMJ.nrrd", "left"),
        ("0042Rt.nrrd", "right"),
        ("scanRight.nrrd", "right"),
        ("LeftCondyles/0042.nii", "left"),
        ("0042_leftover_UPRIGHT_Wright.nii", None),
        ("0042_leftside.nrrd", "left"),
        ("0042LT_R.nrrd", "right"),
        ("0042_UpRight_L.nrrd", "left"),
        ("0042_Sider.nrrd", None),
        ("left_out/0042.nii", None),
        ("R0042.nii", None),
        ("0042_left_right.nii", None),
        ("cleft_bright.nii", None),
    ],
)
def test_the_side_in_a_name(name, side):
    assert named_side(Path("/scans", name)) == side


@pytest.mark.parametrize(
    ("patient", "name", "field_mm", "mirrored", "message"),
    [
        ("a", "a_R", 50, "", "given as the left joint, but its name says right"),
        ("a", "a_right_mirrored", 50, "yes", "but its name says right"),
        ("a", "a_left_mirrored", 50, "", "named as a mirror image"),
        ("a", "a_R", 50, "yes", None),
        ("a", "a_left_mirrored", 50, "yes", None),
        ("a", "a_left_mirrored", 50, "no", None),
        ("a", "a_right_pain", 150, "", None),
        ("Kim R", "Kim_R", 50, "", None),
    ],
)
def test_a_single_joints_name_must_agree_with_its_side(
    tmp_path, patient, name, field_mm, mirrored, message
):
    voxels = np.arange(1000, dtype=np.int16).reshape(10, 10, 10)
    image = nibabel.Nifti1Image(voxels, np.diag([field_mm / 10] * 3 + [1]))
    nibabel.save(image, tmp_path / f"{name}.nii.gz")
    row = [patient, f"{name}.nii.gz", "left", 1, mirrored]
    write_csv(tmp_path / "sheet.csv", ["patient", "path", "side", "label", "mirrored"], [row])
    problems = fatal(read_sheet(tmp_path / "sheet.csv", CohortSettings()))
    assert [message in text and "`mirrored`" in text for text in problems] == [True] * bool(message)


def caveat_shown(folder, caveat):
    text = f"""patient\tName\tpath\tside\tlabel\tcaveat\texclude
    P-0042\tJane Okafor\tscans/a1.nii\tL\t1\t{caveat}\t
    2\tLi Wei\tb.nii\tL\t1\t\twithdrew"""
    return read(folder, text).rows[0].caveat


@pytest.mark.parametrize(
    "caveat",
    [
        *("P-0042 moved", "see p42's first scan", "pt0042 moved", "sister of patient 2"),
        *("Mrs Okafor moved", "MRN 8812345", "was HOSP7731", "from C:\\Scans\\Jo Smith"),
        *("in /data/smith", "rescanned as smith.zip", "exports/smith/DICOM is cut"),
    ],
)
def test_a_caveat_that_may_name_a_patient_or_a_file_is_withheld(tmp_path, caveat):
    assert caveat_shown(tmp_path, caveat) == WITHHELD


@pytest.mark.parametrize(
    "caveat",
    [
        "Slices of 2 mm, or 0.2 in 2% of left/right pairs.",
        "Grade 2 was read in 2021 (v2, <b>).",
        "Labels by 2 readers.",
    ],
)
def test_any_other_caveat_is_shown_as_it_is(tmp_path, caveat):
    assert caveat_shown(tmp_path, caveat) == caveat
