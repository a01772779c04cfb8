"""params.yaml, validated."""

import datetime
import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tmjoa.errors import UserError

Modality = Literal["cbct", "volumes", "images", "bone-scan-head", "bone-scan-body"]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Plane = Literal["axial", "sagittal", "coronal"]
# DVC fails on "." and "@" in a stage's name, and gives a name that is a number no stage at all.
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60)]

AUTO = "auto"
UPTAKE_RATIO = "uptake-ratio"
LITE = "vgg16-lite"  # the one checkpoint that is trained from random weights
JAW_MODALITIES = ("cbct", "bone-scan-head")
VOLUME_MODALITIES = ("cbct", "volumes")
MAX_BOX_VOXELS = 512


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        takes_truth = cls.model_fields[info.field_name or ""].annotation is bool
        return str(value) if isinstance(value, bool) and not takes_truth else value


class CohortSettings(Section):
    """How to read the label sheet."""

    modality: Modality = "cbct"
    columns: dict[str, str] = {}  # our column name -> the sheet's header
    positive: tuple[str | int, ...] | None = None  # label values that count as osteoarthritis
    negative: tuple[str | int, ...] | None = None  # the values that do not
    date_order: Literal["day-first", "month-first"] | None = None


class SplitSettings(Section):
    """Which patients train, validate and test."""

    protocol: Literal["holdout", "kfold", "site", "scanner", "date"] = "holdout"
    val: Fraction = 0.2  # share of the patients outside the test part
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
    seed: Annotated[int, Field(ge=0)] = 0


class PhantomSettings(Section):
    """A synthetic cohort, in place of a label sheet."""

    patients: Annotated[int, Field(ge=4, le=10_000)] = 100
    seed: Annotated[int, Field(ge=0)] = 0
    grades: tuple[Literal["mild", "moderate", "severe"], ...] = Field(
        ("mild", "moderate", "severe"), min_length=1
    )
    heads: Annotated[int, Field(ge=0)] = 0


class ResampleSettings(Section):
    """What is cut from each scan."""

    box_mm: Annotated[float, Field(ge=10, le=100)] = 40
    spacing_mm: PositiveFloat = 0.25
    single_joint: Literal["locate", "middle"] = "locate"
    size: Annotated[int, Field(ge=8, le=MAX_BOX_VOXELS)] = 224  # `volumes` and `images` only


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

    @property
    def shape(self) -> tuple[int, int]:
        size = self.image_size
        return (size, size) if isinstance(size, int) else size


class AugmentSettings(Section):
    flip: bool = True
    rotation_deg: Annotated[float, Field(ge=0, le=180)] = 10
    shift: Share = 0
    zoom: Share = 0
    shear_deg: Annotated[float, Field(ge=0, le=45)] = 0
    brightness: Share = 0


class TrainingSettings(AugmentSettings):
    """What every experiment may set. The defaults follow the CBCT paper."""

    pool: Literal["attention", "mean", "logistic"] = "attention"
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


class HeadSettings(TrainingSettings):
    """An experiment on a frozen backbone."""

    slices: str
    backbone: str


class TailSettings(Section):
    """How the backbone's last blocks are trained."""

    blocks: PositiveInt = 2
    backbone_lr: PositiveFloat = 5e-5
    augmentation: Literal["stored", "fresh"] = "stored"
    token_share: Annotated[float, Field(ge=0.1, le=1)] = 1


class SharedSettings(TailSettings, TrainingSettings):
    """The section `training`: each experiment takes the keys that apply to it."""


class FinetuneSettings(TailSettings, HeadSettings):
    """An experiment that also trains the backbone's last blocks."""

    start_from: str | None = None


class Params(Section):
    cohort: CohortSettings = CohortSettings()
    phantom: PhantomSettings | None = None
    split: SplitSettings = SplitSettings()
    resample: ResampleSettings = ResampleSettings()
    slices: dict[Name, SliceSettings]
    backbones: dict[Name, BackboneSettings]
    training: SharedSettings = SharedSettings()
    heads: dict[Name, HeadSettings]
    finetunes: dict[Name, FinetuneSettings]
    ensembles: dict[Name, Annotated[tuple[str, ...], Field(min_length=2)]] = {}
    auto: bool = False
    evaluate: EvaluateSettings = EvaluateSettings()

    @property
    def experiments(self) -> dict[str, HeadSettings]:
        return {**self.heads, **self.finetunes}


S = TypeVar("S", bound=Section)


def part_of(settings: Section, kind: type[S]) -> S:
    """The fields of `settings` that its base class `kind` has."""
    return kind(**settings.model_dump(include=set(kind.model_fields)))


