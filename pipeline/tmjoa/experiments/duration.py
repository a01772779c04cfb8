"""Roughly how long a study's experiments take on this machine, before any has run."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tmjoa.cohort.rows import Row
from tmjoa.cohort.splits import make_folds
from tmjoa.errors import UserError
from tmjoa.features.backbones import backbone_in_use, stored_backbone
from tmjoa.imaging.modality import MODALITIES
from tmjoa.nets.checkpoints import UNTRAINED
from tmjoa.parallel import SCHEDULER_VARIABLE
from tmjoa.params import ExperimentSettings, Params, SplitSettings
from tmjoa.store.hashing import hash_values
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study
from tmjoa.training.head import HEADS
from tmjoa.words import counted

START_S = 8  # of an experiment's stages
# For one training image of one fit, as shares of its pass through the frozen backbone. They were
# measured with DINOv2-small on a CPU.
HEAD_SHARE, TARGET_SHARE = 0.12, 0.03
SCORING_SHARE = 1 / 3  # of a training step


@dataclass(frozen=True)
class Workload:
    """Numbers of cases. `trained` and `validated` are summed over all fits of one seed."""

    cases: int
    ever_trained: int
    trained: int
    validated: int

    @classmethod
    def of(cls, folds: Folds) -> Workload:
        numbers = range(len(folds.roles))
        fits = [folds.parts(fold, inner) for fold in numbers for inner in folds.held_out(fold)]
        trained, validated = (
            sum(len(part.cases) for part in each) for each in zip(*fits, strict=True)
        )
        return cls(len(folds.cases), len(folds.ever_training), trained, validated)


def likely_folds(rows: Sequence[Row], settings: SplitSettings) -> Folds:
    """Of the same sizes as the study's, which cannot be dealt before the scans are read."""
    split = make_folds(rows, settings, {row.patient: row.patient for row in rows}, {})
    return Folds(
        cases=[row.patient for row in rows],
        labels=[row.label for row in rows],
        patients=list(range(len(rows))),
        roles=split.roles,
        inner=split.inner,
        cross_validated=split.cross_validated,
        synthetic=False,
    )


def experiment_seconds(study: Study, params: Params, rows: Sequence[Row]) -> dict[str, float]:
    """With an empty store, and no early stop. What experiments share counts for the first."""
    folds, seconds = likely_folds(rows, params.split), {}
    stored: set[tuple[object, ...]] = set()
    targets = len(params.cohort.targets)
    for name, settings in params.experiments.items():
        slices, finetune = params.slices[settings.slices], settings.finetune
        load = Workload.of(folds.of(settings))
        flat = MODALITIES[params.cohort.modality].flat
        images = 1 if flat else len(slices.planes) * slices.count
        frozen_s, step_s = _pace(study, params, settings, images)

        fresh = finetune and finetune.augmentation == "fresh"
        views = settings.views if HEADS[settings.pool].uses_loop and not fresh else 1
        trunk = settings.slices, settings.backbone, finetune and finetune.blocks
        new = {(*trunk, view) for view in range(views)} - stored
        stored |= new
        passes = sum(load.ever_trained if view else load.cases for *_, view in new)
        if finetune:
            drawn = (finetune.gradient_slices or images) / images
            trained = load.trained * (SCORING_SHARE + drawn if drawn < 1 else 1)
            steps = settings.epochs * (trained + SCORING_SHARE * load.validated)
            fits_s = steps * step_s + (settings.epochs * load.trained * frozen_s if fresh else 0)
        else:
            fits_s = load.trained * frozen_s * (HEAD_SHARE + TARGET_SHARE * targets)
        seconds[name] = START_S + images * (passes * frozen_s + settings.seeds * fits_s)
    return seconds


def announce_duration(study: Study, params: Params, rows: Sequence[Row]) -> None:
    """Nothing is said of a cluster's workers, or of a study that a later stage will refuse."""
    if params.experiments and not os.environ.get(SCHEDULER_VARIABLE):
        with suppress(UserError):
            print(duration_words(experiment_seconds(study, params, rows)))


def duration_words(seconds: dict[str, float]) -> str:
    """The total, and the experiment to remove first if one takes most of it."""
    total, longest = sum(seconds.values()), max(seconds, key=seconds.__getitem__)
    words = f"Once the scans are read, the experiments take about {_rounded(total)} here"
    if len(seconds) > 1 and seconds[longest] > max(total / 2, 300):
        words += f", and `{longest}` alone {_rounded(seconds[longest])}"
    return f"{words}. Work that is already stored is skipped."


def _rounded(seconds: float) -> str:
    if seconds < 2 * 3600:
        return counted(max(1, round(seconds / 60)), "minute")
    return counted(round(seconds / 3600), "hour")


def _pace(
    study: Study, params: Params, settings: ExperimentSettings, images: int
) -> tuple[float, float]:
    """Timed once on each machine, so that a run with nothing to do need not load torch."""
    backbone, blocks = params.backbones[settings.backbone], 0
    if settings.finetune:
        blocks = settings.finetune.blocks
    count = images if backbone.checkpoint in UNTRAINED and images > 1 else None
    precision = settings.precision if blocks else "float32"

    def measure() -> tuple[dict[str, bytes], object]:
        from tmjoa.training.pace import image_seconds

        network = stored_backbone(study, settings.backbone, backbone).load()
        return {}, image_seconds(network, blocks, precision, count)

    machine = platform.node(), os.process_cpu_count(), os.environ.get("TMJOA_DEVICE")
    identity = backbone_in_use(study, settings.backbone).identity
    key = hash_values("pace", machine, identity, blocks, precision, count)
    return study.store.memo(key, measure).record_as(tuple[float, float])
