"""A study of each released format opens whole.

Never remake a fixture. `study-1.zip` was made by release 0.1.0 from coarse synthetic joints: split
with 12 patients, and then run with 18. Its features and runs, which can be computed, are left out.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import tmjoa
from tests.conftest import REPOSITORY
from tests.nets.builders import save_grey_scale
from tests.studies.harness import Driven, run
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study
from tmjoa.study.saved_split import split_rows
from tmjoa.study.settings import load_params


@pytest.fixture
def study(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/fixtures/study-1.zip") as archive:
        archive.extractall(tmp_path)
    for name in ("source.json", "predictions.csv"):
        path = tmp_path / "study/data" / name
        path.write_text(path.read_text().replace("/research", tmp_path.as_posix()))
    study = Driven(tmp_path / "study", tmp_path / "cohort/labels.csv")
    study.run("git", "init")
    study.commit()
    return study


def parts(rows):
    return {(row["patient"], row["split"]) for row in rows}


def test_its_bundles_give_the_same_scores(study, monkeypatch):
    monkeypatch.chdir(study.root)
    for row in study.predictions()[::5]:
        for model in ("attention", "logistic", "tuned", "auto"):
            (result,) = tmjoa.predict(model, [row["path"]], side=row["side"])
            assert result.probability == pytest.approx(float(row[model]), abs=1e-3)


def test_another_branchs_bundle_is_refused_in_it_too(study, monkeypatch):
    monkeypatch.chdir(study.root)
    assert round(tmjoa.results()["auto"]["test"]["auc"], 3) == 0.762
    bundles = study.root / "models/bundles"
    shutil.copytree(bundles / "tuned", bundles / "logistic", dirs_exist_ok=True)
    with pytest.raises(UserError, match="another branch"):
        tmjoa.predict("logistic", study.predictions()[0]["path"], side="left")


def test_its_test_set_outlives_ids_without_their_zeros_and_another_validation_share(study):
    tested = {row["patient"].lstrip("0") for row in study.predictions() if row["split"] == "test"}
    study.edit_sheet(lambda rows: [row.update(patient=int(row["patient"])) for row in rows])
    study.set("split.val", 0.25)
    save_grey_scale(study.root / "tiny")
    tmjoa.init(study.root)
    study.repro("split")
    assert {row["patient"] for row in study.tested_rows()} == tested


def upgraded_test_set(study):
    """As the stage `split` would deal it. The file's name stands in for each scan's identity."""
    settings = load_params(study.root / "params.yaml")
    rows = read_sheet(study.sheet, settings.cohort).rows
    identities = [row.path.name for row in rows]
    (roles,) = split_rows(Study.at(study.root), rows, identities, settings.split).roles
    return {row.path for row, role in zip(rows, roles, strict=True) if role == "test"}


def released_test_set(study):
    return {Path(row["path"]) for row in study.predictions() if row["split"] == "test"}


@pytest.mark.parametrize(
    ("new_id", "with_predictions"),
    [
        (lambda old: f"k{old}", False),
        (lambda old: f"{int(old) + 1:04}", True),
        (lambda old: old.replace("0103", "0101"), True),
    ],
    ids=["renamed", "renumbered", "merged"],
)
def test_other_ids_stop_the_upgrade(study, new_id, with_predictions):
    study.edit_sheet(lambda rows: [row.update(patient=new_id(row["patient"])) for row in rows])
    if not with_predictions:
        (study.root / "data/predictions.csv").unlink()
    with pytest.raises(UserError, match="the test set would change"):
        upgraded_test_set(study)


def test_the_ids_of_an_earlier_sheet_stop_nothing(study):
    (saved,) = study.root.glob("data/splits/*.json")
    parts = json.loads(saved.read_text())["holdout"]
    saved.write_text(json.dumps({"holdout": parts | {f"old{n}": "test" for n in range(40)}}))
    assert upgraded_test_set(study) == released_test_set(study)


def test_a_clone_without_the_saved_split_stops_until_told_to_deal_afresh(study):
    shutil.rmtree(study.root / "data/splits")
    with pytest.raises(UserError, match="Copy that folder"):
        upgraded_test_set(study)
    (study.root / "dvc.lock").unlink()
    assert upgraded_test_set(study)


def test_an_abandoned_split_stays_so_when_the_validation_share_is_removed(study):
    (saved,) = study.root.glob("data/splits/*.json")
    parts = json.loads(saved.read_text())["holdout"]
    other = {"holdout": dict(zip(parts, reversed(parts.values()), strict=True))}
    saved.with_stem(hash_values({"test": 0.3})).write_text(json.dumps(other))
    study.set("split", {"test": 0.3, "inner_folds": 2})
    assert upgraded_test_set(study) == released_test_set(study)


@pytest.mark.slow
def test_it_runs_with_the_same_patients_in_each_part(study):
    before, params = study.predictions(), (study.root / "params.yaml").read_bytes()
    study.run("tmjoa", "init", ".")
    # That release guessed the grey scale of a backbone that gave none.
    assert "preprocessor_config.json" in study.run("dvc", "repro", fails=True).stderr
    save_grey_scale(study.root / "tiny")
    study.repro("evaluate")
    assert (study.root / "params.yaml").read_bytes() == params
    assert parts(study.predictions()) == parts(before)
    old = {row["path"]: float(row["logistic"]) for row in before}
    new = {row["path"]: float(row["logistic"]) for row in study.predictions()}
    assert new == pytest.approx(old, abs=1e-3)


def test_outdated_files_stop_a_run_and_init_updates_them_and_keeps_the_users_own(study):
    stages, ignored = study.root / "dvc.yaml", study.root / ".gitignore"
    own_stage = "stages:\n  mine:\n    cmd: echo mine\n"
    old = stages.read_text().replace("stages:\n", own_stage).replace("      - models/runs\n", "")
    stages.write_text(old)
    ignored.write_text(ignored.read_text().replace("/data/*\n", "") + "!/notes.md\n")
    study.run("dvc", "remote", "add", "shared", "../remote")
    assert "Run `tmjoa init .`" in study.run("dvc", "repro", "split", fails=True).stderr

    save_grey_scale(study.root / "tiny")
    said = study.run("tmjoa", "init", ".").stderr
    assert "Updated dvc.yaml" in said
    assert "Updated .gitignore" in said
    assert old in [path.read_text() for path in study.root.glob("data/before-upgrade/*")]
    assert {"/data/*", "!/notes.md"} <= set(ignored.read_text().splitlines())
    assert "shared" in study.run("dvc", "remote", "list").stdout
    assert {"mine", "split"} <= study.repro("mine", "split")
    assert "Updated" not in run("tmjoa", "init", study.root).stderr
