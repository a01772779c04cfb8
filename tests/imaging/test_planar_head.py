from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.imaging.planar_builders import (
    CT_HEADS,
    CT_PIXEL_MM,
    EXPORTS,
    head,
    project_ct,
    skull_counts,
    write_export,
    write_nm,
)
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.imaging.planar.head import fit_head
from tmjoa.imaging.planar.silhouette import find_silhouette
from tmjoa.params import ResampleSettings
from tmjoa.phantom.bone_scan_anatomy import HEAD_PIXEL_MM, lateral_skulls

COUNTS, JOINTS = skull_counts(excess=(4.0, 0.0))


def centre(crop):
    rows, columns = crop.image.shape
    return (crop.affine @ ((columns - 1) / 2, (rows - 1) / 2, 0, 1))[:2]


@pytest.fixture
def scan(tmp_path):
    return write_nm(tmp_path / "scan.dcm", COUNTS)


def test_drawn_joints_are_found_on_both_sides(tmp_path):
    errors_mm = []
    for seed in range(30):
        counts, joints = skull_counts(seed)
        path = write_nm(tmp_path / "scan.dcm", counts)
        for side, joint in zip(("right", "left"), joints, strict=True):
            errors_mm.append(HEAD_PIXEL_MM * np.linalg.norm(centre(head(path, side=side)) - joint))
    print(f"drawn joints: median {np.median(errors_mm):.0f} mm, worst {max(errors_mm):.0f} mm")
    assert np.median(errors_mm) < 6
    assert max(errors_mm) < 15


def test_the_profile_finds_the_condyles_of_projected_head_cts(public_data):
    errors_mm = []
    for name in CT_HEADS:
        expected, condyle = project_ct(public_data / "heads", name)
        counts = np.random.default_rng(0).poisson(expected).astype(np.float32)
        found = fit_head(find_silhouette(counts), faces_right=True)
        errors_mm.append(CT_PIXEL_MM * abs(found.joint_px - complex(*condyle)))
        print(f"{name}: {errors_mm[-1]:.0f} mm, fit {found.fit:.2f}")
    assert np.median(errors_mm) < 20
    assert max(errors_mm) < 35  # the crop reaches 64 mm from its centre


def test_a_hot_joint_does_not_move_the_crop(tmp_path, scan):
    column, row = JOINTS[0].round().astype(int)
    hot = COUNTS.copy()
    hot[0, row - 4 : row + 5, column - 4 : column + 5] += 200
    assert centre(head(write_nm(tmp_path / "hot.dcm", hot))) == pytest.approx(
        centre(head(scan)), abs=0.5
    )


def test_each_side_shows_its_own_joint(scan):
    right, left = (
        head(scan, side=side, centre_px=tuple(joint))
        for side, joint in zip(("right", "left"), JOINTS, strict=True)
    )
    assert (right.source, right.confidence, right.pixel_mm) == ("sheet", 1, HEAD_PIXEL_MM)
    assert centre(left) == pytest.approx(JOINTS[1])
    assert right.image[112, 112] > 1.3 * left.image[112, 112]
    assert right.uptake_ratio > 1.3 * left.uptake_ratio


def test_every_face_is_turned_to_the_right(tmp_path, scan):
    flipped = write_nm(tmp_path / "flipped.dcm", COUNTS[0, :, ::-1])
    right = head(scan)
    for crop in (head(flipped, side="left"), head(flipped, mirrored=True)):
        assert np.abs(crop.image - right.image.astype(int)).mean() < 1
        assert crop.affine[0, 0] == pytest.approx(-right.affine[0, 0], rel=0.01)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("shape", [(224, 224), (64, 96)])
def test_the_affine_leads_back_to_a_marker(tmp_path, side, shape):
    marked, _ = skull_counts()
    marked[:, 109:112, 139:142] = 2000
    crop = head(write_nm(tmp_path / "marked.dcm", marked), side=side, shape=shape)
    parts, _ = ndimage.label(crop.image == 255)
    row, column = ndimage.center_of_mass(parts == np.bincount(parts[parts > 0]).argmax())
    assert crop.image.shape == shape
    assert crop.affine @ (column, row, 0, 1) == pytest.approx((140, 110, 0, 1), abs=0.4)


