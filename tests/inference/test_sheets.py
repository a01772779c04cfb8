"""Which rows of a sheet `predict` scores, and under whose id."""

import shutil

import pytest

import tmjoa
from tests.cohort.builders import write_series, write_workbook
from tests.conftest import REPOSITORY
from tests.studies.harness import run
from tmjoa.errors import UserError

BUNDLE = REPOSITORY / "tests/fixtures/bundle-1"
PATIENTS = (1001, 1002, 1003)


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for patient in PATIENTS:
        shutil.copy(BUNDLE.parent / "synthetic-joint.nii.gz", f"{patient}.nii.gz")


def sheet(folder, header, rows):
    (folder / "new.csv").write_text("\n".join([header, *rows]))
    return folder / "new.csv"


def test_a_shifted_column_of_paths_is_refused_unless_the_scans_were_renumbered(tmp_path):
    rows = [f"{a},{b}.nii.gz,right" for a, b in zip(PATIENTS, (1002, 1003, 1001), strict=True)]
    shifted = sheet(tmp_path, "patient,path,side", rows)
    with pytest.raises(UserError, match=r"name says that it is patient '1002'.*--no-compare-ids"):
        tmjoa.predict(BUNDLE, sheet=shifted)
    printed = run("tmjoa", "predict", BUNDLE, "--sheet", shifted, "--no-compare-ids", "--json")
    assert printed.stdout.count('"probability"') == 3


def test_a_scan_whose_dicom_header_names_another_row_is_refused(tmp_path):
    for name, patient in zip("abc", (1001, 1003, 1002), strict=True):
        write_series(tmp_path / name, PatientID=str(patient))
    swapped = sheet(tmp_path, "patient,path", ["1001,a", "1002,b", "1003,c"])
    with pytest.raises(UserError, match="row 3: patient '1002' has a scan whose DICOM header"):
        tmjoa.predict(BUNDLE, sheet=swapped)


def test_rows_without_an_id_are_nobodys(tmp_path):
    shutil.copytree(tmp_path, tmp_path / "later")
    rows = ["1001,1001.nii.gz,right", ",later/1001.nii.gz,right"]
    results = tmjoa.predict(BUNDLE, sheet=sheet(tmp_path, "patient,path,side", rows))
    assert [round(each.probability, 3) for each in results] == [0.234, 0.234]


def test_one_joint_of_a_row_with_two_can_be_named(tmp_path):
    wide = sheet(tmp_path, "patient,left_path,right_path", ["a,1001.nii.gz,1002.nii.gz"])
    (result,) = tmjoa.predict(BUNDLE, ["1002.nii.gz"], sheet=wide)
    assert (result.scan.name, result.side) == ("1002.nii.gz", "right")


def test_the_sheets_notes_are_shown(tmp_path, capsys):
    rows = [["path", "side"], ["1001.nii.gz", "right"]]
    tmjoa.predict(BUNDLE, sheet=write_workbook(tmp_path / "new.xlsx", new=rows, copy=rows))
    assert "others may list cases too: 'copy'" in capsys.readouterr().err


def test_an_anonymisers_id_stops_nothing_though_one_row_alone_is_wanted(tmp_path):
    for patient in range(1, 7):
        write_series(tmp_path / f"scan{patient}", PatientID="1")
    listed = sheet(tmp_path, "patient,path,side", [f"{n},scan{n},left" for n in range(1, 7)])
    (result,) = tmjoa.predict(BUNDLE, ["scan5"], sheet=listed)
    assert result.scan.name == "scan5"


def test_a_scan_that_is_listed_for_two_patients_is_refused(tmp_path):
    shutil.copy("1001.nii.gz", "scan.nii.gz")
    pasted = sheet(tmp_path, "patient,path,side", ["a,scan.nii.gz,right", "b,scan.nii.gz,right"])
    with pytest.raises(UserError, match="patient 'b' has the same scan as patient 'a'"):
        tmjoa.predict(BUNDLE, sheet=pasted)


def test_a_letter_of_an_id_is_no_side_and_one_beside_it_is(tmp_path):
    rows = [f"{patient},{name}.nii.gz" for patient, name in (("R-3", "R-3"), ("L-2", "L-2_R"))]
    for name in [row.partition(",")[2] for row in rows]:
        shutil.copy("1001.nii.gz", name)
    unknown, right = tmjoa.predict(BUNDLE, sheet=sheet(tmp_path, "patient,path", rows))
    assert "side is unknown" in unknown.reason
    assert right.side == "right"


def test_a_sheet_without_ids_still_takes_sides_from_names(tmp_path):
    shutil.copy("1001.nii.gz", "7_right.nii.gz")
    (result,) = tmjoa.predict(BUNDLE, sheet=sheet(tmp_path, "path", ["7_right.nii.gz"]))
    assert (result.side, round(result.probability, 3)) == ("right", 0.234)


def test_only_its_own_table_is_replaced_and_its_heat_maps_are_no_scans(tmp_path):
    labels = sheet(tmp_path, "patient,label", ["a,1"])
    with pytest.raises(UserError, match="which `predict` did not write"):
        tmjoa.predict(BUNDLE, "1001.nii.gz", side="right", csv=labels)
    tmjoa.predict(BUNDLE, "1001.nii.gz", side="right", csv="scores.csv", report="reports")
    assert list(tmp_path.glob("reports/*.nii.gz"))
    results = tmjoa.predict(BUNDLE, ".", side="right", csv="scores.csv")
    assert [each.scan.name for each in results] == [f"{n}.nii.gz" for n in PATIENTS]
