"""Finding a model by its folder or its name."""

from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.grades import strays
from tmjoa.cohort.rows import Problem, Row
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
    settings = CohortSettings(modality=bundle.modality)
    if (study := Study.find()) and (
        own := load_params(study.params).cohort
    ).modality == bundle.modality:
        settings = own
    else:
        study = None
    named: dict[str, object] = {
        "clinical": tuple(dict.fromkeys((*bundle.clinical_columns, *settings.clinical))),
        "findings": tuple(dict.fromkeys((*bundle.findings, *settings.findings))),
    }
    if grade := bundle.grade:
        named |= {"grade": grade.column, "grades": settings.grades or _unusual_scale(grade.scale)}
    return settings_for(sheet, study, settings.model_copy(update=named), options)


def _unusual_scale(scale: list[str]) -> tuple[str, ...]:
    """A usual one is left unsaid, since another cohort may well have further grades on it."""
    return tuple(scale) if strays(scale, ()) else ()


def require_clinical(bundle: Bundle, rows: Sequence[Row], sheet: Path) -> None:
    """A column that nobody has filled in is as good as absent."""
    for name in bundle.clinical_columns if len({row.patient for row in rows}) > 2 else ():
        if all(row.further[name] is None for row in rows):
            raise UserError(
                f"The model {bundle.name} takes the column {name!r}, which is empty throughout "
                f"{sheet.name}. Fill it in, or use a model of the images alone."
            )
