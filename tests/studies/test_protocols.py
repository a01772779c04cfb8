"""Folds, shuffled labels and the other modalities, through the same stages."""

import json

import numpy as np
import pytest
from PIL import Image

import tmjoa
from tests.studies.harness import Driven, read_rows, tiny_params, write_manifest, write_rows
from tmjoa.inference.predict import Refusal
from tmjoa.phantom import bone_scan
from tmjoa.stats.roc import auc
from tmjoa.study.recipes import recipe_file

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    """Three folds of 240 noisy images; the positive ones hold a bright square."""
    folder, random = tmp_path_factory.mktemp("folds"), np.random.default_rng(0)
    rows = [{"patient": i // 2, "path": f"{i}.png", "label": i // 2 % 2} for i in range(240)]
    for row in rows:
        image = random.integers(120, size=(32, 32), dtype=np.uint8)
        image[8:20, 8:20] += np.uint8(100 * row["label"])
        Image.fromarray(image).save(folder / row["path"])
    params = tiny_params(checkpoints / "vit") | {"cohort": {"modality": "images"}, "auto": True}
    params["split"] = {"protocol": "kfold", "folds": 3, "inner_folds": 3}
    params["resample"] = {"size": 32}
    params["heads"] = {"logistic": {"slices": "axial", "backbone": "tiny", "pool": "logistic"}}
    params["heads"]["mean"] = {"slices": "axial", "backbone": "tiny", "pool": "mean", "lr": 0.03}
    params["finetunes"]["tuned"] |= {"lr": 0.01, "backbone_lr": 0.001, "batch_size": 16}
    study = Driven.create(folder / "study", write_rows(folder / "sheet.csv", rows), params)
    study.repro("evaluate")
    return study


def test_each_case_is_tested_once_and_the_signal_is_learned(study):
    assert len({row["path"] for row in study.predictions()}) == len(study.predictions()) == 240
    assert all(
        study.metrics(f"experiments/{m}")["test"]["auc"] > 0.95
        for m in ("logistic", "mean", "tuned")
    )


def test_the_curve_over_training_patients_ends_at_the_fits_of_the_study(study):
    points = json.loads((study.root / "models/runs/logistic/sizes.json").read_text())
    folds = json.loads((study.root / "data/folds.json").read_text())
    fits = json.loads((study.root / "models/runs/logistic/run.json").read_text())
    cases = zip(folds["cases"], folds["roles"][0], folds["labels"], strict=True)
    labels = {case: label for case, role, label in cases if role == "val"}
    scores = {case: p for fit in fits if fit["fold"] == 0 for case, p in fit["scores"].items()}
    assert [point["patients"] for point in points] == pytest.approx([7, 13, 27, 53], abs=1)
    assert points[-1]["auc"] == auc(list(labels.values()), [scores[case] for case in labels])
    assert not (study.root / "models/runs/mean/sizes.json").exists()


def test_the_bundle_predicts_with_the_mean_of_its_folds(study):
    folds = json.loads((study.root / "data/folds.json").read_text())
    folder = study.root / "models/bundles/tuned"
    manifest = json.loads((folder / "bundle.json").read_text())
    (member,) = manifest["members"]
    assert len(member["folds"]) == len(folds["roles"]) == 3
    assert [len(set(fold["seeds"])) for fold in member["folds"]] == [3, 3, 3]
    row, alone = study.predictions()[0], []  # tested in the first fold
    for number, fold in enumerate(member["folds"]):
        single = study.root.parent / f"fold{number}"
        single.mkdir()
        for weights in folder.glob("*.safetensors"):
            (single / weights.name).write_bytes(weights.read_bytes())
        one_fold = manifest | {"members": [member | {"folds": [fold]}]}
        write_manifest(single, one_fold)
        alone.append(tmjoa.predict(single, [row["path"]])[0].probability)
    assert alone[0] == pytest.approx(float(row["tuned"]), abs=1e-3)
    assert tmjoa.predict(folder, [row["path"]])[0].probability == pytest.approx(np.mean(alone))


def test_flipping_a_folds_labels_leaves_its_predictions_unchanged(study, put_back):
    count = json.loads((study.root / "data/folds.json").read_text())["roles"][0].count("test")
    before = study.predictions()
    patients = {row["patient"] for row in before[:count]}
    rows = read_rows(study.sheet)
    flipped = [r | {"label": 1 - int(r["label"])} if r["patient"] in patients else r for r in rows]
    write_rows(study.sheet, flipped)
    study.repro("evaluate")
    same = [
        old | {"label": ""} == new | {"label": ""}
        for old, new in zip(before, study.predictions(), strict=True)
    ]
    assert same == [True] * count + [False] * (240 - count)


def test_with_shuffled_labels_every_auc_is_at_chance(study, put_back):
    rows = read_rows(study.sheet)
    labels = np.random.default_rng(1).permutation(120) % 2
    write_rows(study.sheet, [row | {"label": labels[int(row["patient"])]} for row in rows])
    study.repro("evaluate")
    for model in ("logistic", "tuned", "auto"):
        for part in ("val", "test"):
            figures = study.metrics(f"experiments/{model}")[part]
            assert figures["auc"] == pytest.approx(0.5, abs=0.12)  # three standard errors


def test_tuning_refuses_folds_even_with_a_patient_held_back(study, put_back):
    study.edit_sheet(lambda rows: rows[0].update(split="test"))
    assert "test set" in study.run("tmjoa", "tune", "tuned", fails=True).stderr


def test_sealing_hides_every_test_figure(study, put_back):
    study.set("split", {"protocol": "holdout"})
    study.set("evaluate.sealed", True)
    study.repro()
    assert study.metrics("experiments/tuned")["test"] == {"auc": None, "sealed": True}
    assert {row["split"] for row in study.predictions()} == {"val"}
    assert list(json.loads((study.root / "models/scores.json").read_text())["parts"]) == ["val"]
    assert (
        "On the validation set" in (study.root / "models/bundles/tuned/MODEL_CARD.md").read_text()
    )


def test_a_bone_scan_study_runs_on_the_same_stages(tmp_path, checkpoints):
    root = tmjoa.init(tmp_path / "study", "bone-scan-demo")
    assert (root / "params.yaml").read_bytes() == recipe_file("bone-scan-demo").read_bytes()
    study = Driven(root, root / "data/phantom/cohort.csv")
    study.set("phantom.patients", 30)
    study.set("backbones.vgg16", {"checkpoint": str(checkpoints / "vit"), "image_size": 32})
    study.set("backbones.lite.image_size", 32)
    study.set("training.epochs", 2)
    study.set("finetunes.vgg16-lite.epochs", 2)
    study.repro()
    assert study.metrics("finetune/vgg16-lite")["trained_parameters"] == 288_033
    assert study.metrics("evaluate")["models"] == 8
    assert study.metrics("experiments/uptake-ratio")["test"]["auc"] > 0.75
    dates = {row["patient"]: row["date"] for row in read_rows(study.sheet)}
    tested = [row for row in study.predictions() if row["split"] == "test"]
    others = dates.keys() - {row["patient"] for row in tested}
    assert min(dates[row["patient"]] for row in tested) > max(map(dates.get, others))
    page = (root / "reports/index.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Grad-CAM", "sparsity", "circular"))

    scan, out = tested[0]["path"], tmp_path / "pages"
    for model in ("all-three", "uptake-ratio"):
        results = tmjoa.predict(root / "models/bundles" / model, [scan], report=out / model)
        recorded = {row["side"]: float(row[model]) for row in tested if row["path"] == scan}
        assert {r.side: r.probability for r in results} == pytest.approx(recorded, abs=1e-3)
    assert len(list(out.glob("all-three/*-heat.nii.gz"))) == 2
    (body,) = bone_scan.write_cohort(tmp_path / "body", patients=1, seed=0, task="body")
    results = tmjoa.predict(root / "models/bundles/all-three", [tmp_path / "body" / body["path"]])
    assert [type(result) for result in results] == [Refusal, Refusal]


def test_a_whole_body_study_runs_from_its_recipe(tmp_path):
    rows = bone_scan.write_cohort(tmp_path, patients=40, seed=0, task="body")
    sheet = write_rows(tmp_path / "sheet.csv", rows)
    study = Driven(tmjoa.init(tmp_path / "study", "bone-scan-body", sheet), sheet)
    for backbone in ("vgg16", "lite"):
        study.set(f"backbones.{backbone}.image_size", [96, 32])
    study.set("training.epochs", 2)
    study.repro(HF_HUB_OFFLINE=None)
    assert study.metrics("slice/image") == {"cases": 40, "slices": 1, "rows": 608, "columns": 224}
    row = study.predictions()[-1]
    (result,) = tmjoa.predict(study.root / "models/bundles/all-three", [row["path"]])
    assert result.probability == pytest.approx(float(row["all-three"]), abs=1e-3)
