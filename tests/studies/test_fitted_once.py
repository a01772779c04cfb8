"""A fine-tune with `cross_validate: false`, beside cross-validated heads."""

import json

import numpy as np
import pytest
from PIL import Image

import tmjoa
from tests.studies.harness import Driven, logistic_params, read_rows, write_rows
from tmjoa.api import results
from tmjoa.errors import UserError
from tmjoa.stats.roc import auc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    """The positive images hold a faint square."""
    folder, random = tmp_path_factory.mktemp("once"), np.random.default_rng(0)
    rows = [{"patient": i, "path": f"{i}.png", "label": i % 2, "cyst": i % 2} for i in range(120)]
    for row in rows:
        image = random.integers(200, size=(32, 32), dtype=np.uint8)
        image[8:20, 8:20] += np.uint8(40 * row["label"])
        Image.fromarray(image).save(folder / row["path"])
    params = logistic_params(checkpoints) | {"resample": {"size": 32}}
    params["cohort"] = {"modality": "images", "findings": ["cyst"]}
    params["finetunes"] = {"once": {"slices": "axial", "backbone": "tiny", "cross_validate": False}}
    study = Driven.create(folder / "study", write_rows(folder / "sheet.csv", rows), params)
    study.repro()
    return study


def test_it_validates_on_the_first_inner_fold_alone_and_is_tested_like_the_others(study):
    folds, cohort = (
        json.loads((study.root / "data" / name).read_text())
        for name in ("folds.json", "inputs/rows.json")
    )
    pairs = zip(cohort["cases"], folds["inner"][0], strict=True)
    first = {case["row"]["patient"] for case, inner in pairs if inner == 0}
    val = [row for row in study.predictions() if row["split"] == "val"]
    scored = [row for row in val if row["once"]]
    assert {row["patient"] for row in scored} == first
    assert (len(scored), len(val), study.metrics("finetune/once")["fits"]) == (28, 84, 1)

    figures = study.metrics("details/once")
    own = auc([row["label"] == "1" for row in scored], [float(row["once"]) for row in scored])
    assert (figures["val"]["auc"], figures["val"]["cases"]) == (round(own, 4), 28)
    assert figures["test"]["cases"] == study.metrics("details/auto")["test"]["cases"] == 36
    assert "versus_primary" in figures["test"]
    assert "findings" not in figures["test"]


def test_the_results_list_it_last_even_with_the_best_validation_auc(study, monkeypatch):
    monkeypatch.chdir(study.root)
    read = results.read_json

    def flattered(path):
        figures = read(path)
        figures["val"]["auc"] = 1 if path.stem == "once" else 0.5
        return figures

    monkeypatch.setattr(results, "read_json", flattered)
    assert list(tmjoa.results()) == ["auto", "logistic", "once"]


def test_auto_leaves_it_out_and_its_own_bundle_gives_its_scores(study):
    manifest = json.loads((study.root / "models/bundles/auto/bundle.json").read_text())
    assert not [member for member in manifest["members"] if "once" in member["name"]]
    row = next(row for row in study.predictions() if row["split"] == "test")
    (joint,) = tmjoa.predict(study.root / "models/bundles/once", study.sheet.parent / row["path"])
    assert joint.probability == pytest.approx(float(row["once"]), abs=1e-3)


def test_the_report_says_how_it_was_fitted(study):
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    assert "That of once is from 28 cases alone" in page
    assert "fitted once, to the label alone" in page
    assert "Each cross-validated model also learned cyst" in page


@pytest.mark.parametrize("table", ["data/predictions.csv", "reports/tables/predictions.csv"])
def test_evaluate_reads_the_studys_tables_and_finds_the_same_figures(study, table):
    found, own = study.json("tmjoa", "evaluate", table), study.metrics("details/once")
    assert found["models"]["once"]["threshold"] == pytest.approx(own["threshold"], abs=1e-4)
    assert found["models"]["once"]["auc"] == pytest.approx(own["test"]["auc"], abs=1e-4)
    assert "once has scores for only 28 of the val rows" in " ".join(found["notes"])


def test_one_missing_validation_score_is_still_a_slip(study, tmp_path):
    rows = read_rows(study.root / "data/predictions.csv")
    next(row for row in rows if row["split"] == "val")["logistic"] = ""
    with pytest.raises(UserError, match="no score for 'logistic'"):
        tmjoa.evaluate(write_rows(tmp_path / "slip.csv", rows))


def test_while_the_test_set_is_sealed_it_is_left_out_and_the_report_says_why(study, put_back):
    study.set("evaluate.sealed", True)
    assert study.repro() == {"evaluate", "report"}
    assert {path.name for path in study.root.glob("models/bundles/*")} == {"auto", "logistic"}
    assert "once" not in study.predictions()[0]
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    assert "once was fitted once, so it can be compared" in page
