"""Columns that are not read, and columns for one side."""

import pytest

from tests.cohort.builders import fatal, notes, read, read_column, touch
from tmjoa.cohort.named import Use
from tmjoa.cohort.scores import read_scores
from tmjoa.cohort.sheet import read_sheet
from tmjoa.params import CohortSettings


@pytest.mark.parametrize(
    ("header", "cells", "meaning"),
    [
        ("Exclusion reason", ["", "motion"], "leave out"),
        ("Reason for excl.", ["", "motion"], "leave out"),
        ("isWithdrawn", ["0", "1"], "leave out"),
        ("Drop-out", ["N", "Y"], "leave out"),
        ("Left out", ["", "x"], "leave out"),
        ("exlude", ["", "blur"], "leave out"),
        ("Remarks", ["crown", "Withdrew consent"], "leave out"),
        ("Status", ["done", "Excluded"], "leave out"),
        ("Notes", ["", "motion artefact - exclude"], "leave out"),
        ("Notes", ["", "metal (do not use)"], "leave out"),
        ("Notes", ["", "no consent"], "leave out"),
        ("Notes", ["", "Should be excluded"], "leave out"),
        ("Include?", ["yes", "no"], "to keep"),
        ("Consent", ["yes", ""], "to keep"),
        ("Train/Test", ["1", "2"], "who tests"),
        ("is_test", ["0", "1"], "who tests"),
        ("Fold", ["1", "2"], "who tests"),
        ("Set", ["Training", "Hold-out"], "who tests"),
        ("Cohort", ["", "test"], "who tests"),
        ("Condyle X (mm)", ["51.5", "-49"], "coordinates"),
        ("cz", ["51", "49"], "coordinates"),
        ("Centre", ["(51.5, -3, 12)", ""], "coordinates"),
        ("Slicer coordinates", ["51 -3 12", ""], "coordinates"),
        ("Flipped", ["yes", "yes"], "mirror images"),
    ],
)
def test_a_column_that_may_matter_stops_the_study_until_it_is_ignored(
    tmp_path, header, cells, meaning
):
    (problem,) = fatal(read_column(tmp_path, header, cells))
    assert problem.startswith(f"The column {header!r} is not read")
    assert meaning in problem
    assert read_column(tmp_path, header, cells, ignore=[header.upper()]).problems == []


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Exclusion reason", ["", "NA"]),
        ("Consent", ["yes", "yes"]),
        ("Withdrawn", ["no", "No"]),
        ("Pain (Y/N)", ["1", "0"]),
        ("X-ray", ["1", "0"]),
        ("Z score", ["1.5", "-1"]),
        ("Test date", ["2021-03-04", ""]),
        ("Cold test", ["pos", "neg"]),
        ("Splint", ["yes", "no"]),
        ("Splint use", ["yes", "no"]),
        ("Condylar inclination", ["12", "15"]),
        ("Impression", ["cannot exclude erosion", ""]),
        ("Impression", ["pain, exclude fracture", "RA: excluded", "non-excluded"]),
        ("Findings", ["1,2,5", "1,2,3"]),
        ("dropout-high", ["0.91", "0.2"]),
    ],
)
def test_any_other_column_is_only_listed(tmp_path, header, cells):
    sheet = read_column(tmp_path, header, cells)
    assert fatal(sheet) == []
    assert notes(sheet)[0] == f"Columns that are not read: {header!r}."


def test_the_mapping_that_the_message_gives_reads_the_column(tmp_path):
    text = (
        "patient,path,side,label,Exclusion reason,Train/Test\na,a.nii,L,1,,Test\nb,b.nii,L,1,gone,"
    )
    first, second = fatal(read(tmp_path, text))
    assert '`columns: {"exclude": "Exclusion reason"}`' in first
    assert '`columns: {"split": "Train/Test"}`' in second
    sheet = read(tmp_path, text, columns={"exclude": "Exclusion reason", "split": "Train/Test"})
    assert sheet.problems == []
    assert [(row.exclude, row.split) for row in sheet.rows] == [(None, "test"), ("gone", None)]


