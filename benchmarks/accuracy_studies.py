"""One study of the accuracy benchmark, run as a user would: `tmjoa init`, then `dvc repro`."""

import copy
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.accuracy_sets import Trial
from benchmarks.versions import RELEASE, call, code_of


@dataclass(frozen=True)
class Arm:
    """A version of tmjoa, and which of its models are scored.

    `models` maps a model to its name in the results. For each recipe that the arm applies to,
    `recipes` has the sections that it replaces. `changes` has, for a section, the settings that
    each of its lines takes.
    """

    name: str
    models: Mapping[str, str]
    recipes: Mapping[str, Mapping[str, object]]
    revision: str | None = None
    changes: Mapping[str, Mapping[str, object]] = field(default_factory=dict)


def _cnn3d(size: int, field: float) -> dict[str, object]:
    """The lines that the recipes have commented out, with one validation part for one fit."""
    training = {"lr": 1e-3, "backbone_lr": 1e-3, "shift": 0.05, "precision": "float32"}
    return {
        "split": {"val": 0.2},
        "slices": {"cube": {"planes": ["axial"], "count": size, "field": field, "span": 1}},
        "backbones": {"cnn3d": {"checkpoint": "cnn3d", "image_size": size}},
        "heads": {},
        "finetunes": {"cnn3d": {"slices": "cube", "backbone": "cnn3d", "pool": "mean", **training}},
        "auto": False,
    }


def _gradients(**slices: float) -> dict[str, object]:
    """The `cbct` recipe's `paper` with and without its sampled gradient, in three short folds."""
    paper = {"slices": "axial", "backbone": "small", "lr": 5e-4, "moves": "slices", "flip": True}
    return {
        "split": {"inner_folds": 3},
        "slices": {"axial": {"planes": ["axial"], "count": 24, **slices}},
        "training": {"epochs": 8},
        "heads": {},
        "finetunes": {"exact": paper, "sampled": paper | {"gradient_slices": 6}},
        "auto": False,
    }


_AS_SHIPPED: dict[str, Mapping[str, object]] = {"cbct": {}, "images": {}, "volumes": {}}
# The paper's fine-tune is no candidate of `auto`, so leaving it out changes no score.
_AUTO_ALONE = _AS_SHIPPED | {"cbct": {"finetunes": {}}}
_IN_3D = {recipe: _AUTO_ALONE[recipe] for recipe in ("cbct", "volumes")}
_IN_2D = {"images": _AUTO_ALONE["images"]}
ARMS = {
    arm.name: arm
    for arm in (
        Arm("ours", {"auto": "ours"}, _AUTO_ALONE),
        Arm("released", {"auto": "released", "paper": "paper"}, _AS_SHIPPED, RELEASE),
        Arm("cnn3d", {"cnn3d": "cnn3d"}, {"cbct": _cnn3d(48, 0.7), "volumes": _cnn3d(32, 1)}),
        # These decide what the defaults are, so their test sets are not read.
        Arm("float32", {}, _AUTO_ALONE, changes={"backbones": {"arithmetic": "float32"}}),
        Arm("gradients", {}, {"cbct": _gradients(), "volumes": _gradients(span=0.6)}),
        Arm("168-px", {}, _IN_3D, changes={"backbones": {"image_size": 168}}),
        Arm("224-px", {}, _IN_2D, changes={"backbones": {"image_size": 224}}),
        Arm("12-slices", {}, _IN_3D, changes={"slices": {"count": 12}}),
        Arm("base", {}, _AUTO_ALONE, changes={"backbones": {"checkpoint": "facebook/dinov2-base"}}),
    )
}


def study_of(work: Path, trial: Trial, arm: Arm) -> Path:
    return work / arm.name / trial.name


def predictions_of(work: Path, trial: Trial, arm: Arm) -> Path:
    return study_of(work, trial, arm) / "data" / "predictions.csv"


def run_study(work: Path, trial: Trial, arm: Arm) -> None:
    """Run as far as the predictions. The studies of an arm share one feature store."""
    study, store = study_of(work, trial, arm), work / arm.name / "store"
    code = code_of(work, arm.revision)
    if study.exists():
        shutil.rmtree(study)
    call(
        code, "tmjoa", "init", study, "--cohort", trial.sheet, "--recipe", trial.recipe, folder=work
    )
    store.mkdir(exist_ok=True)
    (study / "features" / "store").symlink_to(store, target_is_directory=True)
    yaml = YAML()
    params = yaml.load(study / "params.yaml")
    params.update(copy.deepcopy(arm.recipes[trial.recipe]))
    for section, values in trial.settings.items():
        params[section].update(values)
    for section, values in arm.changes.items():
        for line in params[section].values():
            line.update(values)
    yaml.dump(params, study / "params.yaml")
    call(code, "dvc", "repro", "evaluate", folder=study)
