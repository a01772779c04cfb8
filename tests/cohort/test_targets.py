"""A sheet's grade, findings, clinical columns and labels to leave out."""

import pytest

from tmjoa.cohort.named import Use
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

FIVE = ["erosion", "cyst", "osteophyte", "flattening", "sclerosis"]


@pytest.fixture
def read(tmp_path):
    """Gives each line a patient and a scan, and returns the rows and the fatal problems."""

    def read(header, *lines, use=None, sided=True, **settings):
        side = ("side,", "right,") if sided else ("", "")
        text = [f"patient,path,{side[0]}{header}"]
        for number, line in enumerate(lines):
            (tmp_path / f"s{number}.nrrd").touch()
            text.append(f"p{number},s{number}.nrrd,{side[1]}{line}")
        (tmp_path / "sheet.csv").write_text("\n".join(text), encoding="utf-8")
        sheet = read_sheet(tmp_path / "sheet.csv", CohortSettings(**settings), use or Use())
        return sheet.rows, [str(problem) for problem in sheet.problems if problem.fatal]

    return read


def test_a_left_out_grade_is_no_label_and_no_readers_call(read):
    rows, problems = read(
        "label,reader_a", "0,1", "1,2", "2,0", "2,2", positive=[2], negative=[0], leave_out=[1]
    )
    assert problems == []
    assert [(row.label, row.aside, row.readers["reader_a"]) for row in rows] == [
        *((0, False, None), (None, True, 1), (1, False, 0), (1, False, 1))
    ]
    _, problems = read("label", "1", positive=[2], negative=[0])
    assert "leave_out" in problems[0]
    with pytest.raises(UserError, match="`positive` and `leave_out` both list"):
        read("label", "1", positive=[1], leave_out=[1])


def test_one_column_gives_the_label_and_the_grade_and_readers_grade_too(read):
    rows, problems = read(
        "KL,reader_a",
        "0,1",
        "Grade 2,3",
        "3.0,yes",
        ",",
        columns={"label": "KL"},
        positive=[2, 3],
        grade="KL",
    )
    assert problems == []
    assert [(r.label, r.grade, r.reader_grades["reader_a"]) for r in rows] == [
        *((0, "0", "1"), (1, "2", "3"), (1, "3", None), (None, None, None))
    ]


@pytest.mark.parametrize(
    ("grades", "stray"),
    [("0 1 2 9", "9"), ("0 1 2 -1", "-1"), ("0 1 2 x", "x"), ("none mild severe svere", "svere")],
)
def test_a_grade_off_the_scale_is_named(read, grades, stray):
    _, problems = read("label,Grade", *(f"1,{grade}" for grade in grades.split()), grade="Grade")
    assert len(problems) == 1
    assert problems[0].startswith(f"row 5: Grade '{stray}' is on no scale")


def test_a_scale_of_ones_own_is_listed(read):
    lines = ("label,stage", "0,early", "1,late")
    assert read(*lines, grade="stage")[1]
    assert read(*lines, grade="stage", grades=["Early", "late"])[1] == []


def test_findings_in_columns_of_either_side_with_empty_cells(read):
    header = "R label,L label,R Erosion,L Erosion,cyst"
    rows, problems = read(
        header, "1,0,+,-,yes", "1,1,,+,0", sided=False, findings=["erosion", "cyst"]
    )
    assert problems == []
    assert [(row.side, *row.findings.values()) for row in rows] == [
        *(("left", 0, 1), ("right", 1, 1), ("left", 1, 0), ("right", None, 0))
    ]
    assert (
        "erosion 'maybe' is not understood"
        in read("label,erosion", "1,maybe", findings=["erosion"])[1][0]
    )


def test_findings_keep_their_own_ones_and_zeros_under_graded_labels(read):
    rows, _ = read(
        "label,erosion,cyst", "2,1,2", "0,0,0", positive=[2], findings=["erosion", "cyst"]
    )
    assert [list(row.findings.values()) for row in rows] == [[1, 1], [0, 0]]


@pytest.mark.parametrize(("healthy", "empty_means"), [("", 0), ("none", None)])
def test_findings_listed_in_one_column(read, healthy, empty_means):
    lines = ("1,Erosion + cyst", "1,flattening", "1,", f"0,{healthy}", "0,")
    rows, problems = read("label,seen", *lines, findings=["erosion", "cyst"])
    assert problems == []
    assert [row.findings["erosion"] for row in rows] == [1, 0, None, 0, empty_means]


@pytest.mark.parametrize(
    "settings", [{"grade": "Grde"}, {"findings": ["erosion"]}, {"clinical": ["pain"]}]
)
def test_a_named_column_that_the_sheet_lacks_stops_a_study_but_not_a_model_without_it(
    read, settings
):
    assert read("label", "1", **settings)[1][0].startswith("The sheet has no column")
    assert read("label", "1", use=Use(required=()), **settings)[1] == []


