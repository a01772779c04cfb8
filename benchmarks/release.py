"""A study and `predict`, each from cold, in the present version and in release 0.1.0.

`release demo` runs each version's demo, and `release cbct` its default recipe on 200 synthetic
joints. Each version's `auto` then scores 100 new joints, and a real head if the test data is there.
The release needs `pip install polars fastexcel`.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from ruamel.yaml import YAML

from benchmarks.accuracy_sets import DATA
from benchmarks.processes import paused_in_turn
from benchmarks.timing import Result, compared, in_turn
from benchmarks.versions import RELEASE, call, code_of, start
from tests.studies.harness import write_rows
from tmjoa.phantom.cbct import write_cohort

HEAD = DATA / "heads" / "cranium.nii.gz"
TURNS_S = (5, 10)  # of ours and of the release, so that both end at about the same time


def run(*arguments: str) -> Result:
    parser = argparse.ArgumentParser(prog="python -m benchmarks release")
    parser.add_argument("recipe", choices=("demo", "cbct"))
    parser.add_argument("--work", type=Path, help="an empty folder; the studies stay in it")
    options = parser.parse_args(arguments)
    work = (options.work or Path(mkdtemp())).resolve()
    print(f"Working in {work}")
    new = _sheet(work / "new", patients=50, seed=202)
    cohort = _sheet(work / "cohort", patients=100, seed=201) if options.recipe == "cbct" else None
    studies = {
        code_of(work, revision): work / name
        for name, revision in (("ours", None), ("released", RELEASE))
    }
    for code, study in studies.items():
        _init(code, study, cohort)

    def side_by_side(*command: str | Path) -> list[float]:
        starts = [
            partial(start, code, *command, folder=study, own_group=True)
            for code, study in studies.items()
        ]
        return paused_in_turn(starts, TURNS_S)

    result = compared(*side_by_side("dvc", "repro"), "study_")
    predict = ("tmjoa", "predict", "auto")
    result |= compared(*side_by_side(*predict, "--sheet", new), "predict_100_joints_")
    if HEAD.exists():
        calls = [partial(call, code, *predict, HEAD, folder=s) for code, s in studies.items()]
        result |= compared(*in_turn(*calls, rounds=5), "predict_head_")
    return result


def _sheet(folder: Path, *, patients: int, seed: int) -> Path:
    columns = ("patient", "path", "side", "label", "site", "scanner", "synthetic")
    rows = write_cohort(folder, patients=patients, seed=seed)
    return write_rows(folder / "sheet.csv", [{name: row[name] for name in columns} for row in rows])


def _init(code: Path, study: Path, cohort: Path | None) -> None:
    call(code, "tmjoa", "init", study, *(["--cohort", cohort] if cohort else []), folder=code)
    params = YAML().load(study / "params.yaml")
    params["resample"]["single_joint"] = "middle"  # the locator is made for real anatomy
    YAML().dump(params, study / "params.yaml")
