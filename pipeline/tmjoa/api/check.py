"""Checking a cohort before any training."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tmjoa.cohort.named import Use
from tmjoa.cohort.rows import Problem, Row, in_sheet_order
from tmjoa.errors import UserError
from tmjoa.features.boxes import store_boxes
from tmjoa.imaging.prepared import Origin
from tmjoa.params import Params
from tmjoa.study.cohort import check_sheet
from tmjoa.study.layout import Study
from tmjoa.study.recipes import recipe_file
from tmjoa.study.saved_split import split_rows
from tmjoa.study.settings import load_params
from tmjoa.study.sheet_setup import settings_for
from tmjoa.study.source import own_source


@dataclass(frozen=True)
class Checked:
    modality: str
    rows: list[Row]
    problems: list[Problem]


def check(
    sheet: Path | str,
    recipe: str | None = None,
    scans: Path | str | None = None,
    **settings: object,
) -> Checked:
    """Read the sheet and every scan as `dvc repro` would, and return all that is wrong.

    For a study's own sheet the boxes are kept, so nothing is done twice.

    Args:
        sheet: The label sheet.
        recipe: Whose settings to use; by default the surrounding study's, or else those of `cbct`.
        scans: The folder to search for scans, if the sheet has no paths.
        **settings: How to read the sheet, by the keys of `cohort` in params.yaml.

    Example:
        >>> [str(problem) for problem in tmjoa.check("labels.csv").problems if problem.fatal]
    """
    sheet, folder = Path(sheet), Path(scans) if scans else None
    study = None if recipe else Study.find()
    params = load_params(study.params if study else recipe_file(recipe or "cbct"))
    cohort, notes = settings_for(sheet, study, params.cohort, settings)
    params = params.model_copy(update={"cohort": cohort})
    source = study and own_source(study)
    if study and source and source.sheet.resolve() == sheet.resolve():
        return _check(study, params, sheet, folder or source.scans, notes, will_split=True)
    with TemporaryDirectory() as scratch:
        return _check(Study.at(Path(scratch)), params, sheet, folder, notes, will_split=False)


def _check(
    study: Study,
    params: Params,
    sheet: Path,
    scans: Path | None,
    notes: list[Problem],
    *,
    will_split: bool,
) -> Checked:
    modality = params.cohort.modality
    checked = check_sheet(
        sheet, params.cohort, study.store, scans, Use.of_study(params, own=will_split)
    )
    boxes, problems = store_boxes(study.store, checked.cohort.scored, modality, params.resample)
    if not any(problem.fatal for problem in checked.problems):
        try:
            identities = [
                boxes[case.key].record_as(Origin).scan_identity if case.key in boxes else case.key
                for case in checked.cohort.cases
            ]
            split_rows(study, checked.cohort.included, identities, params.split)
        except UserError as error:
            problems.append(Problem(None, str(error), fatal=will_split))
    return Checked(modality, checked.rows, in_sheet_order(notes + checked.problems + problems))
