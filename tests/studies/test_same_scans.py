"""One joint never enters a study as both sides, whatever the store holds already."""

import tmjoa
from tests.studies.harness import write_rows
from tmjoa.phantom.cbct import write_cohort


def test_a_row_that_is_changed_later_cannot_take_its_neighbours_joint(tmp_path, monkeypatch):
    rows = write_cohort(tmp_path, patients=1, seed=4, heads=1)
    sheet = write_rows(tmp_path / "sheet.csv", rows)
    monkeypatch.chdir(tmjoa.init(tmp_path / "study", cohort=sheet))

    def joint_problems():
        return [str(each) for each in tmjoa.check(sheet).problems if each.fatal and each.line]

    assert joint_problems() == []
    write_rows(sheet, [rows[0], rows[1] | {"mirrored": "yes"}])
    (problem,) = joint_problems()
    assert problem.startswith("row 3: its joint is that of row 2, which cannot be both left and")
