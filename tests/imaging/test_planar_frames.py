import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom.uid import RLELossless

from tests.imaging.planar_builders import body, head, skull_counts, write_nm
from tmjoa.errors import UserError
from tmjoa.imaging.planar.crops import fit_image
from tmjoa.imaging.planar.frames import read_frame

COUNTS, _ = skull_counts(excess=(3.0, 0.0))
RAMP = np.tile(np.arange(40, 104, dtype=np.uint8), (64, 1))


def whole(path, frame=None, shape=(64, 64)):
    return fit_image(path, frame=frame, shape=shape)


def recode(path, *codes):
    scan = pydicom.dcmread(path)
    for detector, (value, meaning) in zip(scan.DetectorInformationSequence, codes, strict=True):
        detector.ViewCodeSequence[0].update({"CodeValue": value, "CodeMeaning": meaning})
    scan.save_as(path)
    return path


@pytest.mark.parametrize(("vector", "right"), [([1, 2], 0), ([2, 1], 1)])
def test_each_frame_takes_the_view_of_its_detector(tmp_path, vector, right):
    path = write_nm(tmp_path / "scan", COUNTS, DetectorVector=vector)
    assert np.array_equal(read_frame(path, None, "right lateral").pixels, COUNTS[right])
    assert np.array_equal(read_frame(path, None, "left lateral").pixels, COUNTS[1 - right])


@pytest.mark.parametrize(
    "codes",
    [(("G-5223", ""), ("G-5222", "")), (("X1", "Left Lateral"), ("X2", "RIGHT LATERAL"))],
)
def test_older_and_local_view_codes_are_understood(tmp_path, codes):
    path = recode(write_nm(tmp_path / "scan.dcm", COUNTS), *codes)
    assert np.array_equal(read_frame(path, None, "right lateral").pixels, COUNTS[1])


@pytest.mark.parametrize(
    "codes", [[("", "")] * 2, [("G-5223", "")] * 2, [("G-A104", "Lateral")] * 2]
)
def test_an_ambiguous_file_needs_a_frame_number(tmp_path, codes):
    path = recode(write_nm(tmp_path / "scan.dcm", COUNTS), *codes)
    with pytest.raises(UserError, match=r"left lateral view .* `frame`"):
        head(path, side="left")
    assert np.array_equal(read_frame(path, 2, "left lateral").pixels, COUNTS[1])


@pytest.mark.parametrize(
    ("frame", "message"), [(0, "no frame 0"), (3, "no frame 3"), (2, "is the left")]
)
def test_a_wrong_frame_number_is_refused(tmp_path, frame, message):
    with pytest.raises(UserError, match=message):
        head(write_nm(tmp_path / "scan.dcm", COUNTS), frame=frame)


def test_views_are_found_beside_other_series_in_a_folder_or_a_zip(tmp_path):
    folder = tmp_path / "뼈 스캔"
    (folder / "nested").mkdir(parents=True)
    write_nm(folder / "nested" / "IM1", COUNTS)
    write_nm(folder / "body", COUNTS[::-1], task="body")
    write_nm(folder / "spect", COUNTS, ImageType=["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"])
    for number in range(3):
        write_nm(folder / f"ct{number}", COUNTS[0], Modality="CT")
    (folder / "viewer.exe").write_bytes(b"MZ")
    archive = shutil.make_archive(tmp_path / "export", "zip", folder)
    for path in (folder, tmp_path / archive):
        assert np.array_equal(read_frame(path, None, "left lateral").pixels, COUNTS[1])
    write_nm(folder / "body", COUNTS, task="body", PatientID="P2")
    with pytest.raises(UserError, match="several patients"):
        head(folder)


@pytest.mark.parametrize("compressed", [False, True])
def test_monochrome1_is_inverted_exactly_once(tmp_path, compressed):
    def write(values, task="head"):
        path = write_nm(tmp_path / "inverted.dcm", values, task, "MONOCHROME1")
        if compressed:
            scan = pydicom.dcmread(path)
            scan.compress(RLELossless)
            scan.save_as(path)
        return path

    assert np.array_equal(whole(write(RAMP)).image, 255 - RAMP)
    plain = head(write_nm(tmp_path / "plain.dcm", COUNTS))
    for stored in (COUNTS, 65535 - COUNTS, COUNTS.max() - COUNTS):
        crop = head(write(stored))
        assert np.array_equal(crop.image, plain.image)
        assert crop.uptake_ratio == plain.uptake_ratio


def test_every_lossless_encoding_gives_the_same_pixels(public_data):
    frames = [read_frame(path, None, None) for path in (public_data / "codecs").glob("*.dcm")]
    assert len(frames) == 6
    assert len({frame.pixels.tobytes() for frame in frames}) == 1


