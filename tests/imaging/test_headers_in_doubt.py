"""Headers that contradict themselves, use other units or hold malformed numbers."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from tests.imaging.scan_builders import (
    assert_same_scan,
    dicom_slices,
    nifti,
    toy_scan,
    write_dicom,
    write_itk,
)
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume

SCAN = toy_scan(np.diag([0.5, 1.0, 1.25]), (12, 14, 16))


@pytest.fixture
def edited(tmp_path):
    """Read a scan after replacing some bytes of its header."""

    def read(suffix, old, new, scan=SCAN):
        if suffix == ".dcm":
            path = write_dicom(tmp_path, dicom_slices(scan))
        else:
            path = write_itk(tmp_path / f"scan{suffix}", scan)
        for file in tmp_path.iterdir():
            assert old in file.read_bytes()
            file.write_bytes(file.read_bytes().replace(old, new, 1))
        return read_volume(path)

    return read


def with_fields(path, **fields):
    """Save the scan as NIfTI, with header fields that nibabel would correct."""
    nibabel.save(nifti(SCAN), path)
    header = nibabel.load(path).header
    header.set_qform(nifti(SCAN).affine, 0)
    header.set_data_offset(352)
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + path.read_bytes()[348:])
    return path


@pytest.mark.parametrize(("code", "followed"), [("aligned", "qform"), ("scanner", "sform")])
def test_of_two_forms_apart_the_one_that_itk_shows_is_followed(tmp_path, code, followed):
    image = nifti(SCAN)
    image.set_qform(image.affine, "scanner")
    image.set_sform(image.affine + np.outer([0, 3, 4, 0], [0, 0, 0, 1]), code)
    nibabel.save(image, path := tmp_path / "scan.nii")
    volume = read_volume(path)
    assert volume.affine[:3, 3] == pytest.approx(sitk.ReadImage(path).GetOrigin())
    assert volume.notes == (
        f"its qform and sform disagree by up to 5 mm; the {followed} was followed",
    )


def test_a_tilt_that_only_the_sform_can_hold_is_kept(tmp_path):
    tilted = toy_scan([[0.9, 0, 0], [0, 1, 0.3], [0, 0, 1.2]])
    image = nifti(tilted)
    image.set_qform(image.affine, "scanner")
    nibabel.save(image, path := tmp_path / "scan.nii")
    assert_same_scan(read_volume(path), tilted)


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"pixdim": [1] * 8}, "pixdim gives another voxel size"),
        ({"qform_code": 1, "srow_x": [np.nan] * 4}, "sform is not a valid matrix"),
        ({"qform_code": 1, "quatern_b": 2}, "qform is not a valid matrix"),
    ],
)
def test_a_faulty_nifti_field_is_passed_over_and_named(tmp_path, fields, note):
    volume = read_volume(with_fields(tmp_path / "scan.nii", **fields))
    assert_same_scan(volume, SCAN)
    assert [note in each for each in volume.notes] == [True]


def test_a_nifti_voxel_size_of_zero_is_not_taken_for_one(tmp_path):
    fields = {"sform_code": 0, "qform_code": 1, "pixdim": [1, 0.5, 1, 0, 1, 1, 1, 1]}
    with pytest.raises(UserError, match=r"pixdim must be .* is 0\.5, 1, 0"):
        read_volume(with_fields(tmp_path / "scan.nii", **fields))


def test_a_nifti_whose_name_misstates_its_compression_is_not_called_damaged(tmp_path):
    plain = write_itk(tmp_path / "scan.nii", SCAN).read_bytes()
    for name, content in ("a.nii.gz", plain), ("a.nii", gzip.compress(plain)):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match="rename it"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize(
    ("code", "oriented", "named"),
    [("RAI", True, False), ("???", True, False), ("LPS", True, True), ("LAI", False, True)],
)
def test_an_orientation_code_against_the_matrix(edited, code, oriented, named):
    volume = edited(".mha", b"= RAI", f"= {code}".encode())
    assert (volume.oriented, "AnatomicalOrientation" in str(volume.notes)) == (oriented, named)


def test_a_default_code_left_beside_another_matrix_yields_to_it(edited):
    scan = toy_scan(np.diag([-0.5, -1.0, 1.25]))
    volume = edited(".mha", b"= LPI", b"= RAI", scan)
    assert_same_scan(volume, scan)
    assert volume.oriented
    assert "contradicts its TransformMatrix, which was followed" in volume.notes[0]


@pytest.mark.parametrize(
    ("letters", "oriented", "named"),
    [(["LP", "PR"], True, False), (["L", "F"], True, True), (["R", "P"], False, True)],
)
def test_orientation_letters_against_the_cosines(tmp_path, letters, oriented, named):
    volume = read_volume(write_dicom(tmp_path, dicom_slices(SCAN, PatientOrientation=letters)))
    assert (volume.oriented, "PatientOrientation" in str(volume.notes)) == (oriented, named)


@pytest.mark.parametrize(
    ("suffix", "before", "line", "mm"),
    [
        (".nrrd", b"encoding", b'space units: "cm" "cm" "cm"\n', 10),
        (".nrrd", b"encoding", b'space units: "microns" "microns" "microns"\n', 0.001),
        (".nrrd", b"encoding", b'space units: "mm" "mm" "mm"\n', 1),
        (".mha", b"DimSize", b"DistanceUnits = cm\n", 10),
    ],
)
def test_other_units_become_millimetres(edited, suffix, before, line, mm):
    volume = edited(suffix, before, line + before)
    np.testing.assert_allclose(volume.affine[:3], mm * SCAN.affine[:3])


def test_decimal_commas_in_dicom_are_read(edited):
    assert_same_scan(edited(".dcm", b"1.00000\\0.50000", b"1,00000\\0,50000"), SCAN)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "field"),
    [
        (".dcm", b"1.00000\\0.50000", b"1.00000,0.50000", "PixelSpacing"),
        (".dcm", b"1.00000\\0.50000", b"NaN    \\0.50000", "PixelSpacing"),
        (".dcm", b"46.25000", b"46.25 mm", "ImagePositionPatient"),
        (".dcm", b"0.00000\\0.00000\\1", b"0.00000\\0.70000\\1", "ImageOrientationPatient"),
        (".mha", b"ElementSpacing = 0.5", b"ElementSpacing = 0,5", "ElementSpacing"),
        (".mha", b"Offset = 46.25", b"Offset = 46,25", "Offset"),
        (".nrrd", b"(0.5,", b"(0,5,", "space directions"),
        (".nrrd", b"encoding", b'space units: "in" "in" "in"\nencoding', "space units"),
        (".nrrd", b"encoding: raw", b"encoding: bzip2", "encoding is bzip2"),
    ],
)
def test_a_malformed_field_is_named(edited, suffix, old, new, field):
    with pytest.raises(UserError, match=field) as refusal:
        edited(suffix, old, new)
    assert "damaged" not in str(refusal.value)
