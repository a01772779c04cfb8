"""A finished study's models, through `predict`, `validate`, `tune` and the report."""

import json
import re
import shutil
from pathlib import Path

import nibabel
import numpy as np
import optuna
import pytest
from ruamel.yaml import YAML

import tmjoa
from tests.studies.harness import (
    Driven,
    phantom_sheet,
    read_rows,
    run,
    tiny_params,
    write_manifest,
    write_rows,
)
from tmjoa.errors import UserError
from tmjoa.imaging.read import read_volume
from tmjoa.inference.predict import Prediction, Refusal
from tmjoa.phantom import bone_scan, cbct
from tmjoa.stats.roc import auc

MODELS = ["attention", "logistic", "tuned", "fresh", "both", "auto"]


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    folder = tmp_path_factory.mktemp("scoring")
    params = tiny_params(checkpoints / "dinov2_with_registers")
    params["slices"]["planes"] = {"planes": ["sagittal", "coronal"], "count": 3, "field": 0.75}
    params["heads"]["attention"]["seeds"] = 2
    params["heads"]["logistic"] = {"slices": "planes", "backbone": "tiny", "pool": "logistic"}
    params["finetunes"]["tuned"] |= {"start_from": "attention", "token_share": 0.5}
    params["finetunes"]["fresh"] = {"slices": "planes", "backbone": "tiny", "pool": "mean"}
    params["finetunes"]["fresh"] |= {"blocks": 1, "augmentation": "fresh"}
    params |= {"ensembles": {"both": ["logistic", "tuned"]}, "auto": True}
    study = Driven.create(folder / "study", phantom_sheet(folder / "cohort", 24), params)
    study.repro()
    return study


@pytest.fixture(autouse=True)
def inside(study, monkeypatch):
    monkeypatch.chdir(study.root)


@pytest.fixture
def tested(study):
    return [row for row in study.predictions() if row["split"] == "test"]


@pytest.mark.parametrize("model", MODELS)
def test_predict_on_the_raw_scans_gives_what_evaluate_recorded(study, tested, tmp_path, model):
    predictions = tmjoa.predict(model, sheet=write_rows(tmp_path / "new.csv", tested))
    recorded = [float(row[model]) for row in tested]
    assert np.ptp(recorded) > 0.01
    assert [p.probability for p in predictions] == pytest.approx(recorded, abs=1e-3)
    metrics, labels = tmjoa.results()[model], [int(row["label"]) for row in tested]
    assert auc(labels, recorded) == pytest.approx(metrics["test"]["auc"], abs=1e-4)
    hits = [p.positive == label for p, label in zip(predictions, labels, strict=True)]
    assert np.mean(hits) == pytest.approx(metrics["test"]["accuracy"], abs=1e-4)


def test_an_ensemble_is_the_mean_of_its_members(tested):
    for row in tested:
        assert float(row["both"]) == pytest.approx(
            (float(row["logistic"]) + float(row["tuned"])) / 2
        )


def test_a_copied_bundle_scores_from_the_command_line(study, tested, tmp_path):
    shutil.copytree(study.root / "models/bundles/both", tmp_path / "model")
    row = tested[0]
    done = run(
        "tmjoa", "predict", "model", row["path"], "--side", row["side"], "--json", cwd=tmp_path
    )
    (result,) = json.loads(done.stdout)
    assert (result["scan"], result["side"]) == (row["path"], row["side"])
    assert result["probability"] == pytest.approx(float(row["both"]), abs=1e-3)
    assert result["positive"] == (result["probability"] >= result["threshold"])
    assert "not a diagnosis" in result["notice"]
    assert "synthetic" in result["notice"]