def test_a_colour_screen_capture_is_read_without_a_ratio(tmp_path):
    grey = (255 - np.minimum(5 * COUNTS[0], 255)).astype(np.uint8)
    scan = pydicom.dcmread(write_nm(tmp_path / "capture.dcm", grey))
    scan.set_pixel_data(np.dstack([grey] * 3), "RGB", 8)
    scan.save_as(tmp_path / "capture.dcm")
    crop, plain = head(tmp_path / "capture.dcm"), head(write_nm(tmp_path / "nm.dcm", COUNTS))
    assert np.abs(crop.image - plain.image.astype(int)).mean() < 2
    assert crop.uptake_ratio is None


@pytest.mark.parametrize("values", [RAMP, 255 - RAMP])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_a_whole_image_keeps_its_grey_values(tmp_path, values, mode):
    Image.fromarray(values).convert(mode).save(tmp_path / "image.png")
    assert np.array_equal(whole(tmp_path / "image.png").image, values)


def test_a_resized_image_maps_back_to_its_source(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "image.png")
    crop = whole(tmp_path / "image.png", shape=(100, 16))
    assert (crop.image.shape, crop.source_shape, crop.source) == ((100, 16), (64, 64), "whole")
    assert crop.affine @ (5, 49.5, 0, 1) == pytest.approx((21.5, 31.5, 0, 1))
    assert crop.image[50, 5] == pytest.approx(40 + 21.5, abs=0.5)


def test_shrinking_averages_fine_stripes(tmp_path):
    Image.fromarray(RAMP % 2 * 255).save(tmp_path / "stripes.png")
    assert np.abs(whole(tmp_path / "stripes.png", shape=(9, 9)).image - 127.5).max() < 10


def test_a_deep_image_is_stretched_and_a_turned_one_is_set_upright(tmp_path):
    Image.fromarray(RAMP.astype(np.uint16) * 9).save(tmp_path / "deep.png")
    assert whole(tmp_path / "deep.png").image[0] == pytest.approx(np.linspace(0, 255, 64), abs=1)
    exif = Image.Exif()
    exif[274] = 6  # Orientation: turn clockwise to view
    Image.fromarray(np.rot90(RAMP)).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(whole(tmp_path / "turned.png").image, RAMP)


def test_a_tiff_with_two_pages_needs_a_frame_number(tmp_path):
    path = tmp_path / "pages.tif"
    Image.fromarray(RAMP).save(path, append_images=[Image.fromarray(RAMP.T)])
    with pytest.raises(UserError, match="`frame`"):
        whole(path)
    assert np.array_equal(whole(path, frame=2).image, RAMP.T)


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    sitk.WriteImage(sitk.GetImageFromArray(COUNTS), folder / "volume.nii.gz")
    (folder / "series").mkdir()
    for number in range(3):
        write_nm(folder / "series" / str(number), COUNTS[0], Modality="CT")
    write_nm(folder / "enhanced.dcm", COUNTS, Modality="CT")
    write_nm(folder / "spect.dcm", COUNTS, ImageType=["DERIVED", "PRIMARY", "RECON TOMO"])
    write_nm(folder / "dynamic.dcm", np.tile(RAMP, (17, 1, 1)))
    write_nm(folder / "constant.dcm", np.full_like(COUNTS[0], 7))
    write_nm(folder / "huge.dcm", COUNTS[0], Rows=60000, Columns=60000)
    Image.new("1", (4097, 4096)).save(folder / "huge.png")
    Image.new("L", (64, 64), 255).save(folder / "constant.png")
    Image.new("F", (64, 64), np.nan).save(folder / "nan.tif")
    Image.fromarray(COUNTS[0]).save(folder / "cut.png")
    for path in (folder / "cut.png", write_nm(folder / "cut.dcm", COUNTS[0])):
        path.write_bytes(path.read_bytes()[:9000])
    (folder / "empty.dcm").touch()
    (folder / "notes.png").write_text("not a picture", encoding="utf-8")
    return folder


@pytest.mark.parametrize("crop", [head, body, whole])
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *[
            (n, "3D scan")
            for n in ("volume.nii.gz", "series", "enhanced.dcm", "spect.dcm", "dynamic.dcm")
        ],
        *[(n, "same value") for n in ("constant.dcm", "constant.png")],
        *[(n, "16,777,216 pixels") for n in ("huge.dcm", "huge.png")],
        *[(n, "truncated") for n in ("cut.dcm", "cut.png")],
        ("nan.tif", "not numbers"),
        ("empty.dcm", "is empty"),
        ("notes.png", "no 2D image"),
        ("absent.dcm", "no such file"),
    ],
)
def test_a_bad_file_is_named_with_the_reason(bad, crop, name, reason):
    with pytest.raises(UserError, match=f"{name}: .*{reason}"):
        crop(bad / name)


def test_a_radiograph_is_an_image_but_no_bone_scan(tmp_path):
    path = write_nm(tmp_path / "scan.dcm", RAMP, Modality="DX")
    assert np.array_equal(whole(path).image, RAMP)
    for crop in (head, body):
        with pytest.raises(UserError, match="DX, not NM"):
            crop(path)
