import pytest

from tests.cohort.builders import fatal, read_column


def dates(sheet):
    return [row.date and row.date.isoformat() for row in sheet.rows]


def test_forms_that_need_no_order(tmp_path):
    cells = [
        *("2021-03-04", "2021/3/4", "2021. 3. 4.", "2021년 3월 4일", "20210304", "44259"),
        *("2021-03-04 00:00:00", "2021-03-04T13:05:00+09:00", "4 Mar 2021", "04-MAR-21"),
        *("March 4th, 2021", "Thursday, 4 March 2021"),
    ]
    sheet = read_column(tmp_path, "date", cells)
    assert sheet.problems == []
    assert dates(sheet) == ["2021-03-04"] * len(cells)


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["03/04/2021", "25/04/2021"], None, "2021-04-03"),
        (["3/4/21", "4/25/21"], None, "2021-03-04"),
        (["03.04.2021"], "day-first", "2021-04-03"),
        (["03.04.2021"], "month-first", "2021-03-04"),
        (["04/04/2021"], None, "2021-04-04"),
    ],
)
def test_the_column_or_the_setting_settles_the_order(tmp_path, cells, order, first):
    sheet = read_column(tmp_path, "date", cells, date_order=order)
    assert sheet.problems == []
    assert dates(sheet)[0] == first


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["03/04/2021", "05/06/2021"], None, "could be 2021-03-04 or 2021-04-03"),
        (["21-03-15"], None, "could be 2015-03-21 or 2021-03-15"),
        (["25/04/2021", "04/25/2021"], None, "mixes day-first and month-first"),
        (["04/25/2021"], "day-first", "row 2: date '04/25/2021' is not day-first"),
        (["2021-02-30"], None, "row 2: date '2021-02-30' is not a date"),
        (["March 2021"], None, "is not a date"),
    ],
)
def test_doubtful_dates_get_one_message_and_no_guess(tmp_path, cells, order, message):
    sheet = read_column(tmp_path, "date", cells, date_order=order)
    (problem,) = fatal(sheet)
    assert message in problem
    assert dates(sheet) == [None] * len(cells)