@pytest.mark.parametrize(
    ("negative", "flat"), [(None, (None, True)), (["indeterminate"], (0, False))]
)
def test_the_dc_tmd_rule(read, negative, flat):
    lines = ("0,0,0,0,0", "0,0,0,1,1", "0,0,1,,", "0,,0,1,0", "0,0,0,,0")
    rows, problems = read(",".join(FIVE), *lines, findings=FIVE, rule="dc-tmd", negative=negative)
    assert problems == []
    assert [(row.label, row.aside) for row in rows] == [
        *((0, False), flat, (1, False), (None, False), (None, False))
    ]


def test_the_rule_makes_two_joints_of_a_row_and_counts_generalised_sclerosis(read):
    names = ["erosion", "cyst", "osteophyte", "generalised sclerosis"]
    header = ",".join(f"{side} {name}" for side in "RL" for name in names)
    rows, problems = read(header, "0,0,0,1,0,0,0,0", sided=False, findings=names, rule="dc-tmd")
    assert problems == []
    assert {row.side: row.label for row in rows} == {"right": 1, "left": 0}


def test_clinical_columns_are_numbers_or_categories_per_patient_or_side(read):
    header = "R label,L label,age,sex,R pain,L pain,noise,Headache"
    lines = ('1,0,40y,female,"2,5",0,Click,Y', "0,0,,M,,7,CLICK,no", "0,1,61,M,1,-,Click,")
    rows, problems = read(
        header, *lines, sided=False, clinical=["age", "sex", "pain", "noise", "headache"]
    )
    assert problems == []
    assert [list(row.further.values()) for row in rows[:4]] == [
        [40, "F", 0, "Click", "yes"],
        [40, "F", 2.5, "Click", "yes"],
        [None, "M", 7, "Click", "no"],
        [None, "M", None, "Click", "no"],
    ]


def test_text_among_numbers_is_named(read):
    _, problems = read("label,pain", "1,3", "0,4", "1,<5", clinical=["pain"])
    assert problems[0].startswith("row 4: pain '<5' is not a number.")


@pytest.mark.parametrize("name", ["label", "Grade", "erosion", "reader_a", "patient"])
def test_a_target_or_an_id_is_no_clinical_column(read, name):
    header, settings = "label,Grade,erosion,reader_a", {"grade": "Grade", "findings": ["erosion"]}
    assert any(
        repr(name) in each for each in read(header, "1,2,1,1", clinical=[name], **settings)[1]
    )


def test_a_whole_patient_takes_the_worse_joint(read):
    header = "R label,L label,R grade,L grade,R cyst,L cyst"
    settings = {"modality": "bone-scan-body", "grade": "grade", "findings": ["cyst"]}
    rows, _ = read(header, "1,0,severe,mild,0,1", "0,0,none,,0,", sided=False, **settings)
    assert [(row.grade, row.findings["cyst"]) for row in rows] == [("severe", 1), (None, None)]


@pytest.mark.parametrize("cell", ["mild erosion", "erosoin", "no erosion", "not assessable", "?"])
def test_a_list_that_may_mean_a_finding_or_none_is_asked_about(read, cell):
    lines = ("label,findings", "1,Erosions and cyst", "1,ankylosis", f"1,{cell}")
    rows, problems = read(*lines, findings=["erosion", "cyst"])
    assert [list(row.findings.values()) for row in rows] == [[1, 1], [0, 0], [None, None]]
    assert [problem[:12] for problem in problems] == ["row 4: lists"]


def test_remarks_are_no_list_of_findings(read):
    _, problems = read("label,Comment", "1,erosion", "1,motion", "0,rescan", findings=["erosion"])
    assert problems[0].startswith("The sheet has no column 'erosion'")


def test_one_odd_cell_does_not_recode_a_finding(read):
    rows, problems = read("label,cyst", "2,1", "0,0", "2,2", positive=[2], findings=["cyst"])
    assert [row.findings["cyst"] for row in rows] == [1, 0, None]
    assert problems[0].startswith("row 4: cyst '2' is not understood")


def test_a_target_needs_both_sides_and_rows_that_have_them(read):
    _, problems = read("R label,L label,R cyst,L cysts", "1,0,1,0", sided=False, findings=["cyst"])
    assert "for the right joint, and not for the left" in problems[0]
    settings = {"modality": "bone-scan-body", "findings": ["cyst"]}
    assert "one side each" in read("label,R cyst,L cyst", "1,1,0", sided=False, **settings)[1][0]


def test_plus_and_minus_are_yes_and_no_and_binary_readers_give_no_grades(read):
    settings = {"positive": [1], "negative": [0], "grade": "grade", "clinical": ["click"]}
    rows, _ = read("label,grade,reader_a,click", "1,1,1,+", "0,0,0,-", **settings)
    assert [(row.further["click"], row.reader_grades) for row in rows] == [("yes", {}), ("no", {})]
