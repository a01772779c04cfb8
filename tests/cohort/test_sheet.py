import csv
import datetime
import io
import subprocess
import sys
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cohort.builders import fatal, notes, read, touch, write_workbook
from tmjoa.cohort.columns import NAMES
from tmjoa.cohort.named import Use
from tmjoa.cohort.rows import Row
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

CLEAN = """\
patient,path,side,label,date,site,age,sex,x,y,z,reader_a
007,scans/a.nii,left,1,2021-03-25,Zürich,34.5,F,51.25,-10.5,1203,1
007,scans/a.nii,right,0,2021-03-25,Zürich,34.5,F,-49.5,-11,1201,
7,scans/bé.nii,left,0,2020-01-02,São Paulo,61,M,,,,0
"""
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25")


def clean_rows(folder):
    """What CLEAN means, without row numbers. Also makes its scans."""
    touch(folder, "scans/a.nii", "scans/bé.nii")
    first = Row(0, "007", folder / "scans/a.nii", 1, "left", date=datetime.date(2021, 3, 25))
    first = replace(first, site="Zürich", age=34.5, sex="F")
    other = Row(0, "7", folder / "scans/bé.nii", 0, "left", date=datetime.date(2020, 1, 2))
    return [
        replace(first, centre_lps=(51.25, -10.5, 1203), readers={"reader_a": 1}),
        replace(
            first, side="right", label=0, centre_lps=(-49.5, -11, 1201), readers={"reader_a": None}
        ),
        replace(other, site="São Paulo", age=61, sex="M", readers={"reader_a": 0}),
    ]


def cohort(path):
    sheet = read_sheet(path, CohortSettings())
    assert fatal(sheet) == []
    return [replace(row, line=0) for row in sheet.rows]


SAVED_AS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": GERMAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": GERMAN.encode("cp1252"),
    "title": f"TMJ study, 2021, by site; draft\nSite,Zürich\n\n{CLEAN}".encode(),
    "sep line": f"sep=;\n{GERMAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n").encode(),
    "footer": f"{CLEAN}\nExported on 2 May 2021\n".encode(),
    "repeated header": f"{HEADER}\n{CLEAN}".encode(),
    "letter case": f"{HEADER.upper()}\n{BODY.replace('scans/a', 'Scans/A')}".encode(),
    "stray spaces": CLEAN.replace(",", " ,\N{NO-BREAK SPACE} ").encode(),
    "backslashes": CLEAN.replace("scans/", ".\\scans\\").encode(),
    "decomposed path": CLEAN.replace("bé", unicodedata.normalize("NFD", "bé")).encode(),
    "units": CLEAN.replace("patient,", "Patient ID,").replace(",age,", ",Age (years),").encode(),
    "index column": "".join(f"{n or ''},{t}\n" for n, t in enumerate(CLEAN.splitlines())).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_sheet_as_people_save_it_gives_the_clean_cohort(tmp_path, form):
    expected = clean_rows(tmp_path)
    (tmp_path / "sheet.csv").write_bytes(SAVED_AS[form])
    assert cohort(tmp_path / "sheet.csv") == expected


def test_a_workbook_with_typed_cells_gives_the_clean_cohort(tmp_path):
    expected = clean_rows(tmp_path)
    march, january = datetime.date(2021, 3, 25), datetime.date(2020, 1, 2)
    rows = [
        ["TMJ study"],
        [],
        HEADER.split(","),
        ["007", "scans/a.nii", "L", True, march, "Zürich", 34.5, "F", 51.25, -10.5, 1203, 1],
        ["007", "scans/a.nii", "R", 0, "2021-03-25", "Zürich", 34.5, "F", -49.5, -11, 1201],
        [7, "scans/bé.nii", "L", "Normal", january, "São Paulo", 61, "M", None, None, None, 0],
    ]
    assert cohort(write_workbook(tmp_path / "sheet.xlsx", cases=rows)) == expected


@settings(max_examples=100)
@given(
    order=st.permutations(range(12)),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    pad=st.sampled_from(["", " "]),
    above=st.lists(st.lists(st.text("ab1 ,;é", max_size=9), max_size=14), max_size=3),
)
def test_any_mix_of_ways_to_save_gives_the_clean_cohort(
    tmp_path_factory, order, delimiter, encoding, quoting, newline, case, pad, above
):
    folder = tmp_path_factory.mktemp("mix")
    expected = clean_rows(folder)
    grid = [line.split(",") for line in (case(HEADER), *BODY.splitlines())]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator=newline)
    writer.writerows([*above, *([pad + row[i] + pad for i in order] for row in grid)])
    (folder / "sheet.csv").write_bytes(buffer.getvalue().encode(encoding))
    assert cohort(folder / "sheet.csv") == expected
    assert read_sheet(folder / "sheet.csv", CohortSettings()).rows[0].line == len(above) + 2


