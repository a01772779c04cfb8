"""Reading params.yaml, and naming every mistake in it."""

import datetime
import difflib
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.columns import header_key
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.nets.checkpoints import UNTRAINED, VOLUMETRIC
from tmjoa.params import (
    AUTO,
    CLINICAL,
    COMBINED,
    MAX_BOX_VOXELS,
    UPTAKE_RATIO,
    CohortSettings,
    ExperimentSettings,
    Params,
    Section,
)
from tmjoa.training.head import HEADS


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
    def merge(own: ExperimentSettings) -> ExperimentSettings:
        shared = params.training.model_dump(include=set(type(own).model_fields))
        settings = shared | own.model_dump(exclude_unset=True)
        if own.finetune and _is_untrained(params, own):
            settings |= {"blocks": 1, "augmentation": "fresh"}  # no part of it is frozen or stored
        return type(own)(**settings)

    merged = {
        section: {name: merge(own) for name, own in getattr(params, section).items()}
        for section in ("heads", "finetunes")
    }
    return params.model_copy(update=merged)


def _is_untrained(params: Params, experiment: ExperimentSettings) -> bool:
    backbone = params.backbones.get(experiment.backbone)
    return backbone is not None and backbone.checkpoint in UNTRAINED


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
    elif detail["type"] == "dict_type" and detail["input"] is None:
        advice = "it is empty, so write {} after its colon"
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

    def known(where: str, name: str | None, choices: Collection[str]) -> Iterator[str]:
        if name is not None and name not in choices:
            yield f"{where}: {name!r} is not one of {', '.join(choices) or '(none)'}"

    models = [*params.heads, *params.finetunes, *params.ensembles]
    # Each name becomes a folder, and Windows and macOS ignore letter case.
    for names in (models, list(params.slices)):
        folded = [name.lower() for name in names]
        yield from (f"the name {n} is used twice" for n in set(folded) if folded.count(n) > 1)
    added = [CLINICAL, COMBINED] * bool(params.cohort.clinical)
    reserved = (AUTO, UPTAKE_RATIO, *added)
    yield from (f"the name {n} is reserved" for n in models if n.lower() in reserved)
    yield from _cohort_conflicts(params.cohort)
    if not params.experiments:
        yield "heads, finetunes: name at least one experiment"
    for section in ("heads", "finetunes"):
        for name, experiment in getattr(params, section).items():
            yield from known(f"{section}.{name}.pool", experiment.pool, HEADS)
            yield from known(f"{section}.{name}.slices", experiment.slices, params.slices)
            yield from known(f"{section}.{name}.backbone", experiment.backbone, params.backbones)
    for name in (name for name, head in params.heads.items() if _is_untrained(params, head)):
        yield f"heads.{name}: its backbone has no weights to freeze; move it to finetunes"
    for name, finetune in params.finetunes.items():
        yield from known(f"finetunes.{name}.start_from", finetune.start_from, params.heads)
        if finetune.pool in HEADS and not HEADS[finetune.pool].uses_loop:
            yield f"finetunes.{name}.pool: {finetune.pool} needs a frozen backbone; use heads"
        yield from _not_a_cube(params, name)
        if head := params.heads.get(finetune.start_from or ""):
            for key in ("slices", "backbone", "pool", "hidden"):
                if getattr(head, key) != getattr(finetune, key):
                    yield f"finetunes.{name}.{key}: must equal that of {finetune.start_from}"
    for name, backbone in params.backbones.items():
        if (backbone.mean is None) != (backbone.std is None):
            yield f"backbones.{name}: give both mean and std, or neither"
    for name, members in params.ensembles.items():
        for member in members:
            yield from known(f"ensembles.{name}", member, params.experiments)
    yield from known(
        "evaluate.primary", params.evaluate.primary, models + added + [AUTO] * bool(params.auto)
    )
    for member in params.auto_candidates:
        yield from known(AUTO, member, params.experiments)
    yield from _needs_cross_validation(params)
    yield from _needs_auto(params)
    if not 8 <= params.resample.box_mm / params.resample.spacing_mm <= MAX_BOX_VOXELS:
        yield f"resample: box_mm / spacing_mm must give 8 to {MAX_BOX_VOXELS} voxels a side"
    yield from known("cohort.modality", params.cohort.modality, MODALITIES)
    modality = MODALITIES.get(params.cohort.modality)
    if params.phantom and modality and not modality.phantom:
        yield f"phantom: there are no synthetic {params.cohort.modality}; remove this section"


def _cohort_conflicts(cohort: CohortSettings) -> Iterator[str]:
    for key, names in {"findings": cohort.targets, "clinical": cohort.clinical}.items():
        keys = list(map(header_key, names))
        for name in dict.fromkeys(n for n in names if keys.count(header_key(n)) > 1):
            yield f"cohort.{key}: {name!r} is named twice"
    if cohort.rule and (lacking := dc_tmd.lacking(cohort.findings)):
        yield f"cohort.rule: it needs {', '.join(lacking)} among cohort.findings"


def _needs_cross_validation(params: Params) -> Iterator[str]:
    """A model that is fitted once has too few validation scores to be blended or to lead."""
    uses = {f"ensembles.{name}": members for name, members in params.ensembles.items()}
    uses |= {
        AUTO: tuple(params.auto_candidates),
        "evaluate.primary": (params.evaluate.primary or "",),
    }
    once = params.fitted_once
    for name in once:
        if where := [where for where, members in uses.items() if name in members]:
            yield f"{where[0]}: to use {name} here, remove its `cross_validate: false`"
    if once and once == list(params.experiments):
        yield f"finetunes.{once[0]}.cross_validate: to fit every model once, set split.val instead"


def _needs_auto(params: Params) -> Iterator[str]:
    """One fold validates on the test cases of others, so no model may be chosen across folds."""
    models = len(params.experiments) - len(params.fitted_once)
    has_folds = params.split.protocol in ("kfold", "site", "scanner")
    if params.cohort.clinical and has_folds and models > 1 and not params.auto:
        yield (
            f"auto: with split.protocol {params.split.protocol}, each fold must choose its own "
            "image model for `combined`. Set `auto: true`, or name one as in `auto: [logistic]`"
        )


def _not_a_cube(params: Params, name: str) -> Iterator[str]:
    """A 3D network stacks its slices again, so they must be of one plane and fill a cube."""
    finetune = params.finetunes[name]
    backbone, slices = params.backbones.get(finetune.backbone), params.slices.get(finetune.slices)
    if not (backbone and slices and backbone.checkpoint in VOLUMETRIC):
        return
    modality, size = MODALITIES.get(params.cohort.modality), backbone.shape[0]
    if modality and modality.flat:
        yield f"finetunes.{name}.backbone: {backbone.checkpoint} needs 3D scans"
    elif (len(slices.planes), slices.count) != (1, size):
        yield f"finetunes.{name}.slices: {backbone.checkpoint} needs one plane, with count: {size}"
