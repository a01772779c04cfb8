import gzip
import re
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from tests.imaging.scan_builders import (
    CENTRE,
    assert_same_scan,
    dicom_slices,
    difference,
    nifti,
    points_of,
    small_box,
    toy_scan,
    write_dicom,
    write_itk,
)
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Volume

SCAN = toy_scan(noise=20)
TURNED = toy_scan(Rotation.from_euler("xyz", [0.2, 1.4, -0.3]).as_matrix() * [0.9, -1.0, 1.2])
SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]
OUTSIDE = np.linalg.norm((points_of(SCAN.affine, SCAN.voxels.shape) - CENTRE)[..., :2], axis=3) > 19


def saved(folder, image):
    nibabel.save(image, folder / "scan.nii")
    return read_volume(folder / "scan.nii")


def nrrd(folder, *fields):
    lines = ["NRRD0004", "type: short", "dimension: 3", "sizes: 48 44 36", "endian: little"]
    header = "\n".join([*lines, "encoding: raw", *fields, "", ""])
    (folder / "scan.nrrd").write_bytes(header.encode() + SCAN.voxels.tobytes())
    return read_volume(folder / "scan.nrrd")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compress", [False, True])
def test_every_format_keeps_voxels_and_geometry(tmp_path, suffix, compress):
    (folder := tmp_path / "턱관절 José 1").mkdir()
    volume = read_volume(write_itk(folder / f"côté gauche{suffix}", TURNED, compress))
    assert_same_scan(volume, TURNED)
    assert (volume.oriented, volume.padding, volume.voxels.dtype) == (True, None, np.int16)
    assert volume.voxel_mm == pytest.approx((0.9, 1.0, 1.2))
    assert volume.field_mm == pytest.approx((43.2, 44, 43.2))


@pytest.mark.parametrize("shear", [0.001, 0.3])
def test_a_sheared_sform_is_followed(tmp_path, shear):
    volume = saved(tmp_path, nifti(toy_scan([[0.9, 0, 0], [0, 1, shear], [0, 0, 1.2]])))
    assert volume.affine[1, 2] == pytest.approx(shear)
    assert difference(small_box(volume), small_box(toy_scan())) < 1


def test_nifti_scaling_units_byte_order_and_a_fourth_axis_of_one(tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    header.set_data_dtype(">i2")
    affine = np.diag([-1e-3, -1e-3, 1e-3, 1]) @ SCAN.affine
    image = nibabel.Nifti1Image(SCAN.voxels.T[..., None], affine, header)
    image.header.set_xyzt_units("meter")
    assert_same_scan(saved(tmp_path, image), SCAN)
    image.header.set_slope_inter(2, -7)
    assert_same_scan(saved(tmp_path, image), replace(SCAN, voxels=SCAN.voxels * 2 - 7))


@pytest.mark.parametrize(
    ("sform", "qform", "oriented"), [(1, 0, True), (0, 1, True), (0, 0, False), (1, -1, False)]
)
def test_nifti_is_oriented_only_if_its_forms_agree_on_the_sides(tmp_path, sform, qform, oriented):
    image = nifti(SCAN)
    affine = image.affine.copy()
    image.set_qform(affine @ np.diag([qform or 1, 1, 1, 1]), abs(qform))
    image.set_sform(affine, sform)
    volume = saved(tmp_path, image)
    assert (volume.oriented, bool(volume.notes)) == (oriented, not oriented)
    assert volume.voxel_mm == pytest.approx(SCAN.voxel_mm)


@pytest.mark.parametrize(
    ("space", "signs"),
    [("RAS", [-1, -1, 1]), ("left-anterior-superior", [1, -1, 1]), ("scanner-xyz", None)],
)
def test_nrrd_spaces(tmp_path, space, signs):
    volume = nrrd(
        tmp_path,
        f"space: {space}",
        "space directions: (2,0,0) (0,2,0) (0,0,2)",
        "space origin: (5,5,5)",
    )
    assert volume.oriented == bool(signs)
    if signs:
        np.testing.assert_allclose(volume.affine @ (1, 1, 1, 1), [*np.multiply(signs, 7), 1])


def test_headers_without_geometry(tmp_path):
    assert not nrrd(tmp_path, "spacings: 0.9 1 1.2").oriented
    with pytest.raises(UserError, match="no voxel size"):
        nrrd(tmp_path)
    header = write_itk(tmp_path / "scan.mhd", SCAN)
    header.write_bytes(re.sub(rb"TransformMatrix.*\n", b"", header.read_bytes()))
    assert not read_volume(header).oriented


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kept", [0, 0.001, 0.9])
def test_truncated_and_empty_files_are_named(tmp_path, suffix, compress, kept):
    path = write_itk(tmp_path / f"scan{suffix}", SCAN, compress)
    data = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    data.write_bytes(data.read_bytes()[: int(kept * data.stat().st_size)])
    with pytest.raises(UserError, match=rf"scan{suffix}: .*(truncated|empty)"):
        read_volume(path)


def test_other_files_that_are_no_scan(tmp_path):
    write_itk(tmp_path / "constant.mha", replace(SCAN, voxels=SCAN.voxels * 0 + 7))
    write_itk(tmp_path / "nan.nrrd", replace(SCAN, voxels=SCAN.voxels * np.nan))
    write_itk(tmp_path / "one.nii", replace(SCAN, voxels=SCAN.voxels[:1]))
    sitk.WriteImage(sitk.GetImageFromArray(SCAN.voxels[0]), tmp_path / "flat.nrrd")
    nibabel.save(nibabel.Nifti1Image(np.ones((4, 4, 4, 2)), np.eye(4)), tmp_path / "time.nii")
    Image.new("L", (8, 8)).save(tmp_path / "photo.png")
    write_itk(tmp_path / "alone.mhd", SCAN).with_suffix(".raw").unlink()
    for name, reason in {
        "constant.mha": "same value",
        "nan.nrrd": "same value",
        "one.nii": "2D image",
        "flat.nrrd": "2D image",
        "time.nii": "several volumes",
        "photo.png": "2D picture",
        "alone.mhd": "alone.raw is missing",
        "absent.nii": "no such file",
    }.items():
        with pytest.raises(UserError, match=f"{name}: .*{reason}"):
            read_volume(tmp_path / name)


def test_a_header_past_the_voxel_limit_is_refused_before_its_data(tmp_path):
    header = nifti(SCAN).header
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(2000)))
    meta = write_itk(tmp_path / "huge.mha", SCAN)
    meta.write_bytes(meta.read_bytes().replace(b"48 44 36", b"2000 2000 2000"))
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="past the limit"):
            read_volume(path)


