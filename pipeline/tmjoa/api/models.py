"""Finding a model by its folder or its name."""

from pathlib import Path

from tmjoa.cohort.rows import Problem
from tmjoa.errors import UserError
from tmjoa.inference.bundle import MANIFEST, Bundle
from tmjoa.params import CohortSettings
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params
from tmjoa.study.sheet_setup import Options, settings_for


def bundle_folder(model: Path | str) -> Path:
    """`model` is a bundle's folder or, inside a study, the name of one of its models."""
    study = Study.find()
    named = {p.parent.name: p.parent for p in study.bundles.glob(f"*/{MANIFEST}")} if study else {}
    if (Path(model) / MANIFEST).is_file():
        return Path(model)
    if str(model) in named:
        return named[str(model)]
    if named:
        advice = f"This study has: {', '.join(sorted(named))}."
    elif study:
        advice = "This study has no models yet: run `dvc repro` or `dvc pull`."
    else:
        advice = f"Give a folder that holds {MANIFEST}, or run this inside a study."
    raise UserError(f"There is no model {str(model)!r}. {advice}")


def sheet_settings(
    bundle: Bundle, sheet: Path, options: Options
) -> tuple[CohortSettings, list[Problem]]:
    """How to read a sheet for `bundle`: inside a study of its modality, starting from its way."""
    if study := Study.find():
        settings = load_params(study.params).cohort
        if settings.modality == bundle.modality:
            return settings_for(sheet, study, settings, options)
    return settings_for(sheet, None, CohortSettings(modality=bundle.modality), options)
