"""An experiment with all the settings that it refers to by name."""

from dataclasses import dataclass

from tmjoa.features.views import FeatureSpec
from tmjoa.params import (
    AugmentSettings,
    ExperimentSettings,
    FinetuneSettings,
    Params,
    SliceSettings,
    part_of,
)
from tmjoa.training.head import HEADS


@dataclass(frozen=True)
class Experiment:
    name: str
    settings: ExperimentSettings | FinetuneSettings  # both, so that a plan's JSON has every key
    slices: SliceSettings
    features: FeatureSpec
    start: Experiment | None  # the frozen head that a fine-tune begins with


def experiment_of(params: Params, name: str) -> Experiment:
    settings = params.experiments[name]
    head = HEADS[settings.pool]
    views = settings.views if head.uses_loop else 1
    features = FeatureSpec(
        settings.slices,
        params.slices[settings.slices],
        (settings.backbone, params.backbones[settings.backbone]),
        views,
        part_of(settings, AugmentSettings) if views > 1 or settings.finetune else None,
        head.feature,
    )
    start_from = settings.finetune and settings.finetune.start_from
    start = experiment_of(params, start_from) if start_from else None
    return Experiment(name, settings, params.slices[settings.slices], features, start)
