"""The quick tests search a head that the shipped templates have never seen."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import altered_heads as alter
from benchmarks.locator_accuracy import leave_one_out, summarise
from tests.imaging.jaw_builders import apart_mm
from tests.imaging.scan_builders import find_joints
from tmjoa.imaging.centres import Centre, find_centres
from tmjoa.imaging.locator.matching import motion, steps_of
from tmjoa.imaging.locator.search import PARAMETERS
from tmjoa.imaging.placement import SIDES, Placement
from tmjoa.imaging.read import read_volume
from tools.fit_locator import fit, fitted_joints, mean_mandible, read_centres


@pytest.fixture(scope="module")
def head(public_data):
    scan = read_volume(public_data / "heads" / "thick.nrrd")
    return alter.whole(alter.Head(scan, read_centres(public_data)["heads/thick.nrrd"]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def located(head):
    found = find_centres(head.volume, [Placement(side) for side in SIDES])
    return {centre.side: centre.centre_lps for centre in found if isinstance(centre, Centre)}


ALTERATIONS = {
    "dental CBCT": lambda head, rng: alter.dental(alter.worn(head, "left"), rng, 1),
    "right half": lambda head, rng: alter.half(head, "right"),
    "left half": lambda head, rng: alter.half(head, "left"),
    "child": lambda head, rng: alter.moved(head, scale=0.75),
    "open mouth": lambda head, rng: alter.opened(head),
    "head thrown back": lambda head, rng: alter.moved(head, (-25, 0, 0)),
    "metal": alter.with_metal,
    "8-bit": lambda head, rng: alter.eight_bit(head, -300, 1200),
    "near the top slice": lambda head, rng: alter.cropped(head, "below", -7),
    "near the bottom slice": lambda head, rng: alter.cropped(head, "above", -7),
    "near the back": lambda head, rng: alter.cropped(head, "front", -7),
    "no joint: teeth": lambda head, rng: alter.cropped(head, "below", 5),
    "no joint: brain": lambda head, rng: alter.cropped(head, "above", 5),
    "no joint: face": lambda head, rng: alter.cropped(head, "front", 12),
    "no joint: empty fossa": lambda head, rng: alter.jawless(head),
    "no joint: small field": lambda head, rng: alter.single_joint(head, head.middle, rng),
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_exactly_the_joints_in_view_are_found(head, rng, name):
    case = ALTERATIONS[name](head, rng)
    assert bool(case.centres) != name.startswith("no joint")
    found = located(case)
    assert found.keys() == case.centres.keys()
    assert all(apart_mm(found[side], case.centres[side]) < 4 for side in found)


def test_half_a_head_names_the_absent_joint(head):
    right, left = find_joints(alter.half(head, "left").volume)
    assert "right condyle was not found (the left one was)" in right.reason
    assert apart_mm(left.centre_lps, head.centres["left"]) < 3


@pytest.mark.parametrize("side", SIDES)
def test_given_centres_are_checked_against_half_a_head(head, side):
    placements = [Placement(each, tuple(head.centres[side])) for each in SIDES]
    for result in find_centres(alter.half(head, side).volume, placements):
        assert isinstance(result, Centre) == (result.side == side)


def test_grey_scale_and_axis_order_change_nothing(head, rng):
    rescaled = replace(head, volume=replace(head.volume, voxels=2 * head.volume.voxels + 1000))
    expected, found = located(head), located(alter.shuffled(rescaled, rng))
    assert all(apart_mm(found[side], expected[side]) < 0.3 for side in SIDES)


def test_padding_is_like_air(head):
    outside = np.hypot(*np.ogrid[-90:110, -100:100]) > 75
    found = []
    for value, padding in (-1000, None), (-32768, -32768):
        voxels = np.where(outside, value, head.volume.voxels)
        found.append(
            located(replace(head, volume=replace(head.volume, voxels=voxels, padding=padding)))
        )
    assert all(apart_mm(found[0][side], found[1][side]) < 1 for side in SIDES)


def test_a_single_joint_at_80_microns(head):
    centre = head.centres["left"]
    case = alter.field(head, centre - (16, 24, 22), centre + np.array([24, 16, 18]), 0.4)
    fine = np.kron(case.volume.voxels.astype(np.int16), np.ones((5, 5, 5), np.int16))
    scan = replace(case.volume, voxels=fine, affine=case.volume.affine * (0.2, 0.2, 0.2, 1))
    assert apart_mm(find_centres(scan, [Placement("left")])[0].centre_lps, centre) < 3


@given(st.lists(st.floats(-0.8, 0.8), min_size=7, max_size=7))
def test_steps_survive_becoming_a_pose(steps):
    np.testing.assert_allclose(steps_of(motion(np.array([steps])))[0], steps, atol=1e-6)


def test_the_parameters_are_small():
    assert PARAMETERS.stat().st_size < 1_000_000


@pytest.mark.slow
def test_the_shipped_parameters_are_what_the_script_fits(public_data):
    joints = [joint for head in fitted_joints(public_data).values() for joint in head]
    with np.load(PARAMETERS) as shipped:
        for name, array in fit(joints, mean_mandible(public_data)).items():
            assert np.nanmean(np.abs(array.astype(float) - shipped[name])) < 0.01


@pytest.mark.slow
def test_heads_left_out_of_the_fit(public_data):
    figures = {k: summarise(v) for k, v in leave_one_out(public_data, dental_mm=1).items()}
    for group in "plain", "dental":
        assert figures[group]["found"] == figures[group]["joints"] >= 10
        assert figures[group]["median_mm"] <= 3
    for group in "plain", "dental", "half", "out_of_view", "noise":
        assert figures[group]["wrong"] == 0
