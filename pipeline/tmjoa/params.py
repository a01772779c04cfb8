"""Every setting of params.yaml, with its default and its range."""

import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

Fraction = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Plane = Literal["axial", "sagittal", "coronal"]
# DVC fails on "." and "@" in a stage's name, and gives a name that is a number no stage at all.
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60)]
DisplayName = Annotated[str, Field(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]+$")]

Header = Annotated[str, Field(min_length=1, max_length=200)]  # of a column of the user's

AUTO = "auto"
CLINICAL, COMBINED = "clinical", "combined"
UPTAKE_RATIO = "uptake-ratio"
MAX_BOX_VOXELS = 512


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        takes_truth = bool in (kind, *get_args(kind))
        return str(value) if isinstance(value, bool) and not takes_truth else value


class CohortSettings(Section):
    """How to read the label sheet."""

    modality: str = "cbct"  # a module in imaging/modalities/
    columns: dict[str, str] = {}  # our column name -> the sheet's header
    positive: tuple[str | int, ...] | None = None  # label values that count as osteoarthritis
    negative: tuple[str | int, ...] | None = None  # the values that do not
    leave_out: tuple[str | int, ...] = ()  # values that are scored, but neither train nor test
    rule: Literal["dc-tmd"] | None = None  # derives the label from the findings
    labels_from: DisplayName | None = None  # a reader in `tmjoa review`, or consensus
    condition: DisplayName | None = None  # what pages call a positive label
    grade: Header | None = None  # a column of ordered severities
    grades: tuple[str | int, ...] = ()  # its values from the lowest up, where that is not plain
    findings: Annotated[tuple[Header, ...], Field(max_length=20)] = ()
    clinical: Annotated[tuple[Header, ...], Field(max_length=1000)] = ()
    date_order: Literal["day-first", "month-first"] | None = None
    ignore: tuple[str, ...] = ()  # the headers of columns that are not to be read
    compare_ids: bool = True  # false where the scans were numbered apart from the sheet

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of those beside the label."""
        return (*filter(None, [self.grade]), *self.findings)


class SplitSettings(Section):
    """Which patients train, validate and test."""

    protocol: Literal["holdout", "kfold", "site", "scanner", "date"] = "holdout"
    val: Fraction | None = None  # share of the development patients; None cross-validates them
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 5
    test: Fraction = 0.2  # share of all patients (holdout), or of all cases (date)
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    test_from: datetime.date | None = None  # date protocol: a fixed cut instead of `test`
    seed: Annotated[int, Field(ge=0)] = 0


class EvaluateSettings(Section):
    """Thresholds, intervals and comparisons."""

    threshold: Literal["youden", "f1", "sensitivity"] = "youden"
    sensitivity: Annotated[float, Field(gt=0, le=1)] = 0.9  # used by `threshold: sensitivity`
    primary: str | None = None
    sealed: bool = False
    bootstrap: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    permutations: Annotated[int, Field(ge=100, le=1_000_000)] = 2_000
    age_bands: tuple[PositiveInt, ...] = (20, 40, 60)
    subgroups: Annotated[tuple[Header, ...], Field(max_length=50)] = ()  # columns of the sheet
    names: dict[str, DisplayName] = {}  # a model or a reader's column -> what the report calls it
    interval_width: Annotated[float, Field(ge=0.01, le=0.5)] = 0.1  # to plan a test set for
    show_pictures: bool = False  # in the report, even where they may hold printed text
    seed: Annotated[int, Field(ge=0)] = 0


class PhantomSettings(Section):
    """A synthetic cohort, in place of a label sheet."""

    patients: Annotated[int, Field(ge=4, le=10_000)] = 100
    seed: Annotated[int, Field(ge=0)] = 0
    grades: tuple[Literal["mild", "moderate", "severe"], ...] = Field(
        ("mild", "moderate", "severe"), min_length=1
    )
    heads: Annotated[int, Field(ge=0)] = 0
    hard: bool = False  # smaller lesions, harmless findings that mimic them, streaks and motion


class ResampleSettings(Section):
    """What is cut from each scan."""

    box_mm: Annotated[float, Field(ge=10, le=100)] = 40
    spacing_mm: PositiveFloat = 0.25
    single_joint: Literal["locate", "middle"] = "locate"
    size: Annotated[int, Field(ge=8, le=MAX_BOX_VOXELS)] = 224  # `volumes` and `images` only
    mirror_left: bool = False  # `images` only: left ones are turned to look like right ones


class SliceSettings(Section):
    """How a box becomes a bag of images."""

    planes: tuple[Plane, ...] = Field(("axial",), min_length=1, max_length=3)
    count: Annotated[int, Field(ge=1, le=128)] = 24
    field: Annotated[float, Field(ge=0.25, le=1)] = 1  # the middle share of the box that is shown
    span: Annotated[float, Field(gt=0, le=1)] = 0.6  # the middle share of that which is sliced


Pixels = Annotated[int, Field(ge=14, le=2048)]


class BackboneSettings(Section):
    """A pretrained network and the size of its input."""

    checkpoint: Annotated[str, Field(min_length=1)]
    image_size: Pixels | tuple[Pixels, Pixels] = 224
    mean: tuple[float, float, float] | None = None  # per channel; by default the checkpoint's own
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    arithmetic: Literal["float32", "int8"] = "float32"  # of the linear layers in frozen blocks

    @property
    def grey_scale(self) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
        return (self.mean, self.std) if self.mean and self.std else None

    @property
    def shape(self) -> tuple[int, int]:
        size = self.image_size
        return (size, size) if isinstance(size, int) else size


class AugmentSettings(Section):
    """Each number is the largest change either way; shares are of the image or the value."""

    # `box` moves a 3D box as one, and then slices it. `slices`, as in the CBCT paper, changes each
    # slice in its own way, so that its flips also swap front and back.
    moves: Literal["box", "slices"] = "box"
    flip: bool = False
    rotation_deg: Annotated[float, Field(ge=0, le=180)] = 10
    shift: Share = 0
    zoom: Share = 0
    shear_deg: Annotated[float, Field(ge=0, le=45)] = 0
    brightness: Share = 0


class TrainingSettings(AugmentSettings):
    """What every experiment may set. The defaults follow the CBCT paper."""

    pool: str = "attention"  # a module in heads/
    hidden: Annotated[int, Field(ge=0, le=4096)] = 0
    dropout: Share = 0.3
    lr: PositiveFloat = 5e-4
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 8
    patience: PositiveInt = 10
    plateau_patience: PositiveInt = 5
    plateau_factor: Annotated[float, Field(gt=0, le=1)] = 0.5
    label_smoothing: Share = 0.05
    focal_gamma: Annotated[float, Field(ge=0, le=5)] = 0
    precision: Literal["auto", "float32"] = "auto"
    views: Annotated[int, Field(ge=1, le=32)] = 4
    seed: Annotated[int, Field(ge=0)] = 0
    seeds: Annotated[int, Field(ge=1, le=20)] = 1


class ExperimentSettings(TrainingSettings):
    """An experiment. Its backbone stays frozen, unless it is a fine-tune."""

    slices: str
    backbone: str

    @property
    def finetune(self) -> "FinetuneSettings | None":
        return self if isinstance(self, FinetuneSettings) else None

    @property
    def fitted_once(self) -> bool:
        return bool(self.finetune and not self.finetune.cross_validate)


class TailSettings(Section):
    """How the backbone's last blocks are trained."""

    blocks: PositiveInt = 2
    backbone_lr: PositiveFloat = 5e-5
    augmentation: Literal["stored", "fresh"] = "stored"
    norm_batch: Annotated[int, Field(ge=2)] = 16  # images that a trained batch norm sees at once
    token_share: Annotated[float, Field(ge=0.1, le=1)] = 1
    gradient_slices: PositiveInt | None = None  # of each bag, in a step; None is all of them


class SharedSettings(TailSettings, TrainingSettings):
    """The section `training`: each experiment takes the keys that apply to it."""


class FinetuneSettings(TailSettings, ExperimentSettings):
    """An experiment that also trains the backbone's last blocks."""

    start_from: str | None = None
    cross_validate: bool = True  # false fits it once, which no blend can use


class Params(Section):
    cohort: CohortSettings = CohortSettings()
    phantom: PhantomSettings | None = None
    split: SplitSettings = SplitSettings()
    resample: ResampleSettings = ResampleSettings()
    slices: dict[Name, SliceSettings]
    backbones: dict[Name, BackboneSettings]
    training: SharedSettings = SharedSettings()
    heads: dict[Name, ExperimentSettings]
    finetunes: dict[Name, FinetuneSettings]
    ensembles: dict[Name, Annotated[tuple[str, ...], Field(min_length=2)]] = {}
    auto: bool | Annotated[tuple[str, ...], Field(min_length=1)] = False  # or its candidates
    evaluate: EvaluateSettings = EvaluateSettings()

    @property
    def experiments(self) -> dict[str, ExperimentSettings]:
        return {**self.heads, **self.finetunes}

    @property
    def fitted_once(self) -> list[str]:
        """The experiments that sit out the cross-validation. With `split.val` there is none."""
        once = [name for name, each in self.experiments.items() if each.fitted_once]
        return [] if self.split.val else once

    @property
    def auto_candidates(self) -> list[str]:
        if self.auto is True:
            return [name for name in self.experiments if name not in self.fitted_once]
        return list(dict.fromkeys(self.auto or ()))


def part_of[S: Section](settings: Section, kind: type[S]) -> S:
    """The fields of `settings` that its base class `kind` has."""
    return kind(**settings.model_dump(include=set(kind.model_fields)))
