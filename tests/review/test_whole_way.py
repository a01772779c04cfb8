"""From a folder of scans to a trained model, with no editor and no spreadsheet."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import review_server
from tests.review.driving import ask, choose, expect_message, listed, press
from tests.studies.harness import Driven, read_rows, run
from tmjoa.cohort.reviews import joint_key
from tmjoa.phantom.cbct import make_head, write_cohort
from tmjoa.phantom.scanner import write_scan
from tmjoa.store.hashing import hash_values
from tmjoa.study.cohort import Cohort
from tmjoa.study.layout import Study

pytestmark = pytest.mark.slow

IS_HOT = """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
  .some((red, place, data) => place % 4 === 0 && red > data[place + 2] + 100)"""


def click(page, plane, u, v):
    canvas = page.locator(".plane canvas").nth(plane)
    width = canvas.bounding_box()["width"]
    canvas.click(position={"x": (0.5 + u) * width, "y": (0.5 + v) * width})


def test_locate_correct_read_train_and_inspect(tmp_path, checkpoints, tab):
    rows = write_cohort(tmp_path, patients=15, seed=4, heads=1)
    truth = {(row["patient"], row["side"]): row["label"] for row in rows}
    # The first patient's left joint is wiped out, and so is not found.
    head = make_head(4, 0)["left"]
    places = np.einsum("ab,bkji->kjia", head.affine[:3, :3], np.indices(head.voxels.shape)[::-1])
    near = np.linalg.norm(places + head.affine[:3, 3] - head.centre_lps, axis=-1) < 28
    voxels = head.voxels.copy()
    voxels[near] = (
        np.random.default_rng(0).permutation(voxels[near]) // 4 + np.median(voxels[near]) * 0.75
    )
    write_scan(tmp_path / rows[0]["path"], voxels, head.affine)

    run("tmjoa", "init", "study", "--cohort", "scans", cwd=tmp_path)
    study = Driven(tmp_path / "study", tmp_path / "scans/tmjoa-sheet.csv")
    assert {(row["patient"], row["side"]) for row in read_rows(study.sheet)} == set(truth)
    study.set("backbones.small.checkpoint", "not/there")
    assert study.repro("contact") == {"contact"}
    contact = (study.root / "reports/contact.html").read_text("utf-8")
    assert (contact.count("<img"), contact.count("x, y, z: "), contact.count("not found")) == (
        29,
        29,
        2,
    )
    assert "tmjoa review --reader" in study.run("dvc", "repro", fails=True).stderr

    with review_server(study.root) as address:
        page = tab(address)
        assert page.inner_text("#caption").endswith("P0000, left")
        x, y, z = np.array(head.centre_lps) / 150
        click(page, 0, -x, y)
        page.keyboard.press("c")
        expect_message(page, "other side of the head")
        click(page, 0, x, y)
        click(page, 1, y, -z)
        page.keyboard.press("c")
        expect_message(page, "Saved.")
        choose(page, "P0014, left")
        press(page, "Enter")
        page.keyboard.press("v")
        page.keyboard.press("v")
        expect_message(page, "no trained model yet")

    cases = Cohort.read(Study.at(study.root)).unlabelled
    cases.sort(key=lambda case: hash_values("ann", joint_key(case.row, case.scan_hash)))
    with review_server(study.root, "--reader", "Ann") as address:
        page = tab(address)
        for case in cases:
            press(page, "ny"[truth[case.row.patient, case.row.side]], "Enter")

    study.set("backbones.small", {"checkpoint": str(checkpoints / "dinov2"), "image_size": 32})
    study.set("finetunes", {})
    study.set("split.inner_folds", 2)
    before = study.entries()
    study.repro("evaluate")
    assert "boxes" not in study.computed_since(before)
    assert {
        (row["patient"], row["side"]): int(row["label"]) for row in study.predictions()
    } == truth
    (moved,) = (row for row in Cohort.read(Study.at(study.root)).included if row.centre_lps)
    assert math.dist(moved.centre_lps, head.centre_lps) < 0.7  # a pixel of a whole head is 0.4 mm

    with review_server(study.root) as address:
        page = tab(address)
        page.get_by_role("button", name="Inspect").click()
        page.wait_for_selector("body[data-heat]", timeout=60_000)
        expect(page.locator("#list li").first).to_contain_text(re.compile("missed|false alarm"))
        assert page.locator(".plane canvas").first.evaluate(IS_HOT)
        page.get_by_label("Subgroup").select_option("part: test")
        tested = [row for row in study.predictions() if row["split"] == "test"]
        expect(page.locator("#list li")).to_have_count(len(tested))

        study.set("evaluate.sealed", True)
        assert b"out of date" in ask(address, "inspect")[1]
        study.repro("evaluate")
        shown = {joint["token"] for joint in listed(address, "inspect")["joints"]}
        hidden = [joint for joint in listed(address, "check") if joint["token"] not in shown]
        assert sorted(each["caption"].split(": ")[1] for each in hidden) == sorted(
            f"{row['patient']}, {row['side']}" for row in tested
        )
        assert ask(address, f"heat?token={hidden[0]['token']}")[0] == 409