@settings(max_examples=100)
@given(
    header=st.lists(st.sampled_from([*NAMES, "left", "right", "reader_1", ""]), max_size=8),
    rows=st.lists(
        st.lists(st.sampled_from(["1", "L", "", "~", "1/2/3", "9" * 5000]) | st.text(), max_size=9),
        max_size=4,
    ),
    modality=st.sampled_from(["cbct", "images", "bone-scan-body"]),
    labelled=st.booleans(),
)
def test_any_cells_give_rows_or_messages(tmp_path_factory, header, rows, modality, labelled):
    path = tmp_path_factory.mktemp("any") / "sheet.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["patient", *header], *rows])
    try:
        sheet = read_sheet(path, CohortSettings(modality=modality), labelled=labelled)
    except UserError:
        return
    accounted = {row.line for row in sheet.rows} | {problem.line for problem in sheet.problems}
    filled = {line for line, row in enumerate(rows, start=2) if any(map(str.isalnum, row))}
    assert filled <= accounted or modality == "bone-scan-body"
    assert all(row.path.is_absolute() for row in sheet.rows)


def test_every_problem_is_reported_at_once(tmp_path):
    sheet = read(
        tmp_path,
        """patient,path,side,label,x,y,z,mask
        a,a.nii,up,2,,,,
        ,b.nii,left,1,,,,
        c,gone.nrrd,,1,1,2,,gone.mha
        d,,left,0,,,,
        e,e.nii,left,1,1,5,2,5,3,5""",
    )
    starts = [
        *("row 2: side 'up'", "row 2: label '2'", "row 3: has no patient"),
        *("row 4: path 'gone.nrrd' does not exist", "row 4: mask 'gone.mha' does not exist"),
        *("row 4: has x and y only", "row 4: has no side", "row 5: has no path"),
        *("row 6: has more cells than the header", "row 6: mask '5'"),
    ]
    assert [text[: len(s)] for text, s in zip(fatal(sheet), starts, strict=True)] == starts
    assert [row.patient for row in sheet.rows] == ["a", "c", "d", "e"]


def test_unlabelled_and_excluded_rows_are_kept_and_stop_nothing(tmp_path):
    sheet = read(
        tmp_path,
        """patient,path,side,label,exclude
        a,a.nii,left,1,no
        a,a.nii,left,1,entered twice
        b,gone.nrrd,left,,
        c,gone.nrrd,up,7,lost""",
    )
    assert fatal(sheet) == []
    assert [row.included for row in sheet.rows] == [True, False, False, False]
    assert {problem.line for problem in sheet.problems} == {4, 5}


def test_the_users_own_headers(tmp_path):
    text = """Cohort 2021
    Chart No.,CBCT,Joint,Dx,Dr Kim,site
    12,a.nii,Rt,OA,no,condyle"""
    columns = {"patient": "chart no", "path": "CBCT", "side": "Joint", "label": "Dx"}
    sheet = read(tmp_path, text, columns=columns | {"reader_kim": "Dr Kim", "site": ""})
    assert sheet.problems == []
    assert sheet.rows == [Row(3, "12", tmp_path / "a.nii", 1, "right", readers={"reader_kim": 0})]
    with pytest.raises(UserError, match=r"no `patient` column.*under `cohort` in params.yaml"):
        read(tmp_path, text)
    with pytest.raises(UserError, match="unknown key 'Dx'"):
        read(tmp_path, text, columns={"Dx": "label"})
    (problem,) = fatal(read(tmp_path, text, columns=columns | {"age": "Years"}))
    assert "'Years', which the sheet lacks" in problem


def test_missing_doubled_and_misspelled_columns(tmp_path):
    sheet = read(tmp_path, "patient,path,age,Age,scaner\na,a.nii,1,2,Morita")
    assert [text[:32] for text in fatal(sheet)] == [
        "The columns 'age', 'Age' all giv",
        "The sheet has no `label` column.",
        "The sheet has no `side` column. ",
    ]
    assert notes(sheet) == [
        "Columns that are not read: 'Age', 'scaner'.",
        "The column 'scaner' is not read. If it is `scanner`, rename it.",
    ]


def test_left_and_right_columns_give_two_joints(tmp_path):
    sheet = read(
        tmp_path,
        """patient,path,Right,Left,reader_a_left,reader_a_right,left exclude
        a,a.nii,0,1,0,1,
        b,b.nii,1,,,1,fracture""",
    )
    assert sheet.problems == []
    assert [(r.line, r.side, r.label, r.readers["reader_a"], r.exclude) for r in sheet.rows] == [
        (2, "left", 1, 0, None),
        (2, "right", 0, 1, None),
        (3, "left", None, None, "fracture"),
        (3, "right", 1, 1, None),
    ]


