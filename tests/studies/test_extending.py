"""Changes to a copy of the package: what they cost a built study, and how a head is added."""

import shutil

import pytest

from tests.studies.harness import Driven, phantom_sheet, run, tiny_params
from tmjoa.store.code import PACKAGE

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("put_back")]

TOY_HEAD = """
import torch

from tmjoa.nets.classifiers import Classifier
from tmjoa.training.head import Head
from tmjoa.training.records import Learned


class Middle(Classifier):
    def pooled(self, vectors, precision):
        return vectors[:, vectors.shape[1] // 2]


class Centroids(Head):
    words = "the middle slice alone"

    def classifier(self, spec):
        return Middle(spec)

    def fit(self, network, given):
        pooled = network.head.pooled(given.bags.plain(given.train.cases), "float32")
        ill = torch.tensor(given.train.labels).bool()
        weight = pooled[ill].mean(0) - pooled[~ill].mean(0)
        bias = -weight @ pooled.mean(0)
        network.head.output.load_state_dict({"weight": weight[None], "bias": bias[None]})
        return Learned({"positives": int(ill.sum())})

    def method(self, settings):
        return "the line between the two classes' centroids"


HEAD = Centroids()
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory, checkpoints):
    folder = tmp_path_factory.mktemp("extending")
    params = tiny_params(checkpoints / "dinov2")
    study = Driven.create(folder / "study", phantom_sheet(folder / "cohort", 14), params)
    study.repro()
    return study


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "tmjoa")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_comments_rerun_nothing_and_other_code_only_what_it_computes(study, package):
    changed, before = {"PYTHONPATH": str(package.parent)}, study.entries()
    for path in package.rglob("*.py"):
        path.write_text(path.read_text() + "# A later release says more.\n")
    assert study.repro(**changed) == set()

    edit(package / "nets/backbones/vgg16.py", "inplace=True", "inplace=False")
    assert study.repro("evaluate", **changed) == set()
    edit(package / "training/loop.py", "mixed + 1", "mixed + 2")
    assert study.repro("evaluate", **changed) == {"train@attention", "finetune@tuned", "evaluate"}
    assert study.computed_since(before) == {}

    edit(package / "nets/backbones/vit.py", "nn.GELU()", "torch.nn.GELU()")
    study.repro("evaluate", **changed)
    assert study.computed_since(before).keys() == {"embeddings", "tokens"}


def test_a_new_head_is_one_new_file(study, package):
    (package / "heads" / "two_centroids.py").write_text(TOY_HEAD)
    changed = {"PYTHONPATH": str(package.parent)}
    study.set("heads.toy", {"slices": "axial", "backbone": "tiny", "pool": "two-centroids"})
    assert "not one of attention" in study.run("dvc", "repro", fails=True).stderr
    before = study.entries()
    study.repro(**changed)
    assert study.computed_since(before) == {}
    positives = study.metrics("split")["train"]["positive"]
    assert study.metrics("train/toy")["positives"] == positives
    page = (study.root / "reports/index.html").read_text(encoding="utf-8")
    assert "the middle slice alone" in page
    assert "the line between the two classes" in page

    row = study.predictions()[-1]
    command = ("tmjoa", "predict", "toy", row["path"], "--side", row["side"], "--report")
    assert f"{float(row['toy']):.3f}" in study.run(*command, **changed).stdout
    assert len(list(study.root.glob("reports/scans/*-heat.nii.gz"))) == 1
    copied = shutil.copytree(study.root / "models/bundles/toy", package.parent / "toy")
    without = run("tmjoa", "predict", copied, row["path"], cwd=package.parent / "toy", fails=True)
    assert "needs 'two-centroids'" in without.stderr
