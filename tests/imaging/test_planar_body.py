import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from tests.imaging.planar_builders import EXPORTS, body, head, real_counts, write_export, write_nm
from tmjoa.errors import UserError
from tmjoa.phantom.bone_scan_anatomy import whole_body

# Model-labelled landmarks of the public scan, as (column, row).
SKULL = [(134, 92), (112, 150), (160, 150), (120, 182), (148, 182), (136, 195)]
KEPT = [(64, 201), (208, 190), (75, 850), (145, 850)]  # the tops of the shoulders, and the toes


def value_at(crop, column, row):
    """The crop's value at a pixel of the source, or 0 where the crop does not reach."""
    column, row = np.linalg.solve(crop.affine, (column, row, 0, 1))[:2].round().astype(int)
    return crop.image[row, column] if 0 <= row < 608 and 0 <= column < 224 else 0


def assert_below_shoulders(crop, across=0, down=0, zoom=1):
    def values(points):
        return [value_at(crop, zoom * (x + across), zoom * (y + down)) for x, y in points]

    assert crop.image.shape == (608, 224)
    assert not any(values(SKULL))
    assert min(values(KEPT)) > 0
    assert crop.affine[1, 1] * 608 / zoom < 690  # shoulders to toes take 665 rows
    assert crop.confidence > 0.8


@pytest.fixture(scope="module")
def real(public_data):
    return public_data / "bone-scan" / "whole-body.dcm"


@pytest.fixture(scope="module")
def counts(public_data):
    return real_counts(public_data)


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    return rng.poisson(20 * whole_body(rng, 0.0)).astype(np.uint16)


def test_the_real_scan_loses_its_skull_and_keeps_its_shoulders_and_feet(real, counts):
    assert counts.sum() == 3_596_452  # its header's CountsAccumulated
    assert all(counts[row - 1 : row + 2, x - 1 : x + 2].mean() > 8 for x, row in SKULL + KEPT)
    crop = body(real)
    assert_below_shoulders(crop)
    assert (crop.pixel_mm, crop.source_shape, crop.uptake_ratio) == (2.26, (1024, 256), None)


@pytest.mark.parametrize("down", [-60, -1, 1, 60, 61])
def test_the_crop_follows_a_shifted_body(tmp_path, counts, down):
    shifted = np.roll(counts, down, axis=0)
    assert_below_shoulders(body(write_nm(tmp_path / "scan.dcm", shifted)), down=down)
    assert_below_shoulders(
        body(write_export(tmp_path, shifted, "dark on white.png", 278)), down=down
    )


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_the_crop_of_the_counts(tmp_path, real, counts, export):
    crop = body(write_export(tmp_path, counts, export, white=200))
    margin = 20 * ("margin" in export)
    assert_below_shoulders(crop, margin, margin)
    # JPEG changes the grain, so neighbourhoods are compared.
    assert np.abs(ndimage.uniform_filter(crop.image - body(real).image.astype(float), 5)).mean() < 3


@pytest.mark.parametrize("white", [40, 80, 1500])
def test_the_window_of_an_export_does_not_move_the_crop(tmp_path, counts, white):
    assert_below_shoulders(body(write_export(tmp_path, counts, "dark on white.png", white)))


@pytest.mark.parametrize("gap", [np.s_[150:165], np.s_[700:720]], ids=["head", "shins"])
def test_parts_cut_off_by_a_gap_still_belong_to_the_body(tmp_path, counts, gap):
    broken = counts.copy()
    broken[gap] = 0
    assert_below_shoulders(body(write_nm(tmp_path / "scan.dcm", broken)))


def test_a_caption_and_a_raised_black_level_do_not_move_the_crop(tmp_path, counts):
    path = write_export(tmp_path, np.maximum(counts, 10) - 10, "dark on white.png", 150)
    with Image.open(path) as picture:
        for row in (10, 960):
            ImageDraw.Draw(picture).text((90, row), "ANTERIOR", 0, font_size=16)
        picture.save(path)
    assert_below_shoulders(body(path))


def test_an_enlarged_export_on_a_square_page(tmp_path, counts):
    page = np.pad(counts, ((0, 0), (384, 384))).astype(np.float32)
    enlarged = np.asarray(Image.fromarray(page).resize((2048, 2048), Image.Resampling.BILINEAR))
    crop = body(write_export(tmp_path, enlarged, "dark on white.png", 200))
    assert_below_shoulders(crop, across=384, zoom=2)


