"""Checking a cohort before any training."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tmjoa.api.recipes import recipe_file
from tmjoa.cohort.rows import Problem, Row, in_sheet_order
from tmjoa.errors import UserError
from tmjoa.params import Params, load_params
from tmjoa.stages.boxes import store_boxes
from tmjoa.stages.intake import take_in
from tmjoa.stages.saved_split import split_rows
from tmjoa.stages.source import own_source
from tmjoa.stages.study import Study


@dataclass(frozen=True)
class Checked:
    modality: str
    rows: list[Row]
    problems: list[Problem]


def check(sheet: Path | str, recipe: str | None = None, scans: Path | str | None = None) -> Checked:
    """Read the sheet and every scan as `dvc repro` would, and return all that is wrong.

    The settings are the recipe's if one is named, else those of the study around the working
    directory, else `cbct`'s. For a study's own sheet the boxes are kept, so nothing is done twice.
    """
    sheet, folder = Path(sheet), Path(scans) if scans else None
    study = None if recipe else Study.find()
    params = load_params(study.params if study else recipe_file(recipe or "cbct"))
    source = study and own_source(study)
    if study and source and source[0].resolve() == sheet.resolve():
        return _check(study, params, sheet, folder or source[1], will_split=True)
    with TemporaryDirectory() as scratch:
        return _check(Study.at(Path(scratch)), params, sheet, folder, will_split=False)


def _check(
    study: Study, params: Params, sheet: Path, scans: Path | None, *, will_split: bool
) -> Checked:
    modality = params.cohort.modality
    intake = take_in(sheet, params.cohort, study.store, scans)
    _, problems = store_boxes(
        study.store, intake.contents, intake.places, modality, params.resample
    )
    if not any(problem.fatal for problem in intake.problems):
        try:
            split_rows(study, [row for row in intake.rows if row.included], params.split)
        except UserError as error:
            problems.append(Problem(None, str(error), fatal=will_split))
    return Checked(modality, intake.rows, in_sheet_order(intake.problems + problems))