@pytest.mark.parametrize("fill", [-32768, -3024, -2000, -1024, -500, 0, 30, 32767, np.nan])
def test_padding_gives_the_box_that_air_would(tmp_path, fill):
    with_air = replace(SCAN, voxels=np.where(OUTSIDE, -1000, SCAN.voxels))
    path = write_itk(tmp_path / "a.nii", replace(SCAN, voxels=np.where(OUTSIDE, fill, SCAN.voxels)))
    before = path.read_bytes()
    box, expected = small_box(read_volume(path), box_mm=40), small_box(with_air, box_mm=40)
    assert difference(box, expected) < 1.5
    assert np.abs(box.voxels.astype(int) - expected.voxels)[:, 8:32, 8:32].max() <= 4
    assert not box.voxels[:, 0, 0].any()
    assert path.read_bytes() == before


@pytest.mark.parametrize("declared", [False, True])
def test_dicom_padding_is_found_with_or_without_its_tag(tmp_path, declared):
    images = dicom_slices(replace(SCAN, voxels=np.where(OUTSIDE, -32768, SCAN.voxels)))
    for image in images if declared else ():
        image.add_new("PixelPaddingValue", "SS", -32768)
    assert read_volume(write_dicom(tmp_path, images)).padding == -32768


@pytest.mark.parametrize("columns", [np.s_[4:24], np.s_[24:44]])
def test_padding_is_found_in_a_crop_that_has_it_in_two_corners(tmp_path, columns):
    crop = np.where(OUTSIDE, 0, SCAN.voxels)[:, 5:22, columns]
    assert OUTSIDE[:, 5:22, columns][np.ix_([0, -1], [0, -1], [0, -1])].sum() == 2
    assert read_volume(write_itk(tmp_path / "a.nii", replace(SCAN, voxels=crop))).padding == 0


@pytest.mark.parametrize("past_the_field", [np.s_[30:], np.s_[:, 36:], np.s_[:, :, 40:]])
def test_padding_is_found_across_any_axis(tmp_path, past_the_field):
    voxels = SCAN.voxels.copy()
    voxels[past_the_field] = 0
    assert read_volume(write_itk(tmp_path / "a.nii", replace(SCAN, voxels=voxels))).padding == 0


def test_constant_air_is_not_padding(tmp_path):
    scan = replace(SCAN, voxels=np.where(OUTSIDE, -1000, SCAN.voxels))
    assert scan.voxels.min() < -1000
    assert read_volume(write_itk(tmp_path / "scan.nii", scan)).padding is None


def test_a_sparse_mask_is_neither_constant_nor_padded(tmp_path):
    voxels = np.zeros((64, 64, 64), np.uint8)
    voxels[1, 1, 1:3] = 1, 2
    volume = read_volume(write_itk(tmp_path / "mask.nii.gz", Volume(voxels, np.eye(4))))
    assert (volume.padding, volume.voxels.sum()) == (None, 3)


def test_voxels_that_are_no_numbers_are_counted(tmp_path):
    voxels = SCAN.voxels.astype(np.float32)
    assert read_volume(write_itk(tmp_path / "a.nrrd", replace(SCAN, voxels=voxels))).notes == ()
    voxels[7, 9, 11:14] = np.nan, np.inf, -np.inf
    (note,) = read_volume(write_itk(tmp_path / "b.nrrd", replace(SCAN, voxels=voxels))).notes
    assert note.startswith("3 voxels are NaN or infinite")


SHORT_OF_MEMORY = """
import resource, sys
from pathlib import Path
import nibabel, psutil, SimpleITK
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 500_000_000, -1))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        read_volume(path)
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_too_little_memory_is_named(tmp_path):
    """Each header announces 2 GB of voxels, and the reader may take 0.5 GB."""
    header = nifti(SCAN).header
    header.set_data_shape((1000, 1000, 1000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(2000)))
    for name in "a.mha", "a.nrrd":
        path = write_itk(tmp_path / name, SCAN)
        path.write_bytes(path.read_bytes().replace(b"48 44 36", b"1000 1000 1000"))
    command = [sys.executable, "-c", SHORT_OF_MEMORY, tmp_path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ["too little free memory" in line for line in lines] == [True] * 3
