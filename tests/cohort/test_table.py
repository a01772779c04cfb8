import csv
import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cohort.builders import write_workbook
from tmjoa.cohort import limits
from tmjoa.cohort.table import read_table, write_csv
from tmjoa.errors import UserError


def test_row_numbers_are_a_spreadsheet_programs(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('Our study\n\na,b,c\n1,"two\nlines",3\n,,\n\n4,5\n', encoding="utf-8")
    found = read_table(path)
    assert found.header == ["a", "b", "c"]
    assert found.rows == [["1", "two\nlines", "3"], ["4", "5", ""]]
    assert found.lines == [4, 7]


def test_workbook_cells_become_text_without_losing_digits(tmp_path):
    cells = ["007", 7, 12345678901234, 1.5e-12, 0.123456789012, True, datetime.date(2021, 3, 4)]
    rows = [[], [], [None, *"abcdefg"], [], [None, *cells]]
    found = read_table(write_workbook(tmp_path / "misnamed.csv", cases=rows))
    assert found.lines == [5]
    assert found.rows[0][-7:] == [
        *("007", "7", "12345678901234", "1.5e-12", "0.123456789012", "true"),
        "2021-03-04 00:00:00",
    ]


def test_the_worksheet_with_known_headers_is_read(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx",
        legend=[["code", "meaning", "since"], [1, "OA", 2020]],
        empty=[],
        first=[["patient"], ["p1"]],
        second=[["patient"], ["p2"]],
    )
    found = read_table(path, lambda text: text == "patient")
    (other,) = found.other_worksheets
    assert (found.rows, other.worksheet, other.rows) == ([["p1"]], "second", [["p2"]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a readable sheet"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b'a,b\n1,2\n3,"4\n5,6\n', "row 3: a quotation mark"),
        (b'a,b\n1,"2\n3,"4\n5,6\n', "row 2: a quotation mark"),
    ],
)
def test_unreadable_files_are_named(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "a.csv")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(UserError, match="Cannot open the sheet"):
            read_table(path)


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_bytes(b"1\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(UserError, match="250,001 rows, above the limit"):
        read_table(path)
    book = write_workbook(tmp_path / "a.xlsx", cases=[["a" * 30_000]])
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    with pytest.raises(UserError, match="bytes, above the limit"):
        read_table(path)
    with pytest.raises(UserError, match="bytes unpacked, above the limit"):
        read_table(book)


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_is_loaded(tmp_path):
    rows = [["patient"], *[[]] * 200_000, [*[None] * 16_000, "x"]]
    with pytest.raises(UserError, match="cells from A1 to WQK200002, above the limit"):
        read_table(write_workbook(tmp_path / "a.xlsx", cases=rows))


def test_written_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "a.csv"
    write_csv(path, ["=h"], [[c] for c in ("=1+1", "+A1", "-2+3", "@x", "\t=1", -1.5e-07, "a=b")])
    with path.open(encoding="utf-8", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=h", "'=1+1", "'+A1", "'-2+3", "'@x", "'\t=1", "-1.5e-07", "a=b"]


@given(
    st.lists(st.text("=+-@'\",;\t\r\n 1aé한", max_size=6).map(str.strip), min_size=1, max_size=40)
)
def test_what_is_written_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("round") / "a.csv"
    rows = [[str(number), cell] for number, cell in enumerate(cells)]
    write_csv(path, ["number", "text"], rows)
    assert read_table(path, lambda text: text in ("number", "text")).rows == rows
