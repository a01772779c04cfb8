"""What `dvc repro` runs and computes after each kind of edit."""

import json
import shutil
import subprocess

import pytest

import tmjoa
from tests.studies.harness import (
    ENVIRONMENT,
    Driven,
    phantom_sheet,
    read_rows,
    tiny_params,
    write_rows,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("put_back")]
TRAINING = {"train@attention", "finetune@tuned", "evaluate"}


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    folder = tmp_path_factory.mktemp("reruns")
    backbone = shutil.copytree(checkpoints / "dinov2", folder / "backbone")
    sheet = phantom_sheet(folder / "cohort", 16)
    study = Driven.create(folder / "study", sheet, tiny_params(backbone))
    study.repro("evaluate")
    return study


def changes(study):
    before = study.entries()
    return study.repro("evaluate"), study.computed_since(before)


def test_nothing_changed_runs_only_inputs(study):
    assert changes(study) == (set(), {})


def test_a_heads_learning_rate_reruns_that_head_and_branches_can_be_compared(study, tmp_path):
    study.commit()
    study.run("git", "branch", "before")
    study.run("git", "checkout", "-b", "faster")
    old = study.metrics("experiments/attention")["val"]["auc"]
    earlier = study.predictions()
    study.set("heads.attention.lr", 0.05)
    assert changes(study) == ({"train@attention", "evaluate"}, {})
    study.commit()
    new = study.metrics("experiments/attention")["val"]["auc"]
    diff = study.json("dvc", "metrics", "diff", "before", "faster")
    change = diff["metrics/experiments/attention.json"]["val.auc"]
    assert (change["old"], change["new"]) == (old, new)
    assert old != new
    assert sum(map(len, diff.values())) <= 8
    assert "metrics/finetune/tuned.json" not in diff

    compared = study.json("tmjoa", "compare", "before")
    pairs = {(each["model_a"], each["model_b"]): each for each in compared["models"]}
    assert (compared["part"], pairs["tuned", "tuned"]["difference"]) == ("test", 0)
    table = [r | {"old": o["attention"]} for r, o in zip(study.predictions(), earlier, strict=True)]
    both = tmjoa.evaluate(write_rows(tmp_path / "both.csv", table), primary="old", bootstrap=100)
    (expected,) = (each for each in both["versus_primary"] if each["a"] == "attention")
    for key in ("difference", "difference_ci", "p"):
        assert pairs["attention", "attention"][key] == pytest.approx(expected[key])
    assert expected["difference"] != 0
    study.set("evaluate.sealed", True)
    printed = study.run("tmjoa", "compare", "before", "faster").stdout
    assert all(words in printed for words in (f"{old:.3f}", f"{new:.3f}", "test set is sealed"))
    study.set("evaluate.sealed", False)
    study.run("git", "checkout", "--force", "before")
    assert "of another run" in study.run("tmjoa", "compare", "faster", fails=True).stderr
    study.run("git", "checkout", "faster")
    study.run("git", "switch", "-c", "half-committed")
    study.run("git", "checkout", "before", "dvc.lock")
    study.commit()
    mixed = study.run("tmjoa", "compare", "before", "half-committed", fails=True)
    assert "the dvc.lock of another run" in mixed.stderr
    study.run("git", "checkout", "faster")
    assert "no branch" in study.run("tmjoa", "compare", "typo", fails=True).stderr


def test_a_slice_count_leaves_resample_alone_and_going_back_computes_nothing(study):
    metrics, cases = study.all_metrics(), len(read_rows(study.sheet))
    training = study.metrics("split")["train"]["cases"]
    study.set("slices.axial.count", 3)
    assert changes(study) == (
        {"slice@axial", "embed@attention", *TRAINING},
        {"bags": cases, "embeddings": 2 * cases, "tokens": cases + training},
    )
    assert study.metrics("embed/attention")["slices"] == 3
    study.set("slices.axial.count", 4)
    before = study.entries()
    study.repro("evaluate")
    assert study.entries().keys() == before.keys()
    assert study.all_metrics() == metrics


def flip_labels(study, chosen):
    def flip(rows):
        for row in filter(chosen, rows):
            row["label"] = 1 - int(row["label"])

    study.edit_sheet(flip)


def test_a_changed_label_recomputes_no_image_or_embedding_and_moves_nobody(study):
    parts = {(row["patient"], row["split"]) for row in study.predictions()}
    held_out = {patient for patient, _ in parts}
    trained = next(row for row in read_rows(study.sheet) if row["patient"] not in held_out)
    positive = study.metrics("inputs")["positive"]
    flip_labels(study, lambda row: row["path"] == trained["path"])
    assert changes(study) == ({"split", *TRAINING}, {})
    assert abs(study.metrics("inputs")["positive"] - positive) == 1
    assert {(row["patient"], row["split"]) for row in study.predictions()} == parts


def test_changing_the_test_labels_changes_no_prediction(study):
    before, metrics = study.predictions(), study.metrics("experiments/tuned")
    threshold = study.metrics("details/tuned")["threshold"]
    tested = {row["patient"] for row in before if row["split"] == "test"}
    study.commit()
    flip_labels(study, lambda row: row["patient"] in tested)
    assert changes(study) == ({"split", "evaluate"}, {})
    assert [r | {"label": ""} for r in study.predictions()] == [r | {"label": ""} for r in before]
    after = study.metrics("experiments/tuned")
    assert after["test"]["auc"] == pytest.approx(1 - metrics["test"]["auc"], abs=2e-4)
    assert study.metrics("details/tuned")["threshold"] == threshold
    assert after["test_set"] != metrics["test_set"]
    assert "different test sets" in study.run("tmjoa", "compare", "HEAD", fails=True).stderr


