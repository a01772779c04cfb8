"""Where a click lands, and which way the planes face."""

import math

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.browser import review_server
from tests.review.driving import choose, expect_message, study_of
from tests.studies.harness import read_rows
from tmjoa.imaging.box import cut_joint
from tmjoa.imaging.condyle_axis import axis_turn_deg
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume
from tmjoa.phantom import bone_scan
from tmjoa.phantom.cbct import draw_patient, make_joint

# From the middle of each scan to a bead of metal in it, along the patient's left, back and top.
BEAD_MM = np.array([7.0, -9.0, 0.0])
CASES = {
    "right": ("right", False, (0, 0, 0)),
    "left": ("left", False, (0, 0, 0)),
    "mirrored": ("left", True, (0, 0, 0)),
    "oblique": ("right", False, (12, -9, 15)),
}
# The middle of what is white in a plane, as shares of its width and height.
WHITE = """(canvas) => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const white = [...Array(width * height).keys()].filter((n) => data[4 * n] > 250);
  const mean = (of) => white.reduce((sum, n) => sum + of(n), 0) / white.length + 0.5;
  return [mean((n) => n % width) / width, mean((n) => Math.floor(n / width)) / height];
}"""


@pytest.fixture(scope="module")
def beads(tmp_path_factory, checkpoints):
    folder, rows, places = tmp_path_factory.mktemp("beads"), [], {}
    for number, (name, (side, mirrored, angles)) in enumerate(CASES.items()):
        joint, turn = make_joint(1, number, side, []), np.diag([-1 if mirrored else 1, 1, 1, 1.0])
        turn[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() @ turn[:3, :3]
        affine = turn @ joint.affine
        places[name] = BEAD_MM * [-1 if mirrored else 1, 1, 1]
        places_mm = np.einsum("ab,bkji->kjia", affine[:3, :3], np.indices(joint.voxels.shape)[::-1])
        inside = np.linalg.norm(places_mm + affine[:3, 3] - places[name], axis=-1) < 1.5
        voxels = joint.voxels.clip(max=np.quantile(joint.voxels, 0.95)).astype(np.float32)
        voxels[inside] = voxels.max() + 2 * np.ptp(voxels)
        nibabel.save(
            nibabel.Nifti1Image(voxels.T, np.diag([-1, -1, 1, 1]) @ affine),
            folder / f"{number}.nii",
        )
        rows.append(
            {"patient": f"{name} one", "path": f"{number}.nii", "side": side, "mirrored": mirrored}
        )
    study = study_of(folder, rows, checkpoints)
    study.set("resample.spacing_mm", 0.25)
    with review_server(study.root) as address:
        yield study, address, places


def click(page, plane, shares=None):
    """By default, on the bead."""
    canvas = page.locator(".plane canvas").nth(plane)
    (u, v), size = shares or canvas.evaluate(WHITE), canvas.bounding_box()
    canvas.click(position={"x": u * size["width"], "y": v * size["height"]})
    return u, v


def saved_centre(page, study):
    page.keyboard.press("c")
    expect_message(page, "Saved.")
    entry = read_rows(study.sheet.with_name("review-checks.csv"))[-1]
    page.keyboard.press("u")
    expect_message(page, "Undone.")
    return [float(entry[axis]) for axis in "xyz"]


@pytest.mark.parametrize("name", CASES)
def test_a_click_lands_on_its_place_in_the_scan(beads, tab, name):
    study, address, places = beads
    page = tab(address)
    choose(page, f"{name} one")
    for key in ("p", "p", "ArrowUp", "ArrowUp", "ArrowUp", *",,,,>>>>"):
        page.keyboard.press(key)  # off the bead's middle, and so dark that only it is white
    u, v = click(page, 0)
    assert u > 0.5 > v
    letters = [
        page.locator(f".plane .{side}").all_inner_texts() for side in ("left", "right", "top")
    ]
    assert letters == [["R", "A", "R"], ["L", "P", "L"], ["A", "S", "S"]]
    click(page, 1)
    assert math.dist(saved_centre(page, study), places[name]) < 0.5

    page.keyboard.press("w")
    page.get_by_role("button", name="Whole scan", pressed=True).wait_for()
    field_mm = np.ptp(
        read_volume(study.sheet.with_name(f"{list(CASES).index(name)}.nii")).bounds_lps, 0
    ).max()
    click(page, 0, tuple(0.5 + BEAD_MM[:2] / field_mm))
    assert math.dist(saved_centre(page, study), places[name]) < 0.5


def test_the_planes_follow_the_condyles_axis():
    errors = []
    for number in range(6):
        side = ("left", "right")[number % 2]
        joint = make_joint(4, number, side)
        scan = Volume(joint.voxels, joint.affine)
        box = cut_joint(scan, joint.centre_lps, mirror=side == "left", box_mm=40, spacing_mm=0.5)
        errors.append(
            axis_turn_deg(box) - math.degrees(draw_patient(4, number).anatomy.axis_turn_rad)
        )
    assert np.abs(errors).max() < 9  # the head itself is turned by up to 6 degrees


def test_a_bone_scan_has_one_plane_and_a_click_gives_its_pixel(tmp_path, checkpoints, tab):
    rows = bone_scan.write_cohort(tmp_path, patients=1, seed=1, task="head")
    rows = [{k: v for k, v in row.items() if k not in ("x", "y")} for row in rows]
    study = study_of(tmp_path, rows, checkpoints, modality="bone-scan-head")
    with review_server(study.root) as address:
        page = tab(address)
        for side in ("left", "right"):
            choose(page, f", {side}")
            assert page.locator(".plane:visible").count() == 1
            for share in (0.5, 0.7):  # the second is towards the face
                canvas = page.locator(".plane:visible canvas")
                width = canvas.bounding_box()["width"]
                canvas.click(position={"x": share * width, "y": width / 2})
                page.keyboard.press("c")
                expect_message(page, "Saved.")
                page.evaluate("document.getElementById('message').textContent = ''")
    entries = read_rows(study.sheet.with_name("review-checks.csv"))
    (left, left_face, right, right_face) = (float(entry["x"]) for entry in entries)
    assert left_face < left - 5
    assert right_face > right + 5
