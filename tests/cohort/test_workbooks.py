"""A workbook gives what its user sees, or a message with the cell."""

import datetime
import shutil
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from tests.cohort.builders import fatal, notes, read, touch, write_workbook
from tmjoa.cohort.scores import read_scores
from tmjoa.cohort.sheet import read_sheet
from tmjoa.cohort.workbooks.worksheet import shown_id
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

HEADER = ["patient", "path", "side", "label", "exclude"]
ROWS = [["A", "a.nii", "L", 1], ["A", "a.nii", "R", 0], ["B", "b.nii", "L", 0]]


@contextmanager
def workbook(folder, rows, **options):
    """Writes `rows` to sheet.xlsx, and lends the workbook and its worksheet for more."""
    touch(folder, "a.nii", "b.nii", "c.nii")
    with xlsxwriter.Workbook(folder / "sheet.xlsx", options) as book:
        worksheet = book.add_worksheet()
        for index, row in enumerate(rows):
            worksheet.write_row(index, 0, row)
        yield book, worksheet


def opened(folder, name="sheet.xlsx", **settings):
    return read_sheet(folder / name, CohortSettings(**settings))


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (42, "0000", "0042"),
        (42.0, "0000_);[Red]\\(0000\\)", "0042"),
        (123456, "0000", "123456"),
        (42, '"P"-000', "P-042"),
        (1203, "00\\-0000", "00-1203"),
        (42, "###0", "42"),
        (42, "General", None),
        (1234, "#,##0", None),
        (42, "0.00", None),
        (4.5, "000", None),
        ("42", "0000", None),
    ],
)
def test_number_formats(value, number_format, shown):
    assert shown_id(value, number_format) == shown


def test_an_id_padded_by_its_format_is_the_same_patient_as_its_text(tmp_path):
    rows = [
        [*HEADER[:4], "split"],
        ["0042", "a.nii", "L", 1, "train"],
        [0, "b.nii", "R", 0, "test"],
    ]
    with workbook(tmp_path, rows) as (book, worksheet):
        worksheet.write("A3", 42, book.add_format({"num_format": "0000"}))
        worksheet.write("D3", 1, book.add_format({"num_format": "00"}))
    sheet = opened(tmp_path)
    assert [(row.patient, row.label) for row in sheet.rows] == [("0042", 1)] * 2
    assert "patient '0042' has split 'test', but 'train'" in fatal(sheet)[0]


def test_a_merged_cell_speaks_for_every_row_under_it(tmp_path):
    with workbook(tmp_path, [[], HEADER, *ROWS]) as (book, worksheet):
        worksheet.merge_range("A1:E1", "patient", None)
        worksheet.merge_range("A3:A4", 7, book.add_format({"num_format": "000"}))
        worksheet.merge_range("D3:D4", 1, None)
        worksheet.merge_range("E3:E4", "withdrew", None)
        worksheet.merge_range("A6:E7", "Graded by two readers", None)
    sheet = opened(tmp_path)
    assert fatal(sheet) == []
    assert [(row.patient, row.label, row.exclude) for row in sheet.rows] == [
        *[("007", 1, "withdrew")] * 2,
        ("B", 0, None),
    ]


def test_cells_merged_only_to_make_them_larger_change_nothing(tmp_path):
    with workbook(tmp_path, [["patient", "path", "", "R OA", "L OA"], ["A"]]) as (_, worksheet):
        worksheet.merge_range("B1:C1", "path", None)
        worksheet.merge_range("B2:C3", "a.nii", None)
        worksheet.merge_range("D2:E2", 1, None)
    sheet = opened(tmp_path)
    assert sheet.problems == []
    assert [(row.side, row.label) for row in sheet.rows] == [("left", 1), ("right", 1)]


def test_hidden_and_struck_rows_stop_a_study_unless_they_are_out_anyway(tmp_path):
    rows = [HEADER, *ROWS, ["C", "c.nii", "L", 1, "moved"], ["C", "c.nii", "R"]]
    with workbook(tmp_path, rows) as (book, worksheet):
        for index in (1, 4, 5):
            worksheet.set_row(index, options={"hidden": True})
        worksheet.write_row("A4", ROWS[2], book.add_format({"font_strikeout": True}))
    assert [text[:22] for text in fatal(opened(tmp_path))] == [
        "row 2: is hidden, or f",
        "row 4: is struck throu",
    ]


def test_a_struck_name_stops_a_study_until_its_column_is_ignored(tmp_path):
    with workbook(tmp_path, [[*HEADER, "Name"], *ROWS]) as (book, worksheet):
        worksheet.write("F4", "Bo Kim", book.add_format({"font_strikeout": True}))
    (problem,) = fatal(opened(tmp_path))
    assert problem.startswith("row 4: is struck through in 'Name'")
    assert opened(tmp_path, ignore=["Name"]).problems == []


