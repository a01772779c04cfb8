"""How long `tmjoa review` keeps a person waiting, in Chromium, with 1,000 joints.

The boxes have the default size. Each scan is one small synthetic joint with its own noise. Times
run from the key, or from opening the page, to the frame in which the joint is drawn.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
from playwright.sync_api import Page

import tmjoa
from benchmarks.browser import LAPTOP, chromium, review_server
from benchmarks.timing import Result
from tmjoa.cohort.table import write_csv
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.volume import Volume
from tmjoa.phantom.cbct import make_joint

JOINTS, VIEWED, GLANCE_S = 1000, 30, 0.4
# Resolves with the milliseconds from now until another joint has been drawn.
NEXT_SHOWN = """(key) => new Promise((resolve) => {
  const [start, before] = [performance.now(), document.body.dataset.shown];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const look = () => [undefined, before].includes(document.body.dataset.shown)
    ? requestAnimationFrame(look) : resolve(performance.now() - start);
  look();
})"""


def run() -> Result:
    with TemporaryDirectory() as folder, chromium() as browser:
        study, result = _study(Path(folder)), Result()
        page = browser.new_page(viewport=LAPTOP)
        # Nothing is stored yet, so the server is still cutting boxes.
        with review_server(study) as address:
            result["first_joint_of_a_new_study_s"] = _open(page, address)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        command = [sys.executable, "-m", "dvc", "repro", "contact"]
        subprocess.run(
            command, cwd=study, env=os.environ | {"PATH": path}, stdout=sys.stderr, check=True
        )
        for job, options, keys in (("check", (), ()), ("read", ("--reader", "a"), ("n",))):
            start = time.perf_counter()
            with review_server(study, *options) as address:
                result[f"{job}_start_s"] = time.perf_counter() - start
                result[f"{job}_first_joint_s"] = _open(page, address)
                waits = [_next(page, keys) for _ in range(VIEWED)]
                result |= {
                    f"{job}_next_median_ms": median(waits),
                    f"{job}_next_worst_ms": max(waits),
                }
    return result


def _open(page: Page, address: str) -> float:
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector("body[data-shown]")
    return time.perf_counter() - start


def _next(page: Page, keys: tuple[str, ...]) -> float:
    """Saving the entry is part of the wait."""
    time.sleep(GLANCE_S)
    for key in keys:
        page.keyboard.press(key)
    return float(page.evaluate(NEXT_SHOWN, "Enter"))


def _study(folder: Path) -> Path:
    joint, random = make_joint(0, 0, "right"), np.random.default_rng(0)
    scan = Volume(joint.voxels, joint.affine)
    box = cut_joint(scan, joint.centre_lps, mirror=False, box_mm=44, spacing_mm=1)
    for number in range(JOINTS):
        voxels = box.voxels + random.integers(6, size=box.voxels.shape, dtype=np.int16)
        image = nibabel.Nifti1Image(voxels.T, np.diag([-1, -1, 1, 1]) @ box.affine)
        nibabel.save(image, folder / f"{number}.nii")
    rows = [[f"P{n}", f"{n}.nii", "right", *joint.centre_lps] for n in range(JOINTS)]
    write_csv(folder / "sheet.csv", ["patient", "path", "side", *"xyz"], rows)
    return tmjoa.init(folder / "study", cohort=folder / "sheet.csv")
