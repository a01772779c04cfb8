"""After any mix of slips, `predict` and `results` give what a build from nothing does, or stop."""

import random
import shutil
from contextlib import chdir

import pytest

import tmjoa
from tests.studies.harness import Driven, logistic_params, phantom_sheet, read_rows
from tmjoa.errors import UserError

pytestmark = pytest.mark.slow


def answers(study, scan):
    """Each is None where the command stops and names the way out."""
    commands = (
        lambda: tmjoa.predict("auto", scan, side="right")[0].probability,
        lambda: tmjoa.results(),
    )
    found = []
    for command in commands:
        with chdir(study.root):
            try:
                found.append(command())
            except UserError as error:
                found.append(None if "`dvc repro`" in str(error) else error)
    return found


class Slips:
    """Each public method is one slip. `study` is where the user now works."""

    def __init__(self, study, draw, folder):
        self.study, self.draw, self.folder = study, draw, folder

    def try_a_branch_and_come_back(self):
        self.study.commit()
        self.study.run("git", "switch", "-c", f"branch{self.draw.random()}")
        self.study.set("slices.axial.count", self.draw.choice([2, 3]))
        self.study.repro("evaluate")
        self.study.commit()
        self.study.run("git", "switch", "-")

    def run_an_edit_and_stash_it(self):
        self.study.commit()
        self.study.set("evaluate.threshold", "sensitivity")
        self.study.repro("evaluate")
        self.study.run("git", "stash")

    def start_a_run_and_stop(self):
        self.study.set("slices.axial.field", self.draw.choice([0.6, 0.8]))
        self.study.repro("train@logistic")

    def copy_the_project_and_edit_the_copy(self):
        project = shutil.copytree(self.study.root.parent, self.folder / "copy")
        self.study = Driven(project / "study", project / "cohort" / "cohort.csv")
        self.study.edit_sheet(lambda rows: rows.remove(self.draw.choice(rows)))

    def clone(self):
        self.study.commit()
        root = self.study.root.with_name("clone")
        self.study.run("git", "clone", ".", root)
        shutil.rmtree(self.study.root)
        tmjoa.init(root.rename(self.study.root), cohort=self.study.sheet)

    def rename_the_patients(self):
        def rename(rows):
            for row in rows:
                row["patient"] = f"case {row['patient'][::-1]}"

        self.study.edit_sheet(rename)


@pytest.mark.parametrize("seed", [0])
def test_random_slips(tmp_path, checkpoints, seed):
    draw, params = random.Random(seed), logistic_params(checkpoints)
    sheet = phantom_sheet(tmp_path / "project" / "cohort", 16, seed)
    scan = sheet.parent / read_rows(sheet)[0]["path"]
    slips = Slips(Driven.create(tmp_path / "project" / "study", sheet, params), draw, tmp_path)
    slips.study.repro("evaluate")
    tested = {row["path"].rpartition("scans")[2] for row in slips.study.tested_rows()}
    names, answered = [name for name in vars(Slips) if not name.startswith("_")], 0
    for name in draw.sample(names, len(names)):
        getattr(slips, name)()
        study = slips.study
        fresh = Driven.create(tmp_path / name, study.sheet, params)
        for file in ("params.yaml", "split.json"):
            shutil.copy(study.root / file, fresh.root)
        fresh.repro("evaluate")
        expected = answers(fresh, scan)
        assert None not in expected
        for given, right in zip(answers(study, scan), expected, strict=True):
            assert given in (None, right), name
            answered += given is not None
        study.repro("evaluate")
        assert answers(study, scan) == expected, name
        now = {row["path"].rpartition("scans")[2] for row in study.tested_rows()}
        assert now <= tested
        assert len(now) >= len(tested) - 1
    assert answered