def test_a_struck_name_stops_the_evaluation_of_scores_too(tmp_path):
    rows = [["patient", "label", "m", "Name"], ["A", 1, 0.9], ["B", 0, 0.2]]
    with workbook(tmp_path, rows) as (book, worksheet):
        worksheet.write("D3", "Bo Kim", book.add_format({"font_strikeout": True}))
    (problem,) = fatal(read_scores(tmp_path / "sheet.xlsx"))
    assert problem.startswith("row 3: is struck through in 'Name'")


@pytest.mark.parametrize(
    ("header", "columns"),
    [(HEADER[:4], {}), (["Who", "Scan", "side", "Call"], {"patient": "Who", "label": "Call"})],
)
@pytest.mark.parametrize("case", [["C", "c.nii", "L", 1], ["A", "c.nii", "L", 1]])
def test_further_cases_on_another_worksheet_stop_the_study_until_it_is_hidden(
    tmp_path, header, columns, case
):
    for hidden in (False, True):
        with workbook(tmp_path, [[*header, "age"], *ROWS]) as (book, _):
            later = book.add_worksheet("2024")
            later.write_row("A1", header)
            later.write_row("A2", case)
            later.hidden = hidden
            book.add_worksheet("legend").write_row("A1", ["label", "meaning"])
        sheet = opened(tmp_path, columns=columns | {"path": header[1]})
        said = [problem.partition(". ")[0] for problem in fatal(sheet)]
        stop = "Only the worksheet 'Sheet1' is read, and it lacks cases of '2024'"
        assert (said, notes(sheet)) == ([] if hidden else [stop], [])


def test_another_worksheet_need_not_have_an_ignored_column_to_stop_the_study(tmp_path):
    touch(tmp_path, "a.nii")
    header = ["patient", "path", "left", "right"]
    cases = [[*header, "side"], ["A", "a.nii", 1, 0, "chews on the left"]]
    write_workbook(tmp_path / "sheet.xlsx", cases=cases, later=[header, ["C", "c.nii", 0, 0]])
    (problem,) = fatal(opened(tmp_path, ignore=["side"]))
    assert problem.startswith("Only the worksheet 'cases' is read, and it lacks cases of 'later'")


def test_a_worksheet_of_the_same_patients_or_without_labels_gets_a_note(tmp_path):
    touch(tmp_path, "a.nii", "b.nii")
    tabs = {"cases": [HEADER, *ROWS], "first try": [HEADER[:4], ROWS[0]]}
    write_workbook(tmp_path / "sheet.xlsx", **tabs, ages=[["patient", "age"], ["C", 40]])
    assert fatal(opened(tmp_path)) == []
    assert notes(opened(tmp_path)) == [
        "Only the worksheet 'cases' is read, and others may list cases too: 'first try', 'ages'. "
        "Move any that belong to it."
    ]


def test_a_hidden_column_that_decides_something_is_used_only_on_request(tmp_path):
    with workbook(tmp_path, [HEADER, [*ROWS[0], "old reason"]]) as (_, worksheet):
        worksheet.set_column("A:B", options={"hidden": True})
        worksheet.set_column("E:E", options={"hidden": True})
    (problem,) = fatal(opened(tmp_path))
    assert problem.startswith("The column 'exclude' (E) is hidden")
    assert "'path' (B) is hidden, and is read" in notes(opened(tmp_path))[1]
    for settings, reason in [
        ({"ignore": ["exclude"]}, None),
        ({"columns": {"exclude": "exclude"}}, "old reason"),
    ]:
        sheet = opened(tmp_path, **settings)
        assert (fatal(sheet), sheet.rows[0].exclude) == ([], reason)


def test_formulas_that_a_script_wrote_are_never_taken_for_zero_or_empty(tmp_path):
    with workbook(tmp_path, [[*HEADER, "twice"], ROWS[0]]) as (_, worksheet):
        worksheet.write_formula("D2", "=2-1")  # stored with the result 0
        worksheet.write_formula("F2", "=2*D2")
    (problem,) = fatal(opened(tmp_path))
    assert problem.startswith("row 2: label (cell D2) is a formula that was not calculated")

    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = False
    book.active.append(HEADER)
    book.active.append([*ROWS[0], '=IF(D2=1,"blurred","")'])  # stored with no result
    book.save(tmp_path / "sheet.xlsx")
    assert "exclude (cell E2) is a formula" in fatal(opened(tmp_path))[0]


def test_calculated_formulas_give_their_results_and_errors_are_named(tmp_path):
    with workbook(tmp_path, [HEADER, *ROWS]) as (book, worksheet):
        book.calc_on_load = False  # as after Excel has saved it
        worksheet.write_formula("D2", "=2-1", None, 1)
        worksheet.write_formula("D3", "=1/0", None, "#DIV/0!")
        worksheet.write_formula("E4", "=NA()", None, "#N/A")
    sheet = opened(tmp_path)
    assert [row.label for row in sheet.rows] == [1, None, 0]
    assert fatal(sheet) == [
        "row 3: label (cell D3) shows the error '#DIV/0!'. Correct its formula."
    ]
    assert notes(sheet) == ["row 4: exclude (cell E4) shows #N/A, and is taken as empty."]