def test_the_table_of_predictions_marks_training_scans_and_can_keep_to_unlabelled_rows(
    study, tested, tmp_path
):
    validated = next(row for row in study.predictions() if row["split"] == "val")
    (tmp_path / "empty.nii").touch()
    rows = [
        tested[0],
        tested[-1] | {"label": "", "patient": "=new", "visit": "second"},
        validated | {"label": ""},
        tested[1] | {"label": "", "patient": validated["patient"], "visit": "later"},
        validated | {"label": "", "patient": "broken", "path": tmp_path / "empty.nii"},
    ]
    columns = ("patient", "visit", "side", "path", "label")
    sheet = write_rows(tmp_path / "new.csv", [{c: row[c] for c in columns} for row in rows])
    options = {"sheet": sheet, "settings": {"compare_ids": False}, "unlabelled": True}
    tmjoa.predict("logistic", csv=tmp_path / "out/scores.csv", **options)
    written = read_rows(tmp_path / "out/scores.csv")
    assert [[row[c] for c in (*columns[:3], "used_in_training")] for row in written] == [
        ["'=new", "second", tested[-1]["side"], "no"],
        [validated["patient"], "", validated["side"], "yes"],
        [validated["patient"], "later", tested[1]["side"], "same patient"],
        ["broken", "", validated["side"], ""],
    ]
    assert float(written[0]["probability"]) == pytest.approx(
        float(tested[-1]["logistic"]), abs=1e-3
    )
    assert (written[3]["result"], "empty" in written[3]["remarks"]) == ("not scored", True)
    with pytest.raises(UserError, match="would replace the sheet"):
        tmjoa.predict("logistic", sheet=sheet, csv=sheet)
    with pytest.raises(UserError, match=r"cohort\.csv has no row without a label"):
        tmjoa.predict("logistic", unlabelled=True)


def test_a_scans_page_quotes_the_model_card_which_gives_the_recorded_figures(
    study, tested, tmp_path
):
    card = (study.root / "models/bundles/logistic/MODEL_CARD.md").read_text(encoding="utf-8")
    figures = tmjoa.results()["logistic"]["test"]
    auc_words = "AUC {:.2f} (95% CI {:.2f}-{:.2f})".format(figures["auc"], *figures["auc_ci"])
    assert f"developed on {48 - len(tested)} joints" in card
    assert not [row for row in read_rows(study.sheet) if row["patient"] in card]
    tmjoa.predict("logistic", [tested[0]["path"]], side="left", report=tmp_path)
    (page,) = tmp_path.glob("*.html")
    assert auc_words in card
    assert auc_words in page.read_text(encoding="utf-8")


def test_a_mirror_image_of_a_joint_scores_as_that_joint(tested, tmp_path):
    row = tested[0]
    volume = read_volume(Path(row["path"]))
    path = tmp_path / "mirror.nii"
    nibabel.save(nibabel.Nifti1Image(volume.voxels.T, np.diag([1, -1, 1, 1]) @ volume.affine), path)
    other = {"left": "right", "right": "left"}[row["side"]]
    for target in ({"side": other}, {"side": row["side"], "mirrored": True}):
        (result,) = tmjoa.predict("logistic", [path], **target)
        assert result.probability == pytest.approx(float(row["logistic"]), abs=0.01)


def test_what_cannot_be_scored_is_named_and_the_rest_is_scored(study, tested, tmp_path):
    (tmp_path / "empty.nii").touch()
    bones = bone_scan.write_cohort(tmp_path, patients=1, seed=0)
    scans = [tmp_path / "empty.nii", tested[0]["path"], tmp_path / bones[0]["path"]]
    done = study.run("tmjoa", "predict", "auto", *scans, "--side", "left", "--json", fails=True)
    assert [result["scan"] for result in json.loads(done.stdout)] == [tested[0]["path"]]
    assert re.search(r"empty\.nii, left: the file is empty", done.stderr)
    assert re.search(rf"{re.escape(scans[2].name)}, left: .*bone", done.stderr)
    scan = Path(tested[0]["path"])
    unnamed = shutil.copy(scan, tmp_path / scan.name.replace("-left", ""))
    for target in ({}, {"mirrored": True}):
        (refusal,) = tmjoa.predict("auto", [unnamed], **target)
        assert isinstance(refusal, Refusal)
        assert "--side" in refusal.reason


def test_a_damaged_or_newer_bundle_is_refused(study, tested, tmp_path):
    folder = shutil.copytree(study.root / "models/bundles/tuned", tmp_path / "model")
    manifest, weights = folder / "bundle.json", next(folder.glob("*.safetensors"))
    for path, content, message in [
        (weights, weights.read_bytes()[:-1] + b"!", "missing or damaged"),
        (manifest, manifest.read_bytes().replace(b'"format": 2', b'"format": 3'), "Upgrade"),
    ]:
        path.unlink()
        path.write_bytes(content)
        with pytest.raises(UserError, match=message):
            tmjoa.predict(folder, [tested[0]["path"]], side="left")
    with pytest.raises(UserError, match="This study has: attention, auto, both"):
        tmjoa.predict("nothing", [tested[0]["path"]])


