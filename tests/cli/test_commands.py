"""The commands that need no trained model."""

import csv
import json
import shutil
import sys
import zipfile

import nibabel
import numpy as np
import pytest

import tmjoa
from tests.imaging.scan_builders import dicom_slices, toy_scan, write_dicom
from tests.studies.harness import phantom_sheet, run, write_rows
from tmjoa.errors import UserError
from tmjoa.phantom import cbct
from tmjoa.study.recipes import FOLDER
from tmjoa.study.settings import load_params


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    folder = tmp_path_factory.mktemp("head")
    rows = cbct.write_cohort(folder, patients=1, seed=4, heads=1)
    truth = {side: joint.centre_lps for side, joint in cbct.make_head(4, 0).items()}
    return folder / rows[0]["path"], truth


def test_help_imports_nothing_heavy():
    imported = run(sys.executable, "-X", "importtime", "-m", "tmjoa", "--help")
    assert "predict" in imported.stdout
    assert not any(f" {name}\n" in imported.stderr for name in ("numpy", "pydantic", "torch"))


@pytest.mark.parametrize("recipe", [path.stem for path in sorted(FOLDER.glob("*.yaml"))])
def test_init_makes_a_study_that_dvc_accepts(tmp_path, recipe):
    sheet = write_rows(tmp_path / "sheet.csv", [{"patient": 1}])
    root = tmjoa.init(tmp_path / "a study", recipe, sheet)
    params = load_params(root / "params.yaml")
    assert params.phantom is None
    stages = run("dvc", "stage", "list", "--name-only", cwd=root).stdout.split()
    trained = {stage.split("@")[1] for stage in stages if stage.startswith(("train", "finetune"))}
    assert trained == set(params.experiments)


def test_init_overwrites_nothing_and_can_point_a_study_at_a_new_sheet(tmp_path):
    first, second = (write_rows(tmp_path / name, [{"patient": 1}]) for name in ("a.csv", "b.csv"))
    root = tmjoa.init(tmp_path / "study", cohort=first)
    (root / "params.yaml").write_text("my edits")
    assert "exists already" in run("tmjoa", "init", root, "--recipe", "demo", fails=True).stderr
    run("tmjoa", "init", ".", "--cohort", "../b.csv", cwd=root)
    assert (root / "params.yaml").read_text() == "my edits"
    assert second.samefile(json.loads((root / "data/source.json").read_text())["sheet"])
    for options, message in [
        ({"recipe": "cbct"}, "add --cohort"),
        ({"recipe": "best"}, "Choose one of: bone-scan-body"),
        ({"cohort": tmp_path / "c.csv"}, "no sheet"),
    ]:
        with pytest.raises(UserError, match=message):
            tmjoa.init(tmp_path / "other", **options)
    assert not (tmp_path / "other").exists()


def test_locate_prints_json_and_writes_markups_that_it_never_overwrites(head, tmp_path):
    scan, truth = head
    found = json.loads(run("tmjoa", "locate", scan, "--json", "--markups", tmp_path).stdout)
    assert [list(row) for row in found] == [["scan", "side", "x", "y", "z", "confidence"]] * 2
    for row in found:
        assert np.linalg.norm(np.subtract([row[axis] for axis in "xyz"], truth[row["side"]])) < 4
    (markups,) = tmp_path.glob("*.mrk.json")
    assert len(json.loads(markups.read_text())["markups"][0]["controlPoints"]) == 2
    assert "corrections" in run("tmjoa", "locate", scan, "--markups", tmp_path, fails=True).stderr


def test_locate_refuses_noise_and_still_serves_the_other_scans(head, tmp_path):
    noise = np.random.default_rng(0).normal(0, 500, (80, 80, 60)).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(noise, np.diag([2, 2, 2, 1])), tmp_path / "noise.nii")
    done = run("tmjoa", "locate", tmp_path / "noise.nii", head[0], "--json", fails=True)
    assert {row["scan"] for row in json.loads(done.stdout)} == {str(head[0])}
    assert done.stderr.count("Not found") == 2


def test_check_names_every_problem_at_once_and_prints_the_rows(head, tmp_path):
    (tmp_path / "empty.nrrd").touch()
    rows = [
        {"patient": "007", "side": "Lt", "path": head[0], "label": "OA"},
        {"patient": "[bold]8", "side": "R", "path": "empty.nrrd", "label": "no"},
        {"patient": "9", "side": "R", "path": "absent.nii", "label": "0"},
        {"patient": "007", "side": "R", "path": head[0], "label": "maybe"},
        {"patient": "10", "side": "", "path": shutil.copy(head[0], tmp_path), "label": "1"},
    ]
    sheet = write_rows(tmp_path / "sheet.csv", rows)
    done = run("tmjoa", "check", sheet, "--json", cwd=tmp_path, fails=True)
    understood = [(row["patient"], row["side"], row["label"]) for row in json.loads(done.stdout)]
    assert understood[:3] == [("007", "left", 1), ("[bold]8", "right", 0), ("9", "right", 0)]
    problems = [line for line in done.stderr.splitlines() if line.startswith("Problem:")]
    assert {line.split(":")[1] for line in problems} == {f" row {line}" for line in (3, 4, 5, 6)}
    assert "[bold]8" in run("tmjoa", "check", sheet, cwd=tmp_path, fails=True).stdout
    run("tmjoa", "check", write_rows(sheet, rows[:1]), cwd=tmp_path)


def test_checks_json_stays_alone_when_it_has_more_to_say(tmp_path):
    done = run("tmjoa", "check", phantom_sheet(tmp_path, 7), "--json", cwd=tmp_path)
    assert len(json.loads(done.stdout)) == 14
    assert "MB of disk" in done.stderr


