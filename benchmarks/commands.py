"""Seconds for what users type, each from cold. Run `make` first: this uses the demo's study.

It also gives how often `predict` flags new synthetic joints, and real heads if the public test
data is there.
"""

import json
import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import Result
from tests.studies.harness import run as command
from tests.studies.harness import write_rows
from tmjoa.phantom.cbct import write_cohort

HEADS = Path(os.environ.get("TMJOA_TEST_DATA", "../shared/data"), "heads")


def run() -> Result:
    result: Result = {}

    def timed(name: str, *arguments: object, rounds: int = 3) -> str:
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            output = command(*arguments, OMP_NUM_THREADS=None).stdout
            times.append(time.perf_counter() - start)
        result[f"{name}_s"] = median(times)
        return output

    def flagged(name: str, sheet: Path) -> None:
        output = timed(name, "tmjoa", "predict", "auto", "--sheet", sheet, "--json", rounds=1)
        flags = [" ".join(row["flags"]) for row in json.loads(output)]
        for kind, words in (("voxel_flags", "voxels"), ("feature_flags", "unlike")):
            result[f"{name}_{kind}"] = f"{sum(words in each for each in flags)} of {len(flags)}"

    timed("help", "tmjoa", "--help")
    timed("idle_repro", "dvc", "repro")
    timed("evaluate", "tmjoa", "evaluate", "data/predictions.csv")
    with TemporaryDirectory() as name:
        folder = Path(name)
        timed("init", "tmjoa", "init", folder / "study", rounds=1)
        rows = write_cohort(folder, patients=50, seed=78)
        sheet, joint = (
            write_rows(folder / "new.csv", rows),
            (folder / rows[0]["path"], "--side", "right"),
        )
        timed("check_100_joints", "tmjoa", "check", sheet, rounds=1)
        timed("predict_joint", "tmjoa", "predict", "auto", *joint)
        timed("predict_joint_report", "tmjoa", "predict", "auto", *joint, "--report", "--out", name)
        flagged("predict_100_joints", sheet)
        timed("validate_100_joints", "tmjoa", "validate", "auto", sheet, "--out", name, rounds=1)
    if HEADS.is_dir():
        timed("locate_head", "tmjoa", "locate", HEADS / "cranium.nii.gz")
        timed("predict_head", "tmjoa", "predict", "auto", HEADS / "cranium.nii.gz")
        timed("predict_jpeg2000_zip", "tmjoa", "predict", "auto", HEADS / "neck-j2k.zip")
        flagged("predict_5_heads", HEADS / "condyles.csv")
    return result