def test_reasons_beside_an_exclude_column_matter_only_in_rows_that_stay(tmp_path):
    text = "patient,path,side,label,exclude,Exclusion reason\na,a.nii,L,1,yes,blur\nb,b.nii,L,1,,"
    assert fatal(read(tmp_path, text)) == []
    assert len(fatal(read(tmp_path, text + "withdrew"))) == 1


def test_a_column_without_a_header_is_known_by_its_letter(tmp_path):
    text = "patient,path,side,label,\na,a.nii,L,1,withdrew\nb,b.nii,L,1,"
    assert "'column E' is not read" in fatal(read(tmp_path, text))[0]
    assert read(tmp_path, text, ignore=["column E"]).problems == []
    harmless = read(tmp_path, text.replace("withdrew", "crown"))
    assert notes(harmless) == ["Columns that are not read: 'column E'."]


def test_slicers_axis_letters_are_not_a_side(tmp_path):
    sheet = read(tmp_path, "patient,path,side,label,R,A,S\na,a.nii,L,1,-51,3,12")
    assert ["coordinates" in problem for problem in fatal(sheet)] == [True] * 3


@pytest.mark.parametrize(
    "body",
    [
        "R,L\na,a.nii,-50,1,2,50,3,4,1,0",
        "side,label\na,a.nii,-50,1,2,50,3,4,L,0\na,a.nii,-50,1,2,50,3,4,R,1",
    ],
)
def test_each_side_takes_its_own_coordinates(tmp_path, body):
    sheet = read(tmp_path, f"patient,path,R x,R y,R z,Lt x,Lt y,Lt z (mm),{body}")
    assert sheet.problems == []
    assert [(row.side, row.label, row.centre_lps) for row in sheet.rows] == [
        ("left", 0, (50, 3, 4)),
        ("right", 1, (-50, 1, 2)),
    ]


def test_a_patients_exclusion_holds_beside_a_column_for_one_side(tmp_path):
    text = "patient,path,L,R,exclude,L exclude\na,a.nii,1,1,withdrew,\nb,b.nii,9,1,,fracture"
    sheet = read(tmp_path, text)
    assert fatal(sheet) == []
    assert [row.exclude for row in sheet.rows] == ["withdrew", "withdrew", "fracture", None]


def test_predictions_pass_whatever_the_models_are_called(tmp_path):
    text = "patient,side,visit,path,label,split,dropout,train-long,x-large\n"
    text += "a,left,,a.nii,1,test,.5,0.25,1e-05"
    assert fatal(read(tmp_path, text)) == []
    assert fatal(read_scores(tmp_path / "sheet.csv")) == []
    (tmp_path / "scores.csv").write_text("patient,label,m,Train/Test\na,1,0.5,train")
    assert "'Train/Test' is not read" in fatal(read_scores(tmp_path / "scores.csv"))[0]


def test_one_sides_labels_are_not_dropped_by_mapping_only_the_other(tmp_path):
    text, columns = "patient,path,R Dx,L Dx\na,a.nii,1,0", {"right": "R Dx"}
    (problem,) = fatal(read(tmp_path, text, columns=columns))
    assert "'R Dx' is read, and 'L Dx' is not" in problem
    assert read(tmp_path, text, columns=columns, ignore=["L Dx"]).problems == []


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("R x,R y,R z,L x,L y,L z", "-50,1,2,50,3,4", {"left": (50, 3, 4), "right": (-50, 1, 2)}),
        ("L x,L y,L z", "50,3,4", {"left": (50, 3, 4), "right": None}),
    ],
)
def test_in_a_sheet_to_score_any_column_for_a_side_makes_two_joints(
    tmp_path, columns, cells, expected
):
    touch(tmp_path, "a.nii")
    (path := tmp_path / "new.csv").write_text(f"path,{columns}\na.nii,{cells}")
    sheet = read_sheet(path, CohortSettings(), Use(required=()), labelled=False)
    assert sheet.problems == []
    assert {row.side: row.centre_lps for row in sheet.rows} == expected
