import datetime
import subprocess
import sys

import pytest

from tests.imaging.scan_builders import dicom_slices, toy_scan, write_dicom, write_itk
from tmjoa.imaging.header import Header, read_header

SCAN = toy_scan(shape=(4, 4, 4))


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_the_header_is_that_of_the_chosen_series(tmp_path):
    tags = {
        "PatientID": "007 ",
        "PatientSex": "F",
        "StudyDate": "",
        "SeriesDate": "20240229",
        "Manufacturer": "Acme",
        "ManufacturerModelName": "Cone 3",
        "PixelData": None,
    }
    other = dicom_slices(SCAN, SeriesNumber=2, PatientSex="O", StudyDate="00000000")
    write_dicom(tmp_path, dicom_slices(SCAN, **tags) + other)
    expected = Header("007", "F", datetime.date(2024, 2, 29), "Acme Cone 3", "CT")
    assert read_header(tmp_path, "1") == expected
    assert read_header(tmp_path, "2") == Header(modality="CT")


def test_other_formats_have_an_empty_header(tmp_path):
    (tmp_path / "view.png").write_bytes(b"\x89PNG")
    assert read_header(tmp_path / "view.png") == Header()
    assert read_header(write_itk(tmp_path / "scan.mha", SCAN)) == Header()


def test_real_exports(public_data):
    assert read_header(public_data / "bone-scan" / "whole-body.dcm").modality == "NM"
    assert read_header(public_data / "heads" / "tilted.zip").patient_id == "CANARY0042"


def test_listing_files_and_reading_headers_stay_light(tmp_path):
    script = (
        "import sys, pathlib, tmjoa.imaging.header as h; assert 'numpy' not in sys.modules; "
        "assert h.read_header(pathlib.Path(sys.argv[1])).modality == 'CT'; "
        "assert 'SimpleITK' not in sys.modules"
    )
    folder = write_dicom(tmp_path, dicom_slices(SCAN))
    assert subprocess.run([sys.executable, "-c", script, folder], check=False).returncode == 0
