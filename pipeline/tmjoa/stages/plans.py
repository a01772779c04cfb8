"""What each stage is told. A stage sees no other setting, so none can leave it stale.

`inputs` writes each plan to a file, with a fingerprint of the stage's code, and the stage depends
on that file. This covers what DVC cannot see: defaults, the shared `training` section, and code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tmjoa.params import (
    AugmentSettings,
    BackboneSettings,
    FinetuneSettings,
    HeadSettings,
    Params,
    SliceSettings,
    part_of,
)
from tmjoa.stages.study import Study


@dataclass(frozen=True)
class Features:
    """All that decides what the frozen part of a backbone gives."""

    slice_set: str
    backbone: tuple[str, BackboneSettings]  # its name in params.yaml, and its settings
    views: int
    augment: AugmentSettings | None  # None where there is no view to augment
    summary: bool  # the logistic head's description of each slice, rather than its vector


@dataclass(frozen=True)
class Experiment:
    name: str
    settings: HeadSettings | FinetuneSettings
    slices: SliceSettings
    features: Features
    start: "Experiment | None"  # the frozen head that a fine-tune begins with


def experiment_of(params: Params, name: str) -> Experiment:
    settings = params.experiments[name]
    logistic = settings.pool == "logistic"
    views = 1 if logistic else settings.views
    features = Features(
        settings.slices,
        (settings.backbone, params.backbones[settings.backbone]),
        views,
        part_of(settings, AugmentSettings) if views > 1 else None,
        logistic,
    )
    start = settings.start_from if isinstance(settings, FinetuneSettings) else None
    slices = params.slices[settings.slices]
    return Experiment(
        name, settings, slices, features, experiment_of(params, start) if start else None
    )


def all_plans(params: Params) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each stage's name in dvc.yaml, and the arguments of its `run`."""
    yield "split", {"settings": params.split}
    yield "resample", {"modality": params.cohort.modality, "settings": params.resample}
    yield "contact", {}
    for name, slices in params.slices.items():
        yield f"slice@{name}", {"name": name, "settings": slices}
    for name in params.heads:
        experiment = experiment_of(params, name)
        yield f"embed@{name}", {"name": name, "features": experiment.features}
        yield f"train@{name}", {"experiment": experiment}
    for name in params.finetunes:
        yield f"finetune@{name}", {"experiment": experiment_of(params, name)}
    yield "evaluate", {"params": params}
    yield "report", {"params": params}


def module_of(stage: str) -> str:
    return f"tmjoa.stages.{stage.partition('@')[0]}"


def plan_file(study: Study, stage: str) -> Path:
    return study.inputs / "plans" / f"{stage.replace('@', '-')}.json"


def plan_record(code: str, arguments: dict[str, Any] | None) -> dict[str, Any]:
    return {"code": code, "settings": to_jsonable_python(arguments)}