def test_an_added_and_a_replaced_scan_are_the_only_ones_computed(study, tmp_path):
    rows = read_rows(phantom_sheet(tmp_path, 4, seed=9))
    others = [row for row in rows if row["path"].endswith("right.nrrd")]
    scan = (tmp_path / others[0]["path"]).rename(tmp_path / "new.nrrd")
    new = others[0] | {"patient": "new", "path": scan, "split": "test"}
    parts = {(row["patient"], row["split"]) for row in study.predictions()}
    study.edit_sheet(lambda rows: rows.append(new))
    assert changes(study)[1] == {"boxes": 1, "bags": 1, "embeddings": 2, "tokens": 1}
    assert {(row["patient"], row["split"]) for row in study.predictions()} == {
        *parts,
        ("new", "test"),
    }

    def score():
        return next(row["tuned"] for row in study.predictions() if row["patient"] == "new")

    old = score()
    shutil.copyfile(tmp_path / others[1]["path"], new["path"])
    assert changes(study)[1] == {"boxes": 1, "bags": 1, "embeddings": 2, "tokens": 1}
    assert score() != old
    shutil.copy(new["path"], study.sheet.parent)
    study.edit_sheet(lambda rows: rows[-1].update(path=new["path"].name))
    study.edit_sheet(list.reverse)
    assert changes(study) == ({"split", "evaluate"}, {})


def test_new_weights_in_a_local_folder_are_noticed(study, checkpoints):
    weights = study.metrics("embed/attention")["weights"]
    shutil.copytree(checkpoints / "vit", study.root.parent / "backbone", dirs_exist_ok=True)
    stages, computed = changes(study)
    assert (stages, computed.keys()) == ({"embed@attention", *TRAINING}, {"embeddings", "tokens"})
    assert study.metrics("embed/attention")["weights"] != weights


@pytest.mark.parametrize("place", [[], ["--temp"]], ids=["workspace", "temporary checkout"])
def test_experiments_run_on_the_shared_store(study, place):
    study.commit()
    name, before = f"trial{len(place)}", study.entries()
    old = study.metrics("details/attention")
    setting = f"heads.attention.lr={len(place) + 2}e-2"
    study.run("dvc", "exp", "run", "evaluate", "--name", name, "-S", setting, *place)
    assert study.computed_since(before) == {}
    commit = study.run("git", "for-each-ref", "--format=%(objectname)", f"refs/exps/**/{name}")
    shown = study.run("git", "show", f"{commit.stdout.strip()}:metrics/details/attention.json")
    new = json.loads(shown.stdout)
    assert new["val"]["brier"] != old["val"]["brier"]
    compared = study.json("tmjoa", "compare", "HEAD", name)["models"]
    (change,) = (each for each in compared if each["model_a"] == each["model_b"] == "attention")
    aucs = [old["test"]["auc"], new["test"]["auc"]]
    assert [change["auc_a"], change["auc_b"]] == pytest.approx(aucs, abs=1e-4)
    tracked = study.run("git", "ls-tree", "-r", "--name-only", commit.stdout.strip()).stdout.split()
    assert [path for path in tracked if path.startswith("data/")] == ["data/README.md"]


def test_a_stage_fails_if_its_settings_are_edited_while_it_runs(study):
    study.set("finetunes.tuned.epochs", 60)
    study.set("finetunes.tuned.patience", 60)
    before = study.entries()
    command = ["dvc", "repro", "finetune@tuned"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=study.root, env=ENVIRONMENT, **quiet) as running:
        study.wait_for("state", before, running)
        study.set("finetunes.tuned.epochs", 2)
        assert "changed while it ran" in running.communicate()[1]
    assert running.returncode
    assert study.repro("evaluate") == {"finetune@tuned", "evaluate"}
    run = json.loads((study.root / "models/runs/tuned/run.json").read_text())
    assert len(run[0]["record"]["learned"]["curve"]) == 2


def test_mistakes_stop_the_run_before_anything_is_computed(study):
    params, before = (study.root / "params.yaml").read_bytes(), study.entries()
    for key, value, message in [
        ("resample.box", 30, "resample.box: unknown key; did you mean box_mm?"),
        ("backbones.tiny.image_size", 36, "a multiple of 8"),
        ("finetunes.tuned.blocks", 5, "finetunes.tuned.blocks: the backbone has only 4"),
        ("backbones.tiny.checkpoint", "nobody/nothing", "hf download nobody/nothing --local-dir"),
    ]:
        study.set("resample.spacing_mm", 0.9)
        study.set(key, value)
        assert message in study.run("dvc", "repro", fails=True).stderr
        (study.root / "params.yaml").write_bytes(params)
    assert study.repro("evaluate") <= {"resample"}  # which was the stage that stopped
    assert study.computed_since(before) == {}


def test_gc_frees_only_what_no_stage_uses(study):
    study.set("slices.axial.count", 2)
    study.repro("embed@attention")
    study.set("slices.axial.count", 4)
    study.repro("evaluate")
    before = study.entries()
    assert "Would free" in study.run("tmjoa", "gc", "--dry-run").stdout
    assert study.entries() == before
    study.run("tmjoa", "gc")
    kept, cases = study.entries(), len(read_rows(study.sheet))
    assert list(before.values()).count("c.0.0.0") > cases == list(kept.values()).count("c.0.0.0")
    study.repro("--force", "evaluate")
    assert study.entries() == kept
