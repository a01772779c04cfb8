import numpy as np
import pytest
import torch
from scipy import ndimage

from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.volume import Volume
from tmjoa.nets.frozen import as_images
from tmjoa.params import AugmentSettings, SliceSettings
from tmjoa.training.augment import SlicedBox, augment, augmented_view


def dot_offsets(limits, shape=(120, 60)):
    """Where a dot 20 pixels right of the middle ends up, from the middle, in 300 draws."""
    images = torch.zeros(300, *shape)
    images[:, 59:61, 49:51] = 1
    moved = augment(images, limits, torch.Generator().manual_seed(0)).numpy()
    rows, columns = np.indices(shape)
    mass = moved.sum((1, 2))
    return (moved * columns).sum((1, 2)) / mass - 29.5, (moved * rows).sum((1, 2)) / mass - 59.5


def test_rotation_is_rigid_and_within_its_limit_on_an_oblong_image():
    x, y = dot_offsets(AugmentSettings(flip=False, rotation_deg=10))
    assert np.hypot(x, y) == pytest.approx(20, abs=0.15)
    angles = np.degrees(np.arctan2(y, x))
    assert (angles.min(), angles.max()) == pytest.approx((-10, 10), abs=0.4)


def test_half_the_images_are_flipped_left_to_right():
    x, y = dot_offsets(AugmentSettings(flip=True, rotation_deg=0))
    assert np.abs(x) == pytest.approx(20, abs=0.01)
    assert y == pytest.approx(0, abs=0.01)
    assert (x < 0).mean() == pytest.approx(0.5, abs=0.08)


def test_shift_is_a_share_of_each_side():
    x, y = dot_offsets(AugmentSettings(flip=False, rotation_deg=0, shift=0.1))
    assert (np.abs(x - 20).max(), np.abs(y).max()) == pytest.approx((6, 12), abs=0.2)


def test_a_view_depends_on_its_pixels_and_number_alone():
    bag = np.random.default_rng(0).integers(256, size=(3, 16, 16), dtype=np.uint8)
    plain = as_images(bag)
    first, again, second = (augmented_view(bag, view, AugmentSettings()) for view in (1, 1, 2))
    assert (plain * 255).round().tolist() == bag.tolist()
    assert first.equal(again)
    assert not first.equal(second)
    assert not first.equal(plain)


def sliced(voxels, **settings):
    bag = bag_of(Volume(voxels, np.eye(4)), SliceSettings(**settings))
    return SlicedBox(voxels, bag.affines, bag.images.shape[1]), bag.images


def test_a_shear_slants_a_box_within_its_limit():
    voxels = np.zeros((41, 41, 41), np.uint8)
    voxels[:, 35, 20] = 255  # 15 voxels from the middle, along the rows of an axial slice
    box, _ = sliced(voxels, planes=("axial",), count=1)
    limits = AugmentSettings(rotation_deg=0, shear_deg=20)
    lines = np.stack([augmented_view(box, view, limits)[0].sum(0) for view in range(1, 100)])
    angles = np.degrees(np.arctan((lines @ np.arange(41) / lines.sum(1) - 20) / 15))
    assert (angles.min(), angles.max()) == pytest.approx((-20, 20), abs=2)


def test_a_box_that_is_not_moved_gives_its_plain_slices():
    voxels = np.random.default_rng(0).integers(256, size=(20, 20, 20), dtype=np.uint8)
    box, plain = sliced(voxels, planes=("axial", "sagittal", "coronal"), count=3, field=0.7)
    moved = augmented_view(box, 1, AugmentSettings(rotation_deg=0))
    assert moved.numpy() == pytest.approx(plain / 255, abs=1e-4)


def test_all_planes_show_one_rigid_motion_that_never_swaps_front_and_back():
    voxels = np.zeros((32, 32, 32), np.uint8)
    voxels[15:17, 5:7, 19:21] = 200  # 10 voxels in front of the middle, and 4 to its left
    box, _ = sliced(voxels, planes=("axial", "sagittal"), count=32, span=1)
    limits, places = AugmentSettings(flip=True, rotation_deg=15, brightness=0.2), []
    for view in range(1, 21):
        axial, sagittal = augmented_view(box, view, limits).numpy().reshape(2, 32, 32, 32)
        assert sagittal[:, ::-1].transpose(1, 2, 0) == pytest.approx(axial, abs=1e-4)
        places.append(np.array(ndimage.center_of_mass(axial)) - 15.5)
    up, back, left = np.transpose(places)
    assert np.linalg.norm(places, axis=1) == pytest.approx(np.hypot(10, 4), abs=0.1)
    assert back.max() < -7
    assert left.min() < 0 < left.max()
    assert np.ptp(up) > 2
