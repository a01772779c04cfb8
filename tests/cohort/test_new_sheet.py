"""The first sheet for a folder of bone scans."""

import shutil

import numpy as np

from tests.cohort.builders import touch, write_dicom
from tests.studies.harness import read_rows
from tmjoa.cohort.new_sheet import sheet_for
from tmjoa.imaging.modality import MODALITIES

VIEW, VIEWS = np.zeros((4, 4)), np.zeros((2, 4, 4))


def listed(folder):
    rows = read_rows(sheet_for(folder, MODALITIES["bone-scan-head"]))
    return [(row["patient"], row["path"], row["side"]) for row in rows]


def test_pictures_and_zips_beside_a_dicom_file_are_cases_and_a_viewers_icons_are_not(tmp_path):
    folder = tmp_path / "scans"
    touch(folder, "oa/Pt.01_right.png", "oa/Pt.02_left.bmp", "P05/viewer/icon.png")
    for path in (folder / "oa/P03_left.dcm", tmp_path / "loose/a.dcm", folder / "P05/a.dcm"):
        write_dicom(path, VIEW, Modality="NM")
    shutil.make_archive(folder / "P04_right", "zip", tmp_path / "loose")
    assert listed(folder) == [
        ("P04", "P04_right.zip", "right"),
        ("P05", "P05", ""),
        ("P03", "oa/P03_left.dcm", "left"),
        ("01", "oa/Pt.01_right.png", "right"),
        ("02", "oa/Pt.02_left.bmp", "left"),
    ]


def test_a_file_with_both_views_gives_both_joints_and_a_placeholder_is_no_id(tmp_path):
    for number, header_id in enumerate(["Anonymous", "Anonymous", "5521", "5522"]):
        write_dicom(tmp_path / f"P0{number}.dcm", VIEWS, Modality="NM", PatientID=header_id)
    assert sorted((patient, side) for patient, _, side in listed(tmp_path)) == [
        (patient, side) for patient in ("5521", "5522", "P00", "P01") for side in ("left", "right")
    ]


def test_a_visits_number_is_no_part_of_a_name(tmp_path):
    names = [f"kim{letter}" for letter in "abcdefghij"]
    touch(tmp_path, *(f"{name}/T{visit}_right.png" for name in names for visit in (1, 2)))
    assert [patient for patient, _, _ in listed(tmp_path)] == sorted(names * 2)
