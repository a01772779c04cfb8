"""The heads on patch tokens, the 3D CNN and box augmentation, in a whole study."""

import h5py
import numpy as np
import pytest

from tests.studies.harness import Driven, phantom_sheet, tiny_params
from tmjoa.features.boxes import read_box
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.explain import explain
from tmjoa.inference.model import Model
from tmjoa.store.case_folder import CaseFolder

pytestmark = pytest.mark.slow

PATIENTS = 14


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    folder = tmp_path_factory.mktemp("patches")
    params = tiny_params(checkpoints / "dinov2")
    params["slices"]["cube"] = {"planes": ["axial"], "count": 16, "span": 1}
    params["backbones"]["cnn3d"] = {"checkpoint": "cnn3d", "image_size": 16}
    params["heads"] = {
        pool: {"slices": "axial", "backbone": "tiny", "pool": pool}
        for pool in ("detectors", "codebook", "logistic")
    }
    params["finetunes"] = {"cnn3d": {"slices": "cube", "backbone": "cnn3d", "pool": "mean"}}
    params["ensembles"] = {"both": ["detectors", "codebook"]}
    params["evaluate"]["primary"] = "both"
    study = Driven.create(folder / "study", phantom_sheet(folder / "cohort", PATIENTS), params)
    study.repro("embed@detectors")
    study.first_pass = study.computed_since({})
    before = study.entries()
    study.repro()
    study.later = study.computed_since(before)
    return study


def model_of(study, name):
    return Model(folder := study.root / "models" / "bundles" / name, read_bundle(folder))


def test_the_backbone_runs_once_for_all_heads(study):
    assert study.first_pass["patches"] == study.first_pass["embeddings"] == 2 * PATIENTS
    assert study.later.keys() == {"bags"}


def test_what_is_pushed_holds_no_patch_token(study):
    with h5py.File(study.root / "features" / "embeddings" / "detectors.h5") as file:
        assert set(file) == {"cases", "hashes"}


@pytest.mark.parametrize("name", ["both", "cnn3d"])
def test_predict_gives_the_studys_score_and_its_map(study, name, tmp_path):
    row = next(row for row in study.predictions() if row["split"] == "test")
    scan = study.sheet.parent / row["path"]
    (found,) = study.json(
        "tmjoa", "predict", name, scan, "--side", row["side"], "--report", "--out", tmp_path
    )
    assert found["probability"] == pytest.approx(float(row[name]), abs=1e-4)
    assert len(list(tmp_path.glob("*-heat.nii.gz"))) == 1


def test_a_blends_map_is_made_of_its_members_and_the_report_shows_it(study):
    boxes = CaseFolder.open(study.root / "features" / "volumes")
    box = read_box(boxes, min(boxes.entries))
    (both,), (first,), (second,) = (
        explain(model_of(study, name), box) for name in ("both", "detectors", "codebook")
    )
    summed = first.heat + second.heat
    assert not np.allclose(first.heat, second.heat)
    assert both.heat == pytest.approx(summed / summed.max(), abs=1e-5)
    assert "Where both looks" in (study.root / "reports" / "index.html").read_text()


def test_a_new_label_computes_no_feature_and_a_new_scan_only_its_own(study, put_back, tmp_path):
    before = study.entries()
    study.edit_sheet(
        lambda rows: rows[0].update(label=1 - int(rows[0]["label"]), grade="", findings="")
    )
    study.repro("evaluate")
    assert study.computed_since(before) == {}
    new = next(iter(phantom_sheet(tmp_path, 1, seed=9).parent.glob("scans/*left*")))
    new = new.rename(tmp_path / f"new{''.join(new.suffixes)}")
    study.edit_sheet(lambda rows: rows.append(rows[1] | {"patient": "new", "path": new}))
    study.repro("evaluate")
    assert study.computed_since(before) == {"boxes": 1, "bags": 2, "embeddings": 1, "patches": 1}