@pytest.mark.parametrize(("column", "row", "radius"), [(140, 420, 25), (25, 380, 6), (235, 700, 5)])
def test_a_hot_bladder_or_injection_site_does_not_flatten_the_skeleton(
    tmp_path, real, counts, column, row, radius
):
    rows, columns = np.indices(counts.shape)
    hot = np.where(np.hypot(columns - column, rows - row) < radius, 30_000, counts)
    crop = body(write_nm(tmp_path / "hot.dcm", hot.astype(np.uint16)))
    assert_below_shoulders(crop)
    assert crop.image[:150].mean() == pytest.approx(body(real).image[:150].mean(), rel=0.08)


@pytest.mark.parametrize(("column", "lift_px"), [(208, 20), (208, 35), (64, 35), (64, 50)])
def test_a_raised_shoulder_stays_in_the_crop_and_the_jaw_stays_out(
    tmp_path, counts, column, lift_px
):
    rows, columns = np.indices(counts.shape)
    share = np.clip((45 - abs(columns - column)) / 30, 0, 1) * np.clip((450 - rows) / 200, 0, 1)
    raised = ndimage.map_coordinates(counts, [rows + lift_px * share, columns], order=0)
    crop = body(write_nm(tmp_path / "scan.dcm", raised))
    tops = [(x, row - lift_px * (x == column)) for x, row in KEPT[:2]]
    assert min(value_at(crop, *point) for point in tops) > 0
    assert not any(value_at(crop, *point) for point in SKULL[:5])


@pytest.mark.parametrize("share", [0.3, 0.15])
def test_a_faint_arm_keeps_its_hand_in_the_crop(tmp_path, counts, drawn, share):
    for scan, arm in (
        (counts, np.s_[:, :52]),
        (counts, np.s_[:, 222:]),
        (drawn[0], np.s_[:, :58]),
        (drawn[0], np.s_[:, 196:]),
    ):
        faint = scan.copy()
        faint[arm] = np.random.default_rng(0).binomial(scan[arm], share)
        crop = body(write_nm(tmp_path / "faint.dcm", faint))
        limbs = np.flatnonzero((ndimage.uniform_filter(scan, 5, float) > 10).any(axis=0))
        left, right = (crop.affine @ [(0, 223), (0, 0), (0, 0), (1, 1)])[0]
        assert left <= limbs[0] < limbs[-1] <= right


def test_shoulders_in_an_odd_place_are_noted(tmp_path, real, counts):
    assert body(real).notes == ()
    (note,) = body(write_nm(tmp_path / "scan.dcm", counts[155:])).notes
    assert "the crop may be wrong" in note


def test_the_anterior_frame_is_taken_wherever_it_lies(tmp_path, drawn):
    first = write_nm(tmp_path / "first.dcm", drawn, "body")
    second = write_nm(tmp_path / "second.dcm", drawn[::-1], "body", DetectorVector=[2, 1])
    uncoded = write_nm(tmp_path / "uncoded.dcm", drawn, "body", DetectorInformationSequence=[])
    alone = body(write_nm(tmp_path / "alone.dcm", drawn[0])).image
    for crop in (body(first), body(second), body(uncoded, frame=1)):
        assert np.array_equal(crop.image, alone)
    with pytest.raises(UserError, match=r"anterior view .* `frame`"):
        body(uncoded)
    with pytest.raises(UserError, match="frame 1 is the posterior view, and frame 2 the anterior"):
        body(second, frame=1)


def test_a_whole_body_is_no_head_view(real):
    with pytest.raises(UserError, match="bone-scan-body recipe"):
        head(real)


@pytest.mark.parametrize("top", [230, 340, 480, 700])
def test_a_spot_view_of_the_trunk_or_the_legs_is_no_head_view(tmp_path, counts, top):
    with pytest.raises(UserError, match="no head"):
        head(write_nm(tmp_path / "spot.dcm", counts[top : top + 256], PixelSpacing=[2.26, 2.26]))


@pytest.mark.parametrize("rows", [np.s_[20:276], np.s_[::-1]], ids=["head only", "feet first"])
def test_anything_but_an_upright_whole_body_is_refused(tmp_path, counts, rows):
    with pytest.raises(UserError, match="no whole body"):
        body(write_nm(tmp_path / "scan.dcm", counts[rows]))


def test_two_views_in_one_picture_are_refused(tmp_path, counts):
    with pytest.raises(UserError, match="one view to each file"):
        body(write_export(tmp_path, np.hstack([counts, counts]), "dark on white.png", 200))