def load_params(path: Path) -> Params:
    """Read and check params.yaml, naming every mistake at once."""
    try:
        # ruamel.yaml is what DVC reads the file with; PyYAML would take 1e-3 for text.
        text = path.read_text(encoding="utf-8")
        raw = YAML(typ="safe", pure=True).load(text)
    except (OSError, ValueError, YAMLError) as error:
        raise UserError(f"Cannot read {path.name}: {error}") from None
    try:
        params = Params.model_validate(raw)
    except ValidationError as error:
        mistakes = [_explain(detail) for detail in error.errors()]
    else:
        params = _with_shared_training(params)
        mistakes = list(_conflicts(params))
        if isinstance(raw.get("split", {}).get("test_from"), datetime.date):
            mistakes.append("split.test_from: put the date in quotes, since DVC cannot store dates")
        if re.search(r"^[^#\n]*<<\s*:", text, re.MULTILINE):
            mistakes.append(
                "a merge key (<<) makes `dvc exp run -S` keep old values; put shared settings "
                "under `training`"
            )
    if mistakes:
        raise UserError("\n  ".join([f"{path.name} needs correcting:", *mistakes]))
    return params


def _with_shared_training(params: Params) -> Params:
    def merge(own: HeadSettings) -> HeadSettings:
        shared = params.training.model_dump(include=set(type(own).model_fields))
        settings = shared | own.model_dump(exclude_unset=True)
        if isinstance(own, FinetuneSettings) and _is_lite(params, own):
            settings |= {"blocks": 1, "augmentation": "fresh"}  # no part of it is frozen or stored
        return type(own)(**settings)

    merged = {
        section: {name: merge(own) for name, own in getattr(params, section).items()}
        for section in ("heads", "finetunes")
    }
    return params.model_copy(update=merged)


def _is_lite(params: Params, experiment: HeadSettings) -> bool:
    backbone = params.backbones.get(experiment.backbone)
    return backbone is not None and backbone.checkpoint == LITE


def _explain(detail: Any) -> str:
    where = [str(step) for step in detail["loc"] if step != "[key]"]
    if "[key]" in detail["loc"]:
        advice = "a name starts with a letter and holds only letters, digits, - and _"
    elif detail["type"] == "extra_forbidden":
        keys = list(_section_at(where[:-1]).model_fields)
        close = difflib.get_close_matches(where[-1], keys, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use {', '.join(keys)}"
        advice = f"unknown key; {hint}"
    elif detail["type"] == "missing":
        advice = "missing"
    else:
        advice = f"{detail['msg']}, not {detail['input']!r}"
    return f"{'.'.join(where) or 'the file'}: {advice}"


def _section_at(where: list[str]) -> type[Section]:
    if not where:
        return Params
    annotation = Params.model_fields[where[0]].annotation  # a section, maybe optional or by name
    kinds = (annotation, *get_args(annotation))
    return next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section))


def _conflicts(params: Params) -> Iterator[str]:
    """Mistakes that no single value shows."""

    def known(where: str, name: str | None, choices: Any) -> Iterator[str]:
        if name is not None and name not in choices:
            yield f"{where}: {name!r} is not one of {', '.join(choices) or '(none)'}"

    models = [*params.heads, *params.finetunes, *params.ensembles]
    # Each name becomes a folder, and Windows and macOS ignore letter case.
    for names in (models, list(params.slices)):
        folded = [name.lower() for name in names]
        yield from (f"the name {n} is used twice" for n in set(folded) if folded.count(n) > 1)
    yield from (f"the name {n} is reserved" for n in models if n.lower() in (AUTO, UPTAKE_RATIO))
    if not params.experiments:
        yield "heads, finetunes: name at least one experiment"
    for section in ("heads", "finetunes"):
        for name, experiment in getattr(params, section).items():
            yield from known(f"{section}.{name}.slices", experiment.slices, params.slices)
            yield from known(f"{section}.{name}.backbone", experiment.backbone, params.backbones)
    for name in (name for name, head in params.heads.items() if _is_lite(params, head)):
        yield f"heads.{name}: {LITE} has no pretrained weights to freeze; move it to finetunes"
    for name, finetune in params.finetunes.items():
        yield from known(f"finetunes.{name}.start_from", finetune.start_from, params.heads)
        if finetune.pool == "logistic":
            yield f"finetunes.{name}.pool: logistic needs a frozen backbone; move it to heads"
        if head := params.heads.get(finetune.start_from or ""):
            for key in ("slices", "backbone", "pool", "hidden"):
                if getattr(head, key) != getattr(finetune, key):
                    yield f"finetunes.{name}.{key}: must equal that of {finetune.start_from}"
    for name, members in params.ensembles.items():
        for member in members:
            yield from known(f"ensembles.{name}", member, params.experiments)
    yield from known("evaluate.primary", params.evaluate.primary, models + [AUTO] * params.auto)
    if not 8 <= params.resample.box_mm / params.resample.spacing_mm <= MAX_BOX_VOXELS:
        yield f"resample: box_mm / spacing_mm must give 8 to {MAX_BOX_VOXELS} voxels a side"
    if params.phantom and params.cohort.modality in ("volumes", "images"):
        yield f"phantom: there are no synthetic {params.cohort.modality}; remove this section"
