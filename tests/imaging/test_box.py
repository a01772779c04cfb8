import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.imaging.scan_builders import CENTRE, MARKER, difference, points_of, small_box, toy_scan
from tmjoa.errors import UserError
from tmjoa.imaging.box import cut_joint, fit_whole
from tmjoa.imaging.intensity import BONE_GREY, SOFT_GREY
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.sampling import centred_grid, sample
from tmjoa.imaging.volume import Volume

SCAN = toy_scan(noise=20)
BOX = small_box(SCAN)
POINTS = points_of(SCAN.affine, SCAN.voxels.shape)
orders = st.permutations([0, 1, 2])
signs = st.tuples(*[st.sampled_from([-1, 1])] * 3)


def reordered(volume, order, signs):
    """The same scan stored with other axes and directions."""
    affine = volume.affine[:, [*order, 3]]
    voxels = volume.voxels.T.transpose(order)
    for axis in np.flatnonzero(np.less(signs, 0)):
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
        voxels = np.flip(voxels, axis)
    return Volume(voxels.T, affine)


def marker_index(box):
    return np.argwhere(box.voxels > 190).mean(axis=0)[::-1]


@given(orders, signs)
def test_any_axis_order_and_direction_gives_the_same_box(order, signs):
    assert difference(small_box(reordered(SCAN, order, signs)), BOX) < 0.01


@given(orders, signs, st.tuples(*[st.floats(-0.8, 0.8)] * 3), st.floats(-0.3, 0.3), st.booleans())
def test_a_marker_on_the_left_stays_on_the_left(order, signs, angles, shear, mirror):
    axes = Rotation.from_euler("xyz", angles).as_matrix() @ [[1, 0, 0], [0, 1, shear], [0, 0, 1]]
    box = small_box(toy_scan(axes[:, order] * signs, (50, 50, 50)), mirror=mirror, box_mm=26)
    index = marker_index(box)
    np.testing.assert_allclose((box.affine @ (*index, 1))[:3], MARKER, atol=0.5)
    np.testing.assert_allclose(index - 12.5, (-9 if mirror else 9, -6, 3), atol=0.5)
    assert difference(box, small_box(SCAN, mirror=mirror, box_mm=26)) < 2


def test_the_box_is_a_normalised_cube_around_the_centre():
    box = cut_joint(SCAN, CENTRE, mirror=False, box_mm=40, spacing_mm=0.5)
    assert (box.voxels.shape, box.voxels.dtype) == ((80, 80, 80), np.uint8)
    np.testing.assert_allclose(box.affine @ (39.5, 39.5, 39.5, 1), (*CENTRE, 1))
    assert box.voxels[:10].mean() == pytest.approx(SOFT_GREY, abs=1)
    assert box.voxels[63].mean() == pytest.approx(BONE_GREY, rel=0.06)
    assert box.voxels[40, 66].max() == 0
    np.testing.assert_array_equal(small_box(SCAN, mirror=True).voxels, BOX.voxels[:, :, ::-1])


@pytest.mark.parametrize(
    "convert",
    [
        lambda hu: (2 * hu + 3000).astype(np.uint16),
        lambda hu: hu / 4000.0,
        lambda hu: np.clip(np.rint((hu + 1000) / 14), 0, 255).astype(np.uint8),
    ],
    ids=["not-hu", "float", "8-bit"],
)
def test_the_grey_scale_does_not_matter(convert):
    assert difference(small_box(replace(SCAN, voxels=convert(SCAN.voxels))), BOX) < 0.7


@pytest.mark.parametrize(
    ("added", "brighter"), [(900, 75), (29_000, 150)], ids=["sclerosis", "metal"]
)
def test_a_dense_patch_stays_bright_and_rescales_nothing(added, brighter):
    def within(points, radius_mm):
        return np.linalg.norm(points - np.add(CENTRE, (0, 0, 2)), axis=3) < radius_mm

    box = small_box(replace(SCAN, voxels=SCAN.voxels + added * within(POINTS, 4)))
    change, points = box.voxels.astype(int) - BOX.voxels, points_of(BOX.affine, BOX.voxels.shape)
    assert np.median(change[within(points, 2.5)]) > brighter
    assert np.abs(change[~within(points, 6)]).max() <= 3


def test_past_the_edge_of_the_field_is_air():
    box = small_box(replace(SCAN, voxels=SCAN.voxels[:, :, :30]))
    assert not box.voxels[:, :, 21:].any()
    assert np.abs(box.voxels[:, :, :19].astype(int) - BOX.voxels[:, :, :19]).mean() < 3


def test_a_fine_single_joint_scan_gives_the_same_box():
    affine = centred_grid(CENTRE, 0.08, 500)
    coarse = toy_scan(np.eye(3) * 0.8, (50, 50, 50))
    fine = Volume(coarse.voxels.repeat(10, 0).repeat(10, 1).repeat(10, 2), affine)
    assert difference(small_box(fine), small_box(coarse)) < 1


def test_a_centre_outside_the_field_or_in_a_blank_is_refused():
    with pytest.raises(UserError, match=r"\(-50.0, 20.0, 10.0\) is outside .* LPS"):
        small_box(SCAN, (-50, 20, 10))
    with pytest.raises(UserError, match="one grey value"):
        small_box(replace(SCAN, voxels=SCAN.voxels * 0))


@pytest.mark.parametrize("name", ["tilted.zip", "thick.nrrd", "cranium.nii.gz", "dummy.mha"])
def test_a_real_joint_looks_the_same_from_a_head_and_from_a_crop(public_data, name):
    head = read_volume(public_data / "heads" / name)
    with (public_data / "heads" / "condyles.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["scan"] == name]
    assert len(rows) == 2
    for row in rows:
        centre = [float(row[axis]) for axis in "xyz"]
        box = small_box(head, centre)
        assert box.voxels[13:17, 13:17, 13:17].mean() > SOFT_GREY + 15
        grid = centred_grid(np.add(centre, (3, -4, 2)), 0.5, 84)
        crop = Volume(2 * sample(head, grid, (84,) * 3) + 1000, grid)
        # The crop is interpolated twice, which costs up to 1% of the range at sharp edges.
        assert difference(small_box(crop, centre), box) < 2.55


def test_a_sparse_mask_that_is_already_the_cube_is_untouched():
    mask = np.zeros((32, 32, 32), np.uint8)
    mask[3, 4:7, 20] = 1
    volume = Volume(mask, np.diag([0.7, 0.7, 0.7, 1]))
    for stored in volume, reordered(volume, [2, 0, 1], (-1, 1, -1)):
        np.testing.assert_array_equal(fit_whole(stored, 32).voxels, mask * 255)
    np.testing.assert_array_equal(
        fit_whole(replace(volume, voxels=1 - mask), 32).voxels, 255 - mask * 255
    )


def test_the_whole_field_keeps_its_proportions_and_ignores_a_hot_voxel():
    voxels = np.full((10, 40, 40), 100.0)
    voxels[:, :, 20:], voxels[5, 5, 5] = 200, 1e6
    box = fit_whole(Volume(voxels, np.diag([1.0, 1, 2, 1])), 40)
    assert box.voxel_mm == (1, 1, 1)
    np.testing.assert_array_equal(box.voxels[:, 30, 30], [0] * 10 + [255] * 20 + [0] * 10)
