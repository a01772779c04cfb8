import numpy as np
import pytest

from tests.cohort.builders import fatal, read, touch, write_dicom, write_series
from tmjoa.errors import UserError


def matched(folder, text, **options):
    sheet = read(folder, text, **options)
    assert sheet.problems == []
    return [row.path.relative_to(folder).as_posix() for row in sheet.rows]


def test_scans_are_matched_by_whole_id_in_their_name(tmp_path):
    names = [
        "007.nii.gz",
        "2020/7_visit_1.nrrd",
        "17/cbct.mha",
        "scan_1.zip",
        "p-2.nii",
        "P-2-b.nii",
    ]
    touch(tmp_path, *names, "7.png", "7.txt", "._7.nii", "99_visit_7.nii")
    rows = "".join(f"{patient},left,1\n" for patient in ("007", "7", "17", "1", "P-2", "P-2-b"))
    assert matched(tmp_path, f"patient,side,label\n{rows}") == names


def test_side_date_and_visit_choose_among_a_patients_scans(tmp_path):
    names = ["a_L.nii", "a_right.nii", "b_20210304.nii", "b_2022-01-02.nii"]
    names += ["baseline/c.nii", "follow_up/c.nii", "1_v1.nii", "1_v2.nii"]
    touch(tmp_path, *names)
    text = """patient,side,label,date,visit
    a,L,1,,\na,R,1,,\nb,L,1,2021-03-04,\nb,L,1,2022-01-02,
    c,L,1,,Baseline\nc,L,1,,follow-up\n1,L,1,,1\n1,L,1,,2"""
    assert matched(tmp_path, text) == names


def test_scans_are_matched_by_dicom_id_and_date(tmp_path):
    exports = tmp_path / "exports"
    write_series(exports / "xa", PatientID="0042", StudyDate="20210304")
    write_series(exports / "xb", PatientID="0042", StudyDate="20220102")
    write_series(exports / "xc/scout", [1], PatientID="42", StudyDate="20210304")
    write_series(exports / "xc/volume", PatientID="42", StudyDate="20210304")
    for name in ("d", "e"):
        write_dicom(exports / f"frames/x{name}", np.zeros((4, 2, 2)), PatientID=name)
    text = """patient,side,label,date
    0042,L,1,2022-01-02\n0042,L,0,2021-03-04\n42,L,1,\ne,L,1,2020-01-01"""
    expected = ["exports/xb", "exports/xa", "exports/xc", "exports/frames/xe"]
    assert matched(tmp_path, text, scans=exports) == expected


def test_2d_studies_match_pictures_and_single_dicom_files(tmp_path):
    touch(tmp_path, "a.png", "a.nii")
    for name in ("b", "c"):
        write_dicom(tmp_path / f"nm/x{name}.dcm", np.zeros((2, 2, 2)), PatientID=name)
    found = matched(tmp_path, "patient,label\na,1\nc,0", modality="bone-scan-body")
    assert found == ["a.png", "nm/xc.dcm"]


def test_anything_ambiguous_or_absent_is_named(tmp_path):
    touch(tmp_path, "a.nii", "a_repeat.nii", "b_left.nii", "007.nii")
    write_series(tmp_path / "x", PatientID="c", StudyDate="20210304")
    write_series(tmp_path / "d/x1", StudyDate="20210304")
    write_series(tmp_path / "d/x2", StudyDate="20220304")
    text = "patient,side,label,date\na,L,1,\nb,R,1,\nc,L,1,2022-01-02\n7,L,1,\nd,L,1,\ne,L,,"
    starts = [
        "row 2: patient 'a' matches 2 scans: a.nii, a_repeat.nii.",
        "row 3: patient 'b' has scans of another side or date only: b_left.nii.",
        "row 4: patient 'c' has scans of another side or date only: x.",
        "row 5: patient '7' is in the name or the DICOM header of no scan",
        "row 6: patient 'd' matches 2 scans",
    ]
    sheet = read(tmp_path, text)
    assert [text[: len(s)] for text, s in zip(fatal(sheet), starts, strict=True)] == starts
    assert not any(row.path.exists() for row in sheet.rows)
    with pytest.raises(UserError, match="does not exist"):
        read(tmp_path, text, scans=tmp_path / "absent")


def test_a_side_that_is_joined_to_another_word_still_chooses(tmp_path):
    touch(tmp_path, *(names := ["0042_LeftTMJ.nrrd", "0042_RightTMJ.nrrd"]))
    assert matched(tmp_path, "patient,side,label\n0042,L,1\n0042,R,0") == names
    (tmp_path / names[1]).unlink()
    (problem,) = fatal(read(tmp_path, "patient,side,label\n0042,R,0"))
    assert "has scans of another side or date only" in problem


def test_an_ids_own_check_letter_hides_no_side(tmp_path):
    touch(tmp_path, *(names := ["1234R_L.nrrd", "1234R_R.nrrd"]))
    assert matched(tmp_path, "patient,side,label\n1234R,L,1\n1234R,R,0") == names
