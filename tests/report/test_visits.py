from pathlib import Path

import pytest

from tmjoa.cohort.rows import Row
from tmjoa.report.visits import _in_order


@pytest.mark.parametrize(
    ("listed", "order"),
    [
        (["month 12", "month 6"], [1, 0]),
        (["1.5y", "1.25y"], [1, 0]),
        (["25.01.2023", "14.06.2024"], [0, 1]),
        (["06.2023", "01.2024"], [0, 1]),
        (["6 months", "1 year"], [0, 1]),
        (["before", "after"], [0, 1]),
    ],
)
def test_visits_are_sorted_only_by_a_number_that_is_all_they_differ_in(listed, order):
    rows = [Row(line, "a", Path("scan"), visit=visit) for line, visit in enumerate(listed)]
    assert [row.line for row in _in_order(rows)] == order