def test_errors_that_were_saved_as_text_are_no_ids_and_no_reasons(tmp_path):
    sheet = read(tmp_path, f"{','.join(HEADER)}\n#N/A,a.nii,L,1,\nB,b.nii,L,1,#REF!")
    assert [text[:26] for text in fatal(sheet)] == [
        "row 2: patient (cell A2) s",
        "row 3: exclude (cell E3) s",
    ]


def test_dates_of_a_mac_workbook_count_from_1904(tmp_path):
    day = datetime.date(2021, 3, 4)
    serial = (day - datetime.date(1904, 1, 1)).days
    rows = [[*HEADER[:4], "date"], [*ROWS[0], day], [*ROWS[2], serial]]
    with workbook(tmp_path, rows, date_1904=True, default_date_format="d/m/yy"):
        pass
    assert [row.date for row in opened(tmp_path).rows] == [day, day]


def test_a_merge_over_a_whole_worksheet_is_refused_before_it_is_loaded(tmp_path):
    with workbook(tmp_path, [HEADER]) as (_, worksheet):
        worksheet.merge.append([1, 0, 1_000_000, 100])
    with pytest.raises(UserError, match="merged cells, above the limit"):
        opened(tmp_path)


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_each_format_that_libreoffice_saves_gives_the_same(tmp_path, suffix):
    """The workbook has merged cells, a padded id, formulas, 1904 dates and hidden parts."""
    touch(tmp_path, "a.nii", "b.nii", "c.nii")
    name, day = f"libreoffice.{suffix}", datetime.date(2021, 3, 4)
    shutil.copy(Path(__file__).parents[1] / "fixtures/workbooks" / name, tmp_path)
    saved = opened(tmp_path, name)
    assert [(row.patient, row.label, row.exclude, row.date) for row in saved.rows] == [
        ("0042", 1, "withdrew", None),
        ("0042", 0, "withdrew", None),
        ("B", None, None, None),
        ("C", 0, None, day),
    ]
    starts = [
        "The column 'split' (G) is hidden",
        "row 4: label (cell D4) shows",
        "row 5: is hidden",
    ]
    assert [text[: len(s)] for text, s in zip(fatal(saved), starts, strict=True)] == starts


GRADED = {"columns": {"patient": "Chart No.", "label": "Grade"}, "positive": [2, 3]}


def test_two_header_rows_of_merged_cells_give_columns_for_each_side(tmp_path):
    rows = [["TMJ list"], [], ["", "", "Grade", "x", "Grade", "x"], [7, "a.nii", 3, None, 1]]
    with workbook(tmp_path, rows) as (_, worksheet):
        worksheet.merge_range("A2:A3", "Chart No.", None)
        worksheet.merge_range("B2:B3", "path", None)
        worksheet.merge_range("C2:D2", "Right TMJ", None)
        worksheet.merge_range("E2:F2", "Left TMJ", None)
    sheet = opened(tmp_path, **GRADED)
    assert sheet.problems == []
    assert [(r.line, r.side, r.label) for r in sheet.rows] == [(4, "left", 0), (4, "right", 1)]


@pytest.mark.parametrize(
    "header",
    [
        "Chart No.,path,Right TMJ,,Left TMJ,,\n,,Grade,Erosion,Grade,Erosion,Age",
        ",,Right,,Left,,\nChart No.,path,Grade,Erosion,Grade,Erosion,Age",
        "Patient,,Rt.,,Lt.,,Other\nChart No.,path,Grade,Erosion,Grade,Erosion,Age",
        "Chart No.,path,R Grade,R Erosion,L Grade,L Erosion,Age",
        "Chart No.,path,Grade (right),Erosion (right),GradeL,ErosionL,Age",
    ],
)
def test_sides_in_one_header_row_or_in_two_that_were_saved_as_text(tmp_path, header):
    sheet = read(tmp_path, f"{header}\n7,a.nii,3,yes,1,no,34", **GRADED)
    assert fatal(sheet) == []
    assert [(r.side, r.label, r.age) for r in sheet.rows] == [("left", 0, 34), ("right", 1, 34)]


def test_names_in_either_of_two_header_rows_are_read(tmp_path):
    text = "Patient,,Scan,,Label,Exclude\nID,Age,file,side,,\n7,34,a.nii,L,1,motion"
    (row,) = read(tmp_path, text, columns={"patient": "ID"}).rows
    assert (row.patient, row.age, row.label, row.exclude) == ("7", 34, 1, "motion")


def test_sides_under_a_shared_header(tmp_path):
    sheet = read(tmp_path, "Chart No.,path,Grade,\n,,R,L\n7,a.nii,3,1", **GRADED)
    assert [(row.side, row.label) for row in sheet.rows] == [("left", 0), ("right", 1)]


@pytest.mark.parametrize("title", ["", "Right and left joints,,,\n", "Left TMJ study\n"])
def test_a_first_row_of_words_is_not_taken_for_a_second_header(tmp_path, title):
    text = f"{title}patient,path,left,right,exclude\nab,a.nii,mild,mild,\ncd,b.nii,none,mild,"
    sheet = read(tmp_path, text, positive=["mild"])
    assert [row.label for row in sheet.rows] == [1, 1, 0, 1]
