"""Finding a model by its folder or its name."""

from pathlib import Path

from tmjoa.cohort.rows import Problem
from tmjoa.errors import UserError
from tmjoa.inference.bundle import MANIFEST, Bundle
from tmjoa.params import CohortSettings
from tmjoa.study.freshness import current_bundle
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params
from tmjoa.study.sheet_setup import Options, settings_for


def bundle_folder(model: Path | str) -> Path:
    """`model` is a bundle's folder or, inside a study, the name of one of its models.

    A study's own bundle, however it is named, must be that of what is checked out.
    """
    if (Path(model) / MANIFEST).is_file():
        folder = Path(model).resolve()
        if (study := Study.find(folder)) and folder.parent == study.bundles.resolve():
            current_bundle(study, folder.name)
        return Path(model)
    if not (study := Study.find()):
        raise UserError(
            f"There is no model {str(model)!r}. Give a folder that holds {MANIFEST}, or run this "
            "inside a study."
        )
    return study.bundles / current_bundle(study, str(model)).name


def sheet_settings(
    bundle: Bundle, sheet: Path, options: Options
) -> tuple[CohortSettings, list[Problem]]:
    """How to read a sheet for `bundle`: inside a study of its modality, starting from its way."""
    if study := Study.find():
        settings = load_params(study.params).cohort
        if settings.modality == bundle.modality:
            return settings_for(sheet, study, settings, options)
    return settings_for(sheet, None, CohortSettings(modality=bundle.modality), options)