def test_a_case_unlike_the_training_cases_is_flagged_and_ordinary_ones_are_not(tested, tmp_path):
    volume = read_volume(Path(tested[0]["path"]))
    # Blocks of tissue and bone, each in air.
    k, j, i = np.indices(volume.voxels.shape) // 10
    blocks = np.where((k % 2) & (j % 2) & (i % 2), 1200 * (i // 2 % 2), -1000)
    affine = np.diag([-1, -1, 1, 1]) @ volume.affine
    nibabel.save(nibabel.Nifti1Image(blocks.T.astype(np.int16), affine), tmp_path / "blocks.nii")
    (odd,) = tmjoa.predict("logistic", [tmp_path / "blocks.nii"], side="right")
    assert "It looks unlike the cases that the model learned from." in odd.flags
    ordinary = tmjoa.predict("logistic", sheet=write_rows(tmp_path / "new.csv", tested))
    assert sum("unlike" in " ".join(result.flags) for result in ordinary) <= 1


def test_real_heads_are_scored_from_their_centres_and_flagged(public_data):
    heads = public_data / "heads"
    scans = [heads / name for name in ("thick.nrrd", "cranium.nii.gz", "dummy.mha")]
    results = tmjoa.predict("auto", scans, sheet=heads / "condyles.csv")
    assert [(r.scan.name, r.side) for r in results] == [
        (scan.name, side) for scan in scans for side in ("right", "left")
    ]
    assert all(0 < r.probability < 1 and "Its voxels are" in " ".join(r.flags) for r in results)


def test_a_zipped_head_needs_no_other_argument(public_data):
    results = tmjoa.predict("attention", [public_data / "heads" / "neck-j2k.zip"])
    assert [(type(r), r.side) for r in results] == [(Prediction, "right"), (Prediction, "left")]


def test_the_scans_page_and_heat_map_lie_on_the_scan(tmp_path):
    rows = cbct.write_cohort(tmp_path, patients=1, seed=2, heads=1)
    joints, scan = (
        cbct.make_head(2, 0, grades=cbct.GRADES, with_mask=False),
        tmp_path / rows[0]["path"],
    )
    centre = joints["left"].centre_lps
    (result,) = tmjoa.predict(
        "both", [scan], side="left", centre_lps=centre, report=tmp_path / "out"
    )
    (page,), (heat_file,) = (list((tmp_path / "out").glob(p)) for p in ("*.html", "*.nii.gz"))
    assert f"<strong>{result.probability:.2f}</strong>" in page.read_text(encoding="utf-8")
    for section in page.read_text(encoding="utf-8").split("<h3>")[1:]:
        if bars := re.findall(r'class="pictured" [^>]*title="(.*?):', section):
            assert re.findall(r"<figcaption>(.*?),", section) == bars
            assert section.count('<span class="left">L</span>') == 2 * len(bars) == 6
            assert "10 mm" in section
            break
    else:
        pytest.fail("no member has attention bars")
    heat, volume = read_volume(heat_file), read_volume(scan)
    assert heat.voxels.shape == volume.voxels.shape
    np.testing.assert_allclose(heat.affine, volume.affine, atol=1e-3)
    assert heat.voxels.max() == 255
    hot_lps = np.argwhere(heat.voxels)[:, ::-1] @ heat.affine[:3, :3].T + heat.affine[:3, 3]
    assert np.abs(hot_lps - centre).max() <= 17


def test_a_frozen_transformers_diffuse_map_is_shown_only_if_there_is_no_other(
    study, tested, tmp_path
):
    assert "Where attention looks" not in (study.root / "reports/index.html").read_text("utf-8")
    manifest = json.loads((study.root / "models/bundles/tuned/bundle.json").read_text())
    blend = tmp_path / "blend"
    for name in ("attention", "tuned"):
        shutil.copytree(
            study.root / "models/bundles" / name,
            blend,
            dirs_exist_ok=True,
            copy_function=shutil.copyfile,
        )
    frozen = json.loads((study.root / "models/bundles/attention/bundle.json").read_text())
    manifest["members"] += frozen["members"]
    write_manifest(blend, manifest)
    maps = []
    for model, warned in (("tuned", False), (blend, False), ("attention", True)):
        tmjoa.predict(model, [tested[0]["path"]], side="left", report=tmp_path / "out")
        (page,), (heat,) = (list((tmp_path / "out").glob(p)) for p in ("*.html", "*.nii.gz"))
        assert ("trust its maps little" in page.read_text("utf-8")) == warned
        maps.append(read_volume(heat).voxels)
    np.testing.assert_array_equal(maps[0], maps[1])
    assert maps[2].max() == 255


def test_validate_uses_the_bundle_as_it_is_and_refuses_training_scans(study, tested, tmp_path):
    columns = ("patient", "side", "path", "label")
    outside = write_rows(tmp_path / "out.csv", [{c: row[c] for c in columns} for row in tested])
    result = study.json("tmjoa", "validate", "both", outside, "--out", tmp_path / "report")
    recorded = study.metrics("details/both")["test"]
    for name in ("auc", "sensitivity", "specificity", "brier", "cases", "calibration_intercept"):
        assert result["test"][name] == pytest.approx(recorded[name], abs=1e-3)
    assert "External validation of both" in (tmp_path / "report/index.html").read_text("utf-8")
    with pytest.raises(UserError) as error:
        tmjoa.validate("both", study.sheet, tmp_path / "never")
    (named,) = re.findall(r"rows (.*): the model was trained or validated", str(error.value))
    spans = [list(map(int, span.split("-"))) for span in named.split(", ")]
    assert sum(span[-1] - span[0] + 1 for span in spans) == 48 - len(tested)


def test_evaluate_reads_the_studys_own_predictions(study):
    result = study.json("tmjoa", "evaluate", "data/predictions.csv")
    assert {name: round(model["auc"], 4) for name, model in result["models"].items()} == {
        name: study.metrics(f"experiments/{name}")["test"]["auc"] for name in MODELS
    }
    assert len(result["pairs"]) == 15
    assert result["primary"] == study.metrics("evaluate")["primary"]
    printed = study.run("tmjoa", "evaluate", "data/predictions.csv").stdout
    reported = read_rows(study.root / "reports/tables/models.csv")[0]
    auc_cell = (float(reported[f"Test AUC{end}"]) for end in ("", ", 95% low", ", 95% high"))
    assert "{:.3f} ({:.3f} to {:.3f})".format(*auc_cell) in printed


def test_the_results_and_the_report_say_what_was_done(study):
    table = study.run("tmjoa", "results").stdout
    assert f"{study.metrics('experiments/tuned')['test']['auc']:.3f}" in table
    assert "synthetic" in table
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    for words in ("A 32 mm cube", "the weights of attention", "over 2 seeds", "Synthetic data"):
        assert words in page
    contact = (study.root / "reports/contact.html").read_text(encoding="utf-8")
    assert contact.count("<figure>") == 48
    plots = study.json("dvc", "plots", "show")["data"]
    assert {row["model"] for row in plots["ROC"][0]["content"]["data"]["values"]} == {
        f"{name} (synthetic)" for name in MODELS
    }
    assert plots["Learning"][0]["content"]["encoding"]["x"]["field"] == "epoch"


def test_tuning_resumes_prunes_ignores_the_test_set_and_prints_valid_settings(
    study, tested, put_back
):
    first = tmjoa.tune("attention", 3)
    assert first.val_auc >= study.metrics("train/attention")["val_auc"] - 1e-4
    patients = {row["patient"] for row in tested}
    rows = read_rows(study.sheet)
    write_rows(study.sheet, [r | {"label": 0} if r["patient"] in patients else r for r in rows])
    best = tmjoa.tune("attention", 12)

    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend("data/tuning.log")
    )
    (search,) = storage.get_all_studies()
    states = [trial.state.name for trial in storage.get_all_trials(search._study_id)]
    assert (len(states), set(states)) == (12, {"COMPLETE", "PRUNED"})
    assert best.val_auc >= first.val_auc
    line = YAML(typ="safe").load(best.yaml)["heads"]["attention"]
    assert line == {"slices": "axial", "backbone": "tiny", "seeds": 2, **best.settings}
