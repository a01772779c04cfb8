import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom.uid import RLELossless

from tests.imaging.scan_builders import (
    CENTRE,
    assert_same_scan,
    dataset,
    decimals,
    dicom_image,
    dicom_slices,
    difference,
    enhanced_ct,
    geometry,
    small_box,
    toy_scan,
    write_dicom,
)
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.sampling import centred_grid, sample

SCAN = toy_scan()
CODECS = [
    "jpeg2000losslessonly",
    "jpeglslossless",
    "jpegprocess14",
    "jpegprocess14sv1",
    "rlelossless",
]


@pytest.fixture
def read(tmp_path):
    return lambda images: read_volume(write_dicom(tmp_path / "scan", images))


@pytest.mark.parametrize(
    "axes",
    [
        np.diag([0.9, 1.0, -1.2]),
        np.diag([-0.9, -1.0, 1.2]),
        [[0, 0, 1.2], [0.9, 0, 0], [0, -1.0, 0]],
        [[0.9, 0, 0], [0, 0.95, 0], [0, -0.31, 1.2]],
    ],
    ids=["top-down", "negative-cosines", "sagittal", "gantry-tilt"],
)
def test_slices_land_at_their_positions(read, axes):
    scan = toy_scan(axes)
    volume = read(dicom_slices(scan, SpacingBetweenSlices=-3, SliceThickness=5))
    assert_same_scan(volume, scan)
    assert (volume.oriented, volume.notes, volume.voxels.dtype) == (True, (), np.int16)


def test_positions_outrank_instance_numbers(read):
    assert difference(small_box(read(dicom_slices(SCAN, InstanceNumber=1))), small_box(SCAN)) < 0.01


@pytest.mark.parametrize("shared", [True, False])
def test_enhanced_ct_takes_its_spacing_from_the_frames(tmp_path, shared):
    assert_same_scan(read_volume(write_dicom(tmp_path, [enhanced_ct(SCAN, shared)]) / "IM0"), SCAN)


def test_each_frame_has_its_own_rescaling(read):
    shifts = np.arange(len(SCAN.voxels), dtype=np.int16) * 7
    image = enhanced_ct(replace(SCAN, voxels=SCAN.voxels + shifts[:, None, None]))
    for frame, shift in zip(image.PerFrameFunctionalGroupsSequence, shifts, strict=True):
        frame.PixelValueTransformationSequence = [dataset(RescaleIntercept=-int(shift))]
    assert_same_scan(read([image]), SCAN)


@pytest.mark.parametrize("compressed", [False, True])
def test_plain_multi_frame_file_uses_its_slice_thickness(read, compressed):
    image = dicom_image(SCAN.voxels, **geometry(SCAN), SliceThickness=1.2)
    if compressed:
        image.compress(RLELossless)
    volume = read([image])
    assert_same_scan(volume, SCAN)
    assert "1.2 mm apart (SliceThickness)" in volume.notes[0]


@pytest.mark.parametrize("spacing", [1.2, -1.2])
def test_slices_without_positions_use_the_stated_spacing(read, spacing):
    tags = {"ImagePositionPatient": None, "SpacingBetweenSlices": spacing, "SliceThickness": 3}
    volume = read(dicom_slices(SCAN, **tags))
    np.testing.assert_array_equal(volume.voxels, SCAN.voxels)
    np.testing.assert_allclose(volume.affine[:3, :3], np.diag([0.9, 1.0, spacing]))


def test_slice_locations_place_slices_without_positions(read):
    images = dicom_slices(SCAN, ImagePositionPatient=None, SliceThickness=3)
    for k, image in enumerate(images):
        image.SliceLocation = f"{20 - 1.2 * k:.2f}"
    np.testing.assert_allclose(read(images).affine[2], [0, 0, -1.2, 20])


def test_a_few_slices_without_positions_fall_in_line(read):
    images = dicom_slices(SCAN)
    del images[0].ImagePositionPatient, images[17].ImagePositionPatient
    assert_same_scan(read(images), SCAN)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"ImagePositionPatient": None}, "neither positions nor a spacing"),
        ({"ImagePositionPatient": [0, 0, 0]}, "neither positions nor a spacing"),
        ({"ImagePositionPatient": None, "InstanceNumber": None}, "order is unknown"),
        ({"PixelSpacing": None}, "no pixel size"),
    ],
)
def test_unknown_geometry_is_refused(read, tags, message):
    with pytest.raises(UserError, match=message):
        read(dicom_slices(SCAN, **tags))


@pytest.mark.parametrize(
    "tags",
    [
        {"ImageOrientationPatient": None},
        {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "ImagePositionPatient": None},
    ],
    ids=["no-cosines", "sagittal-without-positions"],
)
def test_a_series_that_could_be_mirrored_is_not_oriented(read, tags):
    assert not read(dicom_slices(SCAN, SliceThickness=1.2, **tags)).oriented


def test_orientation_letters_stand_in_for_cosines(read):
    scan = toy_scan(np.diag([-0.9, 1.0, 1.2]))
    volume = read(dicom_slices(scan, ImageOrientationPatient=None, PatientOrientation=["R", "P"]))
    assert_same_scan(volume, scan)
    assert volume.oriented


def test_uneven_steps_are_placed_and_are_no_gap(read):
    fine = toy_scan(np.diag([0.9, 1.0, 0.5]), (86, 44, 48))
    images = dicom_slices(fine)
    volume = read(images[:30:3] + images[30:56] + images[56::2])
    assert volume.gaps == ()
    assert volume.notes == ("the slices are 0.5 to 1.5 mm apart",)
    assert difference(small_box(volume), small_box(fine)) < 0.5