def test_the_other_sides_view_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"faces left.*`mirrored`"):
        head(write_nm(tmp_path / "left.dcm", COUNTS[1]), side="right")


def test_the_ratio_is_of_two_13_pixel_boxes_of_counts(tmp_path):
    counts = np.where(ndimage.gaussian_filter(COUNTS[0], 2, output=float) > 2.5, 40, 2)
    counts[125:] = np.maximum(counts, 8 * COUNTS[0])[125:]  # bones, well below the parietal box
    counts[120:133, 125:138] = 100
    counts[120, 125] += 13 * 13 * 20
    crop = head(write_nm(tmp_path / "flat.dcm", counts.astype(np.uint16)), centre_px=(131, 126))
    assert crop.uptake_ratio == pytest.approx(120 / 40)


def test_the_filter_removes_counting_noise(tmp_path):
    expected, joints = lateral_skulls(np.random.default_rng(0), (0, 0))
    draws = [np.random.default_rng(seed).poisson(10 * expected[0]) for seed in (0, 1)]
    first, second = (
        head(write_nm(tmp_path / "scan.dcm", draw.astype("u2")), centre_px=tuple(joints[0])).image
        for draw in draws
    )
    around = np.s_[90:160, 95:165]
    noise = (draws[0] - draws[1])[around].std() / draws[0][around].mean()
    assert (first - second.astype(int)).std() / first.mean() < 0.25 * noise


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_the_crop_of_the_counts_but_no_ratio(tmp_path, scan, export):
    crop, plain = head(write_export(tmp_path, COUNTS[0], export, white=80)), head(scan)
    assert np.abs(crop.image - plain.image.astype(int)).mean() < 4
    assert (crop.uptake_ratio, crop.pixel_mm) == (None, None)


@pytest.mark.parametrize("size", [128, 700])
def test_the_crop_follows_the_heads_size(tmp_path, scan, size):
    Image.fromarray(COUNTS[0].astype(np.float32)).resize((size, size)).save(tmp_path / "scan.tif")
    crop, plain = head(tmp_path / "scan.tif"), head(scan)
    assert np.abs(crop.image - plain.image.astype(int)).mean() < 4


def test_a_close_up_without_an_outline_needs_a_position(tmp_path):
    column, row = JOINTS[0].round().astype(int)
    path = write_nm(
        tmp_path / "scan.dcm", COUNTS[0, row - 45 : row + 25, column - 30 : column + 40]
    )
    with pytest.raises(UserError, match=r"no head.*`x` and `y`"):
        head(path)
    crop = head(path, centre_px=(30, 45))
    assert crop.affine[0, 0] * 224 * HEAD_PIXEL_MM == pytest.approx(128)
    assert (crop.uptake_ratio, crop.notes) == (None, ())


def test_a_crop_mostly_outside_the_frame_is_noted(scan):
    assert head(scan).notes == head(scan, centre_px=(128, 240)).notes == ()
    (note,) = head(scan, centre_px=(0, 255)).notes
    assert note.startswith("74% of the crop lies outside the frame")


def test_a_poor_fit_is_noted_unless_the_sheet_gives_the_joint(tmp_path, public_data):
    expected, condyle = project_ct(public_data / "heads", "cranium.nii.gz")  # It lacks the jaw.
    path = write_nm(tmp_path / "scan.dcm", np.random.default_rng(0).poisson(expected).astype("u2"))
    (case,) = MODALITIES["bone-scan-head"].prepare(
        path, None, [Placement("right")], ResampleSettings()
    )
    assert "outline fits poorly" in case.origin.notes[0]
    assert head(path, centre_px=tuple(condyle)).notes == ()


def test_a_position_outside_the_frame_is_refused(scan):
    with pytest.raises(UserError, match="outside its 256 columns"):
        head(scan, centre_px=(-51.0, 218.0))


def test_two_views_in_one_picture_are_refused(tmp_path):
    with pytest.raises(UserError, match="one view to each file"):
        head(write_export(tmp_path, np.hstack(COUNTS), "dark on white.png", white=80))


def test_threads_agree(scan):
    with ThreadPoolExecutor(4) as pool:
        assert len({crop.image.tobytes() for crop in pool.map(head, [scan] * 8)}) == 1
