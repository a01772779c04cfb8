"""What leaves the machine through git and `dvc push`."""

import json
import shutil
from dataclasses import replace

import docx
import pytest

from tests.imaging.scan_builders import dicom_slices, toy_scan, write_dicom
from tests.studies.harness import Driven, run, tiny_params, write_rows

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    """Everything is named CANARY, and the scans and the sheet lie inside the study."""
    root = tmp_path_factory.mktemp("CANARY") / "study"
    scan, rows = toy_scan(shape=(20, 22, 24), noise=20), []
    for number in range(14):
        patient, voxels = f"CANARY{number}", scan.voxels.copy()
        voxels[8:12, 8:12, : number + 4] += 300
        tags = ("PatientName", "PatientID", "InstitutionName", "ManufacturerModelName")
        images = dicom_slices(replace(scan, voxels=voxels), **dict.fromkeys(tags, patient))
        path = write_dicom(root / "CANARY scans" / patient, images)
        row = {"patient": patient, "side": "right", "path": path, "label": number % 2}
        rows.append(row | {"site": "CANARY", "exclude": "CANARY moved" * (number == 0)})
    params = tiny_params(checkpoints / "dinov2")
    shutil.copytree(checkpoints / "dinov2", root / "tiny")
    params["backbones"]["tiny"]["checkpoint"] = "tiny"
    study = Driven.create(root, write_rows(root / "CANARY.csv", rows), params)
    study.repro()
    return study


def holding(folder, word):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [p for p in files if word in p.read_bytes() + bytes(p.relative_to(folder))]


def test_git_stages_nothing_that_names_a_patient(study, put_back):
    assert holding(study.root / "data", b"CANARY")
    study.run("git", "add", "-A")
    staged = study.run("git", "diff", "--cached", "--text").stdout
    assert "metrics/experiments/tuned.json" in staged
    assert "dvc.lock" in staged
    assert "CANARY" not in staged


def test_the_report_uses_pseudonyms_and_counts_exclusions_by_scanner(study):
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    assert "CANARY scans" not in page
    assert "CANARY moved" not in page
    assert "CANARY" not in (study.root / "reports/tables/predictions.csv").read_text("utf-8")
    word = docx.Document(study.root / "reports/manuscript.docx")
    assert not [paragraph for paragraph in word.paragraphs if "CANARY" in paragraph.text]
    assert "CANARY13" in (study.root / "reports/pseudonyms.csv").read_text(encoding="utf-8")
    assert study.metrics("inputs")["excluded"] == {"positive": 0, "negative": 1, "unlabelled": 0}
    checked = study.run("tmjoa", "check", "CANARY.csv").stdout
    assert ["excluded", "CANARY0", "0", "1", "0"] in [line.split() for line in checked.splitlines()]


def test_a_clone_predicts_from_what_was_pushed_which_names_nobody(study, put_back, tmp_path):
    remote = ("dvc", "remote", "add", "--local", "--default", "shared", tmp_path / "remote")
    study.run(*remote)
    study.commit()
    study.run("dvc", "push", "--run-cache")
    assert holding(tmp_path / "remote", b"CANARY") == []
    pictures = {p.stat().st_size for p in study.root.glob("features/volumes/*/box.h5")}
    assert not pictures & {p.stat().st_size for p in (tmp_path / "remote").rglob("*")}

    clone = tmp_path / "clone"
    run("git", "clone", study.root, clone)
    run(*remote, cwd=clone)
    run("dvc", "pull", cwd=clone)
    row = study.predictions()[-1]
    done = run("tmjoa", "predict", "tuned", row["path"], "--side", "right", "--json", cwd=clone)
    assert json.loads(done.stdout)[0]["probability"] == pytest.approx(float(row["tuned"]), abs=1e-3)
    assert "tmjoa init . --cohort" in run("dvc", "repro", cwd=clone, fails=True).stderr


def test_dvc_keeps_its_records_inside_the_study_and_sends_no_analytics(study):
    assert list(study.root.glob(".dvc-site/repo/*"))
    assert study.run("dvc", "config", "core.analytics").stdout.strip() == "false"


def test_repro_stops_on_the_problems_that_check_names(study, put_back):
    (study.root / "empty.nii").touch()
    study.edit_sheet(lambda rows: rows[3].update(path="empty.nii"))
    study.edit_sheet(lambda rows: rows[5].update(x=900, y=0, z=0))
    for command in (["tmjoa", "check", "CANARY.csv"], ["dvc", "repro"]):
        lines = study.run(*command, fails=True).stderr.splitlines()
        assert any("row 5" in line and "empty" in line for line in lines)
        assert any("row 7" in line and "outside" in line for line in lines)
