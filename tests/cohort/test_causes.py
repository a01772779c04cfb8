from tests.cohort.builders import read_column
from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.rows import Problem


def test_grades_give_one_line_with_their_rows_and_values(tmp_path):
    sheet = read_column(tmp_path, "label", ["2", "3"] * 23 + ["0", "2"])
    (line,) = by_cause(sheet.problems)
    assert str(line).startswith("rows 2-47, 49: label '2', '3' is neither positive nor negative.")
    assert line.fatal


def test_details_that_differ_are_shown_for_the_first_row():
    problems = [
        Problem(n, f"/my scans/{name}: the {side} condyle was not found (it's at {n}.5)")
        for n, name in enumerate(["Kim Lee", "b", "c", "d"], start=2)
        for side in ("left", "right")
    ]
    assert list(map(str, by_cause(problems))) == [f"rows 2-5, each like {problems[0]}"]


def test_other_causes_and_a_few_rows_keep_their_own_lines():
    problems = [Problem(None, "no `side`"), Problem(2, "age 'x'"), Problem(3, "age 'y'")]
    problems += [Problem(4, "has no side"), Problem(5, "has no side", fatal=False)]
    assert by_cause(problems) == problems