def test_the_api_never_guesses_a_side_and_takes_a_lone_path(head):
    with pytest.raises(UserError, match="not 'Left'"):
        tmjoa.locate(head[0], side="Left")
    ((_, joint),) = tmjoa.locate(str(head[0]), side="left")
    assert joint.centre_lps == pytest.approx(head[1]["left"], abs=3)


def test_import_writes_a_sheet_that_check_passes(tmp_path):
    random = np.random.default_rng(0)
    arrays = {
        f"{p}_images": random.integers(256, size=(6, 28, 28), dtype="u1")
        for p in ("train", "val", "test")
    }
    arrays |= {name.replace("images", "labels"): np.arange(6)[:, None] % 2 for name in arrays}
    np.savez(tmp_path / "toymnist.npz", **arrays)
    assert (
        "--recipe images"
        in run("tmjoa", "import", "medmnist", "toymnist.npz", "set", cwd=tmp_path).stdout
    )
    rows = run(
        "tmjoa", "check", "set/cohort.csv", "--recipe", "images", "--json", cwd=tmp_path
    ).stdout
    assert [row["split"] for row in json.loads(rows)] == ["train"] * 6 + ["val"] * 6 + ["test"] * 6


def test_evaluate_matches_proc(public_data, tmp_path):
    expected = json.loads((public_data / "asah/expected.json").read_text())
    with (public_data / "asah/aSAH.csv").open() as file:
        rows = [
            {"patient": i, "label": int(row["outcome"] == "Poor"), "caveat": "Not jaw joints."}
            | {name: row[name] for name in ("wfns", "ndka")}
            for i, row in enumerate(csv.DictReader(file))
        ]
    table = write_rows(tmp_path / "scores.csv", rows)
    result = json.loads(run("tmjoa", "evaluate", table, "--json").stdout)
    assert result["models"]["ndka"]["auc_ci"] == pytest.approx(
        expected["delong_ci95"]["ndka"], abs=1e-6
    )
    assert result["pairs"][0]["p"] == pytest.approx(expected["paired"]["wfns,ndka"]["p"], abs=1e-6)
    low, high = result["models"]["wfns"]["auc_logit_ci"]
    options = ["--out", tmp_path / "report", "--primary", "wfns", "--name", "wfns=WFNS grade"]
    assert f"0.824 ({low:.3f} to {high:.3f})" in run("tmjoa", "evaluate", table, *options).stdout
    page = (tmp_path / "report/index.html").read_text(encoding="utf-8")
    assert f"95% CI {low:.3f} to {high:.3f}" in page
    assert "the model WFNS grade found" in page
    assert "Not jaw joints." in page
    assert "on the same cases on which it was then judged" in page
    # Grades are not probabilities, and nothing was trained here.
    assert not [word for word in ("Platt", "Brier", "Calibration") if word in page]
    own = tmp_path / "report/tables/predictions.csv"
    assert "would replace" in run("tmjoa", "evaluate", own, *options[:2], fails=True).stderr


@pytest.mark.parametrize("name", ["manuscript.docx", "figures/roc.tiff", "tables/readers.csv"])
def test_a_report_replaces_no_file_of_the_users(tmp_path, name):
    rows = [{"patient": n, "label": n % 2, "net": n % 3} for n in range(20)]
    (own := tmp_path / "paper" / name).parent.mkdir(parents=True)
    own.write_text("a year's work")
    with pytest.raises(UserError, match=f"would replace .*{own.name}"):
        tmjoa.evaluate(write_rows(tmp_path / "scores.csv", rows), tmp_path / "paper")
    assert [path.read_text() for path in own.parents[name.count("/")].rglob("*.*")] == [
        "a year's work"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -d")
def test_input_past_a_limit_is_refused_within_a_small_memory_cap(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2000 2000 2000\nencoding: raw\n\n"
    (tmp_path / "huge.nrrd").write_text(header + "0" * 100)
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(20_001):
            archive.writestr(str(number), "")
    with zipfile.ZipFile(tmp_path / "large.zip", "w") as archive:
        archive.writestr("slice", "0")
        archive.filelist[0].file_size = 9_000_000_000
    (tmp_path / "long.csv").write_text("patient,path,side,label\n" + "1,a,left,1\n" * 3_000_000)
    for command, name, limit in [
        ("locate", "huge.nrrd", "1,500,000,000"),
        ("locate", "many.zip", "20,000"),
        ("locate", "large.zip", "8 GB"),
        ("check", "long.csv", "250,000"),
    ]:
        capped = f"ulimit -d 600000; tmjoa {command} {name}"
        assert limit in run("bash", "-c", capped, cwd=tmp_path, fails=True).stderr


def test_a_zip_writes_nothing_whatever_its_members_are_called(tmp_path):
    slices = write_dicom(tmp_path / "series", dicom_slices(toy_scan()))
    (work := tmp_path / "a" / "b").mkdir(parents=True)
    with zipfile.ZipFile(work / "scan.zip", "w") as archive:
        for path in slices.iterdir():
            archive.writestr(f"../../{path.name}", path.read_bytes())
    row = {"patient": 1, "side": "left", "path": "scan.zip", "label": 1}
    sheet, before = write_rows(work / "sheet.csv", [row]), set(tmp_path.rglob("*"))
    run("tmjoa", "check", sheet, "--recipe", "volumes", cwd=work, TMPDIR=str(work))
    assert set(tmp_path.rglob("*")) == before
