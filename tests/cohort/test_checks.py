import datetime
from pathlib import Path

import pytest

from tests.cohort.builders import fatal, notes, read, write_series
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.rows import Row
from tmjoa.imaging.header import Header, read_header

HEADER = "patient,path,side,label,visit,split,frame\n"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a,a.nii,right,0,1,test,", "patient 'a' has split 'test', but 'train' in row 2"),
        ("b,a.nii,right,0,1,,", "patient 'b' has the same scan as patient 'a' in row 2"),
        ("a,a.nii,left,1,1,train,1", "repeats row 2"),
        ("a,./a.nii,L,0,2,,1", "repeats row 2"),
        ("a,b.nii,left,1,1,,", "repeats the left joint of row 2 at the same visit"),
        ("A,b.nii,left,1,2,,", "patient 'A' is spelled 'a' in row 2"),
        ("a,a.nii,right,1,1,,1", "puts the right joint at the same place"),
    ],
)
def test_leaks_and_repeats_are_refused(tmp_path, second, message):
    (problem,) = fatal(read(tmp_path, f"{HEADER}a,a.nii,left,1,1,train,1\n{second}"))
    assert problem.startswith(f"row 3: {message}")


def test_two_visits_are_two_cases(tmp_path):
    sheet = read(tmp_path, f"{HEADER}a,a.nii,L,0,1,,\na,b.nii,L,1,2,,\na,c.nii,L,1,,,")
    assert sheet.problems == []
    assert [row.visit for row in sheet.rows] == ["1", "2", None]


def test_a_patient_of_two_sexes_is_reported(tmp_path):
    sheet = read(tmp_path, "patient,path,side,label,sex\na,a.nii,L,0,F\na,a.nii,R,0,M")
    assert fatal(sheet) == []
    assert notes(sheet)[0].startswith("row 3: patient 'a' has sex 'M', but 'F' in row 2")


def test_copies_of_a_scan_are_found_by_content():
    rows = [
        Row(2, "a", Path("/1"), 1, "left"),
        Row(3, "a", Path("/1"), 1, "right"),
        Row(4, "a", Path("/copy"), 1, "left"),
        Row(5, "b", Path("/copy too"), 1, "left"),
        Row(6, "c", Path("/copy too"), 1, "left", exclude="a copy"),
        Row(7, "d", Path("/other"), 1, "left"),
        Row(8, "e", Path("/unhashed"), 1, "left"),
    ]
    digests = {row.path: "same" for row in rows[:5]} | {Path("/other"): "other"}
    repeat, shared = cross_check(rows, digests, {})
    assert str(repeat).startswith("row 4: repeats row 2")
    assert str(shared).startswith("row 5: patient 'b' has the same scan as patient 'a'")
    assert (repeat.fatal, shared.fatal) == (True, True)
    lenient = cross_check(rows, digests, {}, identical_scans_fatal=False)
    assert [(problem.line, problem.fatal) for problem in lenient] == [(4, False), (5, False)]


def test_a_row_that_disagrees_with_its_scans_header_is_reported(tmp_path):
    write_series(tmp_path, PatientID="A1", PatientSex="F", StudyDate="20210304")
    rows = [Row(3, "B2", tmp_path, sex="M", date=datetime.date(2021, 4, 3))]
    headers = {rows[0].scan: read_header(tmp_path)}
    agreeing = Row(2, "a1", tmp_path, sex="F", date=datetime.date(2021, 3, 4))
    assert cross_check([agreeing], {}, headers) == []
    problems = cross_check(rows, {}, headers)
    assert [str(problem).split(". ")[0] for problem in problems if not problem.fatal] == [
        "row 3: patient is B2, but the scan's header says A1",
        "row 3: sex is M, but the scan's header says F",
        "row 3: date is 2021-04-03, but the scan's header says 2021-03-04",
    ]


def test_an_anonymised_export_gives_one_line():
    rows = [Row(line, f"p{line}", Path(f"/{line}")) for line in range(2, 402)]
    (problem,) = cross_check(rows, {}, {row.scan: Header(patient_id="ANON") for row in rows})
    assert str(problem).startswith("400 rows differ from their scan's header in patient")
    assert not problem.fatal


def test_one_id_at_two_sites_is_reported():
    rows = [Row(2, "1", Path("/a"), site="Seoul"), Row(3, "1", Path("/b"), site="Busan")]
    (problem,) = cross_check(rows, {}, {})
    assert str(problem).startswith("row 3: patient '1' has site 'Busan', but 'Seoul' in row 2")
    assert not problem.fatal
