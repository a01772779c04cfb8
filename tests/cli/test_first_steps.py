"""From a clinic's own sheet to a study: what `init` writes and asks, and `check`'s options."""

import json
import os
import shutil
import subprocess

import pytest

import tmjoa
from tests.cohort.builders import touch, write_series, write_workbook
from tests.studies.harness import ENVIRONMENT, run
from tmjoa.cohort.folders import scans_in
from tmjoa.errors import UserError
from tmjoa.study.layout import Study
from tmjoa.study.recipes import recipe_file
from tmjoa.study.settings import load_params
from tmjoa.study.sheet_setup import record_answer, settings_for, sheet_state

GRADES = {"R Grade": [0, 1, 2, 3], "L Grade": [0, 2, 1, 0]}
MAPPED = {"patient": "Chart No.", "right": "R Grade", "left": "L Grade"}


def clinic_sheet(folder, columns=GRADES):
    touch(folder, *(f"scans/100{n}.nii" for n in range(4)))
    columns = {"No.": [1, 2, 3, 4], "Chart No.": [1000, 1001, 1002, 1003], **columns}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return write_workbook(folder / "clinic.xlsx", list=rows)


def settings_of(root):
    return load_params(root / "params.yaml").cohort


def answered(folder, columns, *answers, **options):
    """The study's state after `init` and an answer to each question in turn."""
    sheet = clinic_sheet(folder, columns)
    study = Study.at(tmjoa.init(folder / "study", cohort=sheet, **options))
    for answer in answers:
        state = sheet_state(study)
        assert not state.ready
        record_answer(study, sheet, state.questions[0].understand(answer))
    return sheet_state(study)


def init(folder, *options, **streams):
    command = ["tmjoa", "init", "study", *options]
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=True, **streams
    )
    return done.stdout


