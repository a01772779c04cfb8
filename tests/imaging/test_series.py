import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import ExplicitVRLittleEndian, MediaStorageDirectoryStorage, RLELossless

from tests.imaging.scan_builders import (
    assert_same_scan,
    dataset,
    dicom_image,
    dicom_slices,
    toy_scan,
    write_dicom,
    write_itk,
)
from tmjoa.errors import UserError
from tmjoa.imaging import limits
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume

SCAN = toy_scan(shape=(24, 20, 22))
OTHER = toy_scan(shape=(22, 20, 22), noise=9)
SECOND = {"SeriesInstanceUID": "1.2.3.2", "SeriesNumber": 2}


@pytest.fixture
def export(tmp_path):
    """A patient's disc: slices in nested folders, an index, a viewer and thumbnails."""
    folder = tmp_path / "김민수 Müller CBCT"
    images = dicom_slices(SCAN)
    write_dicom(folder / "DICOM" / "A" / "1", images[:10])
    write_dicom(folder / "DICOM" / "A" / "2", images[10:])
    index = dataset(FileSetID="DISC", DirectoryRecordSequence=[])
    index.file_meta = pydicom.dataset.FileMetaDataset()
    index.file_meta.MediaStorageSOPClassUID = MediaStorageDirectoryStorage
    index.file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    index.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    index.save_as(folder / "DICOMDIR", enforce_file_format=True)
    (folder / "Viewer.exe").write_bytes(b"MZ" + np.random.default_rng(0).bytes(5000))
    (folder / "viewer.dat").write_bytes(b"\x08\x00\x01\x00" + np.random.default_rng(1).bytes(500))
    (folder / "empty.dcm").touch()
    Image.new("L", (8, 8)).save(folder / "DICOM" / "thumbnail.jpg")
    return folder


def test_a_disc_and_its_zip_are_one_scan(export, tmp_path):
    assert_same_scan(read_volume(export), SCAN)
    shutil.make_archive(tmp_path / "disc", "zip", export)
    assert_same_scan(read_volume(tmp_path / "disc.zip"), SCAN)


def test_an_index_or_a_slice_points_to_the_folder(export):
    for file in export / "DICOMDIR", export / "DICOM" / "A" / "1" / "IM0":
        with pytest.raises(UserError, match="name the folder"):
            read_volume(file)


def test_files_without_a_preamble_are_found(tmp_path):
    for k, image in enumerate(dicom_slices(SCAN)):
        del image.file_meta
        image.save_as(tmp_path / str(k), implicit_vr=True)
    assert_same_scan(read_volume(tmp_path), SCAN)


@pytest.mark.parametrize(
    "extra",
    [
        dicom_slices(OTHER, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **SECOND),
        dicom_slices(OTHER, **SECOND)[:2],
        dicom_slices(OTHER, **SECOND)[:4],
        dicom_slices(OTHER, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])[:1],
        [dicom_image(np.zeros((64, 64), np.uint8))],
    ],
    ids=["localizer", "two-scouts", "preview", "scout-in-the-same-series", "dose-report"],
)
def test_the_volume_is_taken_and_not_the_scout(tmp_path, extra):
    assert_same_scan(read_volume(write_dicom(tmp_path, extra + dicom_slices(SCAN))), SCAN)


def test_two_volumes_are_listed_and_can_be_chosen(tmp_path):
    write_dicom(tmp_path, dicom_slices(SCAN) + dicom_slices(OTHER, **SECOND))
    with pytest.raises(UserError, match=r"(?s)series 1: 22 x 20 x 24.*series 2: .*`series` column"):
        read_volume(tmp_path)
    assert_same_scan(read_volume(tmp_path, "1"), SCAN)
    assert_same_scan(read_volume(tmp_path, "002"), OTHER)
    assert_same_scan(read_volume(tmp_path, "1.2.3.2"), OTHER)
    with pytest.raises(UserError, match="no series 7"):
        read_volume(tmp_path, "7")


def test_scouts_alone_and_bone_scans_are_not_volumes(tmp_path):
    write_dicom(tmp_path / "scouts", dicom_slices(SCAN)[:2])
    with pytest.raises(UserError, match="only 2D images or scouts"):
        read_volume(tmp_path / "scouts")
    write_dicom(tmp_path / "nm", [dicom_image(SCAN.voxels[:4], Modality="NM")])
    with pytest.raises(UserError, match="views of a bone scan"):
        read_volume(tmp_path / "nm")


def test_a_folder_with_a_volume_file_names_it(tmp_path):
    write_itk(tmp_path / "head.nrrd", SCAN)
    with pytest.raises(UserError, match=r"holds head\.nrrd"):
        read_volume(tmp_path)


def test_a_zip_writes_nothing_whatever_its_names(tmp_path, monkeypatch):
    folder = write_dicom(tmp_path / "a" / "slices", dicom_slices(SCAN))
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for file in folder.iterdir():
            archive.writestr(f"../{file.name}", file.read_bytes())
    monkeypatch.chdir(folder)
    before = set(tmp_path.rglob("*"))
    assert_same_scan(read_volume(folder.with_suffix(".zip")), SCAN)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 20), ("MAX_UNPACKED_BYTES", 20_000)])
def test_a_zip_past_a_limit_is_refused_unopened(export, tmp_path, monkeypatch, limit, value):
    shutil.make_archive(tmp_path / "disc", "zip", export)
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(UserError, match="past the limit"):
        read_volume(tmp_path / "disc.zip")