def test_each_side_can_have_its_own_scan(tmp_path):
    text = "patient,Lt OA,Rt grade,path_left,path_right,label\na,0,1,l.nii,r.nii,1"
    sheet = read(tmp_path, text, columns={"right": "Rt grade"})
    assert [(r.side, r.label, r.path.name) for r in sheet.rows] == [
        ("left", 0, "l.nii"),
        ("right", 1, "r.nii"),
    ]
    assert "`label` is not read" in notes(sheet)[0]


@pytest.mark.parametrize(
    "text",
    [
        "patient,path,left,right\na,a.nii,0,1\nb,b.nii,0,0\nc,c.nii,0,\nd,d.nii,,1",
        """patient,path,side,label
        a,a.nii,L,0\na,a.nii,R,1\nb,b.nii,L,0\nb,b.nii,R,0
        c,c.nii,L,0\nc,c.nii,R,\nd,d.nii,L,\nd,d.nii,R,1""",
        "patient,path,label\na,a.nii,1\nb,b.nii,0\nc,c.nii,\nd,d.nii,1",
    ],
)
def test_a_whole_body_scan_is_positive_if_either_joint_is(tmp_path, text):
    sheet = read(tmp_path, text, modality="bone-scan-body")
    assert sheet.problems == []
    assert [(row.patient, row.side, row.label) for row in sheet.rows] == [
        (patient, None, label) for patient, label in zip("abcd", (1, 0, None, 1), strict=True)
    ]


def test_excluding_a_joint_excludes_its_whole_body_scan_unless_it_was_a_repeat(tmp_path):
    text = """patient,path,side,label,exclude
    a,a.nii,L,0,\na,a.nii,R,1,tumour\nb,b.nii,L,0,\nb,b.nii,L,1,twice"""
    sheet = read(tmp_path, text, modality="bone-scan-body")
    assert [(row.label, row.exclude) for row in sheet.rows] == [(1, "tumour"), (0, None)]


def test_bone_scans_take_a_pixel_and_a_frame(tmp_path):
    text = "patient,path,side,label,x,y,frame\na,a.nii,left,1,120,96.5,2"
    (row,) = read(tmp_path, text, modality="bone-scan-head").rows
    assert (row.centre_lps, row.frame) == ((120, 96.5, 0), 2)


def test_where_images_are_mirrored_by_their_side_every_row_or_none_has_one(tmp_path):
    touch(tmp_path, "a.png", "b.png", "c.png")

    def stopped(sides, mirrors_left):
        text = "patient,path,label,side\n1,a.png,1,{}\n2,b.png,0,{}\n3,c.png,,\n".format(*sides)
        (tmp_path / "sheet.csv").write_text(text)
        use, images = Use(mirrors_left=mirrors_left), CohortSettings(modality="images")
        return [problem[:18] for problem in fatal(read_sheet(tmp_path / "sheet.csv", images, use))]

    assert stopped(["left", ""], True) == ["row 3: has no side"]
    assert stopped(["left", ""], False) == stopped("LR", True) == stopped(["", ""], True) == []


def test_json_has_the_required_columns_and_the_filled_ones(tmp_path):
    text = "patient,path,label,date,x,y,z,age,mirrored,synthetic,caveat,reader_a,site\n"
    text += "007,a.nii,0,2021-03-25,0,2,3,0,no,yes,phantom,0,"
    (row,) = read(tmp_path, text, modality="volumes").rows
    assert row.to_json() == {
        "patient": "007",
        "side": None,
        "path": str(tmp_path / "a.nii"),
        "label": 0,
        "date": "2021-03-25",
        "age": 0,
        "synthetic": True,
        "caveat": "phantom",
        "x": 0,
        "y": 2,
        "z": 3,
        "reader_a": 0,
    }


def test_a_sheet_of_scans_to_score_needs_only_paths(tmp_path):
    text = "scan,label\na.nii,grade 3\ngone.nrrd,"
    sheet = read(tmp_path, text, labelled=False, columns={"patient": "Chart"})
    assert [(row.patient, row.side) for row in sheet.rows] == [("a.nii", None), ("gone.nrrd", None)]
    assert [problem.line for problem in sheet.problems if problem.fatal] == [3]


def test_the_real_heads_sheet(public_data):
    sheet = read_sheet(public_data / "heads/condyles.csv", CohortSettings(), labelled=False)
    assert list(map(str, sheet.problems)) == ["Columns that are not read: 'uncertainty_mm'."]
    assert [row.side for row in sheet.rows] == ["right", "left"] * 5
    assert sheet.rows[0].path == public_data / "heads/neck-j2k.zip"
    assert all(row.centre_lps for row in sheet.rows)


def test_reading_a_csv_imports_no_heavy_library(tmp_path):
    read(tmp_path, CLEAN)
    script = (
        "import sys, pathlib; from tmjoa.cohort import sheet, splits;"
        "sheet.read_sheet(pathlib.Path(sys.argv[1]), sheet.CohortSettings());"
        "print({'pydicom', 'SimpleITK', 'scipy', 'openpyxl', 'torch'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "sheet.csv"])
    assert output.strip() == b"set()"