def test_init_shows_its_mapping_and_waits_for_the_positive_grades(tmp_path):
    clinic_sheet(tmp_path)
    said = init(tmp_path, "--cohort", "clinic.xlsx", input="")
    assert "R Grade" in said
    assert "ready" not in said
    assert "tmjoa init study --positive" in said
    assert (settings_of(tmp_path / "study").columns, settings_of(tmp_path / "study").positive) == (
        MAPPED,
        (),
    )

    said = init(tmp_path, "--positive", "2,3", input="")
    assert "4 patients: 3 positive and 5 negative cases" in said
    assert "The study is ready" in said
    before, after = recipe_file("cbct").read_text(), (tmp_path / "study/params.yaml").read_text()
    changed = [line for line in before.splitlines() if line not in after.splitlines()]
    assert [line.split(":")[0].strip() for line in changed] == ["columns", "# positive"]
    assert all(line.rpartition("# ")[2] in after for line in changed)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_init_asks_on_a_terminal_until_the_answer_fits(tmp_path):
    clinic_sheet(tmp_path)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"severe\n2 and 3\n")
    said = init(tmp_path, "--cohort", "clinic.xlsx", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "No label in the sheet is 'severe'" in said
    assert "The study is ready" in said
    assert settings_of(tmp_path / "study").positive == (2, 3)


@pytest.mark.parametrize(
    ("cells", "answers", "labels"),
    [
        ([0, 1, 2, 3], ["2-3"], [0, 0, 1, 1]),
        ([0, 1, 2, 3], [">=1"], [0, 1, 1, 1]),
        ([0, 1, 1, 0], ["1"], [0, 1, 1, 0]),
        ([0, 1, 2, 9], ["1+", "9"], [0, 1, 1, 0]),
        (["None", "Mild", "Moderate", "Severe"], ["moderate, severe"], [0, 0, 1, 1]),
        (["normal", "cyst", "erosion + cyst", "flat"], ["erosion", "cyst flat"], [0, 0, 1, 0]),
        (["OA", "Normal", "OA", None], [], [1, 0, 1, None]),
    ],
)
def test_grades_are_asked_about_and_never_guessed(tmp_path, cells, answers, labels):
    state = answered(tmp_path, {"Joint": list("LRLR"), "Grade": cells}, *answers)
    assert (state.ready, state.questions) == (True, [])
    assert [row.label for row in state.rows] == labels


def test_rival_columns_dates_and_doubtful_columns_are_asked_about(tmp_path):
    columns = GRADES | {
        "R Score": [1] * 4,
        "L Score": [1] * 4,
        "CBCT date": ["03/04/2021"] * 4,
        "Date of birth": ["1980-01-01"] * 4,
        "Withdrawn": [None, None, "moved", None],
        "Fold": [1, 2, 1, 2],
        "Export": [f"scans\\100{n}.nii" for n in range(4)],
    }
    state = answered(tmp_path, columns, "r grade", "2,3", "read", "ignore", "month")
    assert state.ready
    assert state.mapping == {
        "Chart No.": "patient",
        "R Grade": "right label",
        "L Grade": "left label",
        "CBCT date": "date",
        "Withdrawn": "exclude",
        "Export": "path",
    }
    assert [row.exclude for row in state.rows[::2]] == [None, None, "moved", None]
    assert str(state.rows[0].date) == "2021-03-04"


def test_a_chart_number_finds_the_scans_where_patient_holds_names(tmp_path):
    state = answered(tmp_path, GRADES | {"Patient": ["Kim", "Lee", "Kim", "Cho"]}, "2,3")
    assert (state.ready, state.mapping["Chart No."]) == (True, "patient")


def test_a_side_with_no_grades_yet_is_mapped_too(tmp_path):
    columns = {"R Grade (0-3)": GRADES["R Grade"], "L Grade (0-3)": [None] * 4}
    state = answered(tmp_path, columns, "2,3")
    assert [row.label for row in state.rows] == [None, 0, None, 0, None, 1, None, 1]


def test_a_synthetic_study_that_is_given_a_sheet_is_not_ready(tmp_path):
    tmjoa.init(tmp_path / "study")
    (problem,) = answered(tmp_path, GRADES, positive=[2, 3]).problems
    assert "remove `phantom`" in problem.message


def test_a_sheet_with_one_class_is_not_ready(tmp_path):
    assert not answered(tmp_path, {"side": list("LRLR"), "label": [1] * 4}).ready


@pytest.mark.parametrize(
    "section",
    [
        "cohort:\n  columns:\n    patient: Chart No.  # mine\n  # positive: [1]\n    visit: No.\n",
        "cohort: {columns: {patient: Chart No., visit: No.}}  # mine\n",
    ],
)
def test_an_existing_studys_settings_are_added_to_and_never_overwritten(tmp_path, section):
    sheet = clinic_sheet(tmp_path)
    root = tmjoa.init(tmp_path / "study", cohort=sheet)
    rest = "\nsplit:" + recipe_file("cbct").read_text().partition("\nsplit:")[2]
    (root / "params.yaml").write_text(section + rest)
    tmjoa.init(root, cohort=sheet, positive=[3])
    assert settings_of(root).columns == MAPPED | {"visit": "No."}
    written = (root / "params.yaml").read_text()
    assert "# mine" in written
    assert written.endswith(rest)
    for options, message in [
        ({"positive": "2,3"}, "overwrites no setting"),
        ({"columns": {"patient": "No."}}, "overwrites no setting"),
        ({"columns": {"age": "Years"}}, "no column 'Years'"),
        ({"postive": [1]}, "not understood"),
    ]:
        with pytest.raises(UserError, match=message):
            tmjoa.init(root, **options)
    tmjoa.init(root, cohort=sheet, positive="3")
    assert (root / "params.yaml").read_text() == written


def test_check_takes_the_same_settings_outside_a_study(tmp_path):
    clinic_sheet(tmp_path, GRADES | {"Train/Test": ["train", "train", "test", "test"]})
    done = run("tmjoa", "check", "clinic.xlsx", "--json", cwd=tmp_path, fails=True)
    assert "params.yaml" not in done.stderr
    assert "--column split=Train/Test" in done.stderr
    assert done.stderr.count("--positive 2,3") == 2
    assert {row["label"] for row in json.loads(done.stdout)} == {None}
    options = ["--positive", "2,3", "--column", "split=Train/Test", "--json"]
    # It still fails, as these scans are no images.
    done = run("tmjoa", "check", "clinic.xlsx", *options, cwd=tmp_path, fails=True)
    rows = [(row["side"], row["label"], row["split"]) for row in json.loads(done.stdout)]
    assert rows[3:6] == [("right", 0, "train"), ("left", 0, "test"), ("right", 1, "test")]


def test_a_studys_grades_do_not_carry_over_to_a_sheet_without_its_columns(tmp_path):
    root = tmjoa.init(tmp_path / "study", cohort=clinic_sheet(tmp_path), positive=[2, 3])
    other = tmp_path / "other.csv"
    other.write_text("MRN,side,label\n1,L,1\n")
    settings, (note,) = settings_for(other, Study.at(root), settings_of(root), {})
    assert (settings.columns, settings.positive) == ({"patient": "MRN"}, None)
    assert "'MRN' as `patient`" in note.message


def test_a_folder_is_one_export_or_several_scans(tmp_path):
    for patient, study in [("a", "1.2.1"), ("b", "1.2.2")]:
        for series, numbers in [("scout", [1]), ("volume", [1, 2, 3])]:
            tags = {"PatientID": "ANON", "StudyInstanceUID": study}
            write_series(tmp_path / "2021" / patient / series, numbers, **tags)
    for side in "LR":
        write_series(tmp_path / "e" / side, StudyInstanceUID="1.2.3")
    touch(tmp_path, "viewer/setup.exe", "2021/a/viewer/java.tar.gz", "2021/b/volume/mask.nii")
    shutil.make_archive(tmp_path / "2021/a/viewer", "zip", tmp_path / "viewer")
    touch(tmp_path, "c_R.nii.gz", "d/left.nrrd", "notes.txt")
    found = [path.relative_to(tmp_path).as_posix() for path in scans_in(tmp_path, flat=False)]
    assert found == ["2021/a", "2021/b", "c_R.nii.gz", "d/left.nrrd", "e/L", "e/R"]
    for path in (tmp_path / "2021/a", tmp_path / "2021/b/volume", tmp_path / "absent"):
        assert scans_in(path, flat=False) == [path]


@pytest.mark.parametrize("export", [".", "P1"])
@pytest.mark.parametrize(
    "other", ["one.zip", "two.zip", "cut.zip", "P2.7z", "P2/cbct.rar", "P2.nii.gz", "old"]
)
def test_no_scan_beside_a_lone_export_is_passed_over(tmp_path, export, other):
    folder, source = tmp_path / "new", tmp_path / "source"
    write_series(folder / export, PatientID="P1")
    for name in "LR" if other == "two.zip" else "L":
        write_series(source / name, PatientID="P2")
    if other in ("one.zip", "two.zip"):
        shutil.make_archive((folder / other).with_suffix(""), "zip", source)
    elif other == "old":  # DICOM with neither a preamble nor a suffix
        (folder / other).mkdir()
        for file in source.glob("L/*"):
            (folder / other / file.stem).write_bytes(file.read_bytes()[132:])
    else:
        touch(folder, other)
    assert set(scans_in(folder, flat=False)) == {folder / export, folder / other}


def test_an_archive_that_was_unpacked_is_no_further_scan(tmp_path):
    for patient in ("P1", "P2"):
        write_series(tmp_path / patient, PatientID=patient)
    touch(tmp_path, "P2.tar.gz")
    assert scans_in(tmp_path, flat=False) == [tmp_path / "P1", tmp_path / "P2"]