def test_a_series_past_the_voxel_limit_is_refused_from_its_headers(tmp_path):
    write_dicom(tmp_path, dicom_slices(SCAN, Rows=60_000, Columns=60_000))
    with pytest.raises(UserError, match="past the limit of 1,500,000,000"):
        read_volume(tmp_path)


def test_a_truncated_zip_is_named(export, tmp_path):
    shutil.make_archive(tmp_path / "disc", "zip", export)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "disc.zip").read_bytes()[:4000])
    with pytest.raises(UserError, match=r"cut\.zip: it is truncated"):
        read_volume(tmp_path / "cut.zip")


def test_threads_read_the_same_compressed_scan(tmp_path):
    images = dicom_slices(SCAN)
    for image in images:
        image.compress(RLELossless)
    shutil.make_archive(tmp_path / "scan", "zip", write_dicom(tmp_path / "scan", images))
    with ThreadPoolExecutor(4) as pool:
        for volume in pool.map(read_volume, [tmp_path / "scan.zip"] * 4):
            assert_same_scan(volume, SCAN)


def two_passes(slide_mm, first_tags=(), second_tags=(), numbered=False):
    """A second pass lies half a step above the first, after the head slid forwards."""
    scan = toy_scan(noise=10)
    higher = scan.affine + np.outer([0, 0, 0.6, 0], [0, 0, 0, 1])
    slid = np.roll(toy_scan(noise=12).voxels, slide_mm, axis=1)
    first = dicom_slices(scan, **dict(first_tags))
    second = dicom_slices(Volume(slid, higher), **dict(second_tags))
    for number, image in enumerate(chain(*zip(first, second, strict=True))):
        image.InstanceNumber = image.InstanceNumber if numbered else number
    return first + second


@pytest.mark.parametrize(
    ("images", "sign"),
    [
        (two_passes(3), "every other slice differs"),
        (two_passes(3)[:36] + two_passes(3)[48:62], "every other slice differs"),
        (two_passes(0, {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}), "AcquisitionNumber"),
        (two_passes(0, numbered=True), "InstanceNumber"),
    ],
    ids=["moved", "partly-overlapping", "acquisition-numbers", "instance-numbers"],
)
def test_two_passes_in_one_series_are_refused(tmp_path, images, sign):
    with pytest.raises(UserError, match=f"two acquisitions that overlap.*{sign}"):
        read_volume(write_dicom(tmp_path, images))


@pytest.mark.parametrize("slices_each", [1, 4])
def test_acquisitions_that_follow_each_other_are_one_scan(tmp_path, slices_each):
    images = dicom_slices(OTHER)
    for k, image in enumerate(images):
        image.AcquisitionNumber = k // slices_each
    assert_same_scan(read_volume(write_dicom(tmp_path, images)), OTHER)


def test_slices_of_two_pixel_sizes_are_refused(tmp_path):
    images = dicom_slices(SCAN)[:12] + dicom_slices(SCAN, PixelSpacing=[2, 2])[12:]
    with pytest.raises(UserError, match="differ in PixelSpacing"):
        read_volume(write_dicom(tmp_path, images))


@pytest.mark.parametrize("numbered_apart", [False, True])
def test_a_series_for_every_slice_is_one_scan(tmp_path, numbered_apart):
    images = dicom_slices(SCAN)
    for k, image in enumerate(images):
        image.SeriesInstanceUID = f"1.2.4.{k}"
        image.SeriesNumber = k + 10 if numbered_apart else 1
    write_dicom(tmp_path / "a", images)
    assert_same_scan(read_volume(tmp_path), SCAN)
    write_dicom(tmp_path / "b", dicom_slices(OTHER, **SECOND))
    with pytest.raises(UserError, match="holds 2 volumes"):
        read_volume(tmp_path)


@pytest.mark.parametrize("keyword", ["ImagesInAcquisition", "NumberOfSeriesRelatedInstances"])
def test_fewer_slices_than_the_header_counts_are_reported(tmp_path, keyword):
    images = dicom_slices(SCAN, **{keyword: 24})
    assert read_volume(write_dicom(tmp_path / "all", images)).notes == ()
    assert read_volume(write_dicom(tmp_path / "some", images[:20])).notes == (
        f"its header counts 24 slices ({keyword}), and it holds 20",
    )


def test_archives_that_we_cannot_open_are_not_called_damaged(export, tmp_path):
    with zipfile.ZipFile(tmp_path / "windows.zip", "w") as archive:
        archive.writestr("IM0", b"its content is never reached")
        archive.getinfo("IM0").compress_type = 9
    shutil.make_archive(tmp_path / "disc", "gztar", export)
    for name, cause in ("windows.zip", "Deflate64"), ("disc.tar.gz", "not a zip"):
        with pytest.raises(UserError, match=f"{cause}.*; unpack it"):
            read_volume(tmp_path / name)


def test_an_encoding_that_we_cannot_read_is_named(tmp_path):
    images = dicom_slices(SCAN)
    for image in images:
        image.compress(RLELossless)
        image.file_meta.TransferSyntaxUID = pydicom.uid.MPEG2MPML
    with pytest.raises(UserError, match=r"encoded as MPEG2.*uncompressed"):
        read_volume(write_dicom(tmp_path, images))