def test_a_slice_that_is_offset_in_its_plane_is_moved_back(read):
    images = dicom_slices(SCAN)
    moved = replace(SCAN, affine=SCAN.affine + np.outer([1.8, -3, 0, 0], [0, 0, 0, 1]))
    images[18].ImagePositionPatient = geometry(moved, 18)["ImagePositionPatient"]
    images[18].PixelData = np.roll(SCAN.voxels[18], (3, -2), (0, 1)).tobytes()
    np.testing.assert_array_equal(read(images).voxels[:, :-3, 2:], SCAN.voxels[:, :-3, 2:])


def test_missing_slices_away_from_the_joint_are_reported(read):
    images = dicom_slices(SCAN)
    volume = read(images[:2] + images[4:])
    assert volume.gaps == ((1, 4),)
    assert volume.notes == ("2 slices are missing, next to z = -9.8 mm",)
    np.testing.assert_allclose(volume.affine, SCAN.affine, atol=1e-4)
    np.testing.assert_array_equal(volume.voxels[4:], SCAN.voxels[4:])
    assert difference(small_box(volume), small_box(SCAN)) < 0.1


@pytest.mark.parametrize("lost", [[18], [14, 16, 18], range(10, 26)])
def test_a_gap_through_the_joint_is_refused(read, lost):
    volume = read([image for k, image in enumerate(dicom_slices(SCAN)) if k not in lost])
    with pytest.raises(UserError, match="slices are missing through the joint"):
        small_box(volume, CENTRE)


def test_repeated_slices_are_dropped_and_reported(read):
    volume = read(dicom_slices(SCAN) + dicom_slices(SCAN)[5:20])
    assert_same_scan(volume, SCAN)
    assert volume.notes == ("15 repeated slices were left out",)


def test_two_scans_in_one_series_are_refused(read):
    with pytest.raises(UserError, match="different images at the same positions"):
        read(dicom_slices(SCAN) + dicom_slices(toy_scan(noise=5)))


@pytest.mark.parametrize(
    ("stored", "tags", "dtype"),
    [
        ((SCAN.voxels + 1024).astype(np.uint16), {"RescaleIntercept": -1024}, np.int16),
        (SCAN.voxels * 2, {"RescaleSlope": 0.5}, np.float32),
        (-SCAN.voxels, {"PhotometricInterpretation": "MONOCHROME1"}, np.int16),
    ],
)
@pytest.mark.parametrize("compressed", [False, True])
def test_rescaling_and_inversion_happen_once(read, stored, tags, dtype, compressed):
    images = dicom_slices(replace(SCAN, voxels=stored[14:20]), **tags)
    for image in images if compressed else ():
        image.compress(RLELossless)
    volume = read(images)
    np.testing.assert_array_equal(volume.voxels, SCAN.voxels[14:20])
    assert volume.voxels.dtype == dtype


def test_values_past_int16_do_not_wrap(read):
    volume = read(dicom_slices(SCAN, RescaleSlope=20))
    np.testing.assert_array_equal(volume.voxels, SCAN.voxels * 20.0)


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_gives_the_uncompressed_voxels(read, public_data, codec):
    images = [pydicom.dcmread(public_data / "codecs" / f"{codec}.dcm") for _ in range(3)]
    for k, image in enumerate(images):
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.ImagePositionPatient = decimals([0, 0, k])
    plain = pydicom.dcmread(public_data / "codecs" / "plain.dcm")
    expected = pydicom.pixels.apply_rescale(plain.pixel_array, plain)
    np.testing.assert_array_equal(read(images).voxels, [expected] * 3)


@pytest.mark.filterwarnings("ignore:End of file")
@pytest.mark.parametrize("compressed", [False, True])
def test_a_truncated_slice_is_named(tmp_path, compressed):
    images = dicom_slices(SCAN)[15:20]
    for image in images if compressed else ():
        image.compress(RLELossless)
    cut = write_dicom(tmp_path, images) / "IM3"
    cut.write_bytes(cut.read_bytes()[:-500])
    with pytest.raises(UserError, match="pixels of IM3 are truncated"):
        read_volume(tmp_path)


def test_the_tilted_head_has_every_slice_where_its_header_says(public_data):
    volume = read_volume(public_data / "heads" / "tilted.zip")
    assert (volume.padding, volume.gaps) == (-1500, ())
    with zipfile.ZipFile(public_data / "heads" / "tilted.zip") as archive:
        images = [pydicom.dcmread(archive.open(m)) for m in archive.infolist() if not m.is_dir()]
    for image in images:
        affine = np.eye(4)
        affine[:3, :2] = np.reshape(image.ImageOrientationPatient, (2, 3)).T * image.PixelSpacing[0]
        affine[:3, 2] = volume.affine[:3, 2]
        affine[:3, 3] = image.ImagePositionPatient
        found = sample(volume, affine, (1, 512, 512))[0]
        inside = np.isfinite(found)
        assert np.corrcoef(found[inside], image.pixel_array[inside])[0, 1] > 0.99


@pytest.mark.slow
def test_the_jpeg_2000_neck_shows_a_condyle_where_expected(public_data):
    volume = read_volume(public_data / "heads" / "neck-j2k.zip")
    assert (volume.voxels.shape, volume.notes) == ((295, 512, 512), ())
    assert volume.voxel_mm == pytest.approx((0.541, 0.541, 1), abs=1e-3)
    for centre in (-51, -218, 730), (61.5, -211, 729):
        assert sample(volume, centred_grid(centre, 1, 6), (6, 6, 6)).mean() > 300
