import pytest

from tests.cohort.builders import fatal, read_column
from tmjoa.cohort.values import number_parser
from tmjoa.errors import UserError


@pytest.mark.parametrize(
    ("name", "meanings"),
    [
        ("patient", {"007": "007", "7": "7", "010": "010", "NA": "NA"}),
        ("side", {"L": "left", "Left": "left", "rt": "right", "Rt.": "right", "RIGHT": "right"}),
        ("label", {"1": 1, "OA": 1, "yes": 1, "TRUE": 1, "1.0": 1, "1,00": 1, "": None}),
        ("label", {"0": 0, "Normal": 0, "no": 0, "FALSE": 0, "0.0": 0, "NA": None}),
        ("sex", {"F": "F", "female": "F", "Male": "M", "unknown": None, "-": None}),
        ("split", {"Train": "train", "validation": "val", "TEST": "test", "": None}),
        ("age", {"34": 34, "61,5": 61.5, "045Y": 45, "19 years": 19, "5.2E+01": 52, "0": 0}),
        ("exclude", {"no": None, "0": None, "FALSE": None, "NA": None, "blur": "blur", "x": "x"}),
        ("exclude", {"None": None, "Included": None, "not excluded": None}),
        ("mirrored", {"yes": True, "1": True, "no": False, "": False}),
        ("frame", {"2": 2, "1.0": 1, "": None}),
        ("site", {"Seoul": "Seoul", "SEOUL": "Seoul", "Busan": "Busan"}),
    ],
)
def test_spellings(tmp_path, name, meanings):
    sheet = read_column(tmp_path, name, meanings)
    assert sheet.problems == []
    assert [getattr(row, name) for row in sheet.rows] == list(meanings.values())


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("patient", ["1.23457E+11"]),
        ("side", ["both", "1", "links"]),
        ("label", ["2", "maybe", "0.5", "-1", "-", "1/0"]),
        ("sex", ["1", "2"]),
        ("split", ["holdout"]),
        ("age", ["999", "-3", "6M", "about 34", "inf"]),
        ("frame", ["0", "1.5"]),
        ("reader_a", ["unsure"]),
    ],
)
def test_any_other_value_is_named_with_its_row(tmp_path, name, cells):
    problems = fatal(read_column(tmp_path, name, cells))
    assert len(problems) == len(cells)
    for line, (problem, cell) in enumerate(zip(problems, cells, strict=True), start=2):
        assert problem.startswith(f"row {line}: {name} {cell!r} ")


@pytest.mark.parametrize(
    ("settings", "meanings"),
    [
        ({"positive": [2, 3]}, {"0": 0, "1": 0, "2": 1, "3.0": 1, "9": None}),
        ({"positive": [2, 3], "negative": [0]}, {"0": 0, "1": None, "2": 1}),
        ({"positive": ["II", "III"]}, {"0": 0, "I": 0, "ii": 1, "Grade III": 1, "IV": None}),
        ({"positive": [2]}, {"Grade 0": 0, "G1": 0, "grade 2": 1}),
        ({"positive": ["moderate"]}, {"None": 0, "mild": 0, "moderate": 1, "severe": None}),
        ({"positive": []}, {"0": None, "1": None, "OA": 1}),
        ({"positive": [0], "negative": [1]}, {"0": 1, "1": 0}),
        ({"positive": [1], "negative": [0, 4, 5]}, {"4,5": 0, "1,5": 1, "4; 1": 1, "1,7": None}),
        (
            {"positive": ["Erosion"], "negative": ["cyst"]},
            {"erosion": 1, "cyst + EROSION": 1, "cyst": 0, "normal": 0, "erosoin": None},
        ),
    ],
)
def test_the_study_says_which_grades_and_findings_are_positive(tmp_path, settings, meanings):
    sheet = read_column(tmp_path, "grade", meanings, columns={"label": "grade"}, **settings)
    assert [row.label for row in sheet.rows] == list(meanings.values())
    assert [p.line for p in sheet.problems if p.fatal] == [
        r.line for r in sheet.rows if r.label is None
    ]


def test_a_value_cannot_be_both_positive_and_negative(tmp_path):
    with pytest.raises(UserError, match="both list '1'"):
        read_column(tmp_path, "label", ["1"], positive=[1, 2], negative=[0, "1"])


@pytest.mark.parametrize(
    ("column", "delimiter", "value"),
    [
        (["-51,25"], ";", -51.25),
        (["\N{MINUS SIGN}3.5"], ",", -3.5),
        (["1,234"], ";", 1.234),
        (["1,234", "0,5"], "\t", 1.234),
        (["1.234"], ",", 1.234),
        (["1,234.5"], ",", 1234.5),
        (["1.234,5"], ";", 1234.5),
        (["1\N{NO-BREAK SPACE}234"], ";", 1234),
        (["1,234,567"], ",", 1234567),
        (["12.5%"], ",", 0.125),
        (["1e-05"], ",", 1e-5),
    ],
)
def test_numbers(column, delimiter, value):
    assert number_parser(column, delimiter)(column[0]) == value


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1,234", "987"], "thousands separator"),
        (["1,234", "0.5"], "thousands separator"),
        (["1.234", "0,5"], "thousands separator"),
        (["1e999"], "not a number"),
        (["1_000"], "not a number"),
        (["1.2.3"], "not a number"),
    ],
)
def test_doubtful_numbers_are_refused(column, message):
    with pytest.raises(ValueError, match=message):
        number_parser(column, ",")(column[0])
