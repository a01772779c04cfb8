"""Making a study."""

import re
import subprocess
import sys
from pathlib import Path

from tmjoa.cohort.new_sheet import sheet_for
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.store.files import write_whole
from tmjoa.study.generated import FILES, write_generated_files
from tmjoa.study.layout import Study
from tmjoa.study.recipes import recipe_file
from tmjoa.study.settings import load_params
from tmjoa.study.sheet_setup import record_sheet_settings
from tmjoa.study.site_cache import keep_site_cache_inside
from tmjoa.study.source import SheetSource, own_source, point_to, settle_source

_PHANTOM_SECTION = re.compile(r"^phantom:.*\n(?: +.*\n)*\n?", re.MULTILINE)


def init(
    folder: Path | str,
    recipe: str | None = None,
    cohort: Path | str | None = None,
    scans: Path | str | None = None,
    **settings: object,
) -> Path:
    """Make a study that `dvc repro` runs, or bring an existing one up to date. Returns its folder.

    params.yaml gets `settings`, and our best mapping of the sheet's headers; a setting that it has
    is never overwritten. Each other file that changes is named on standard error.

    Args:
        folder: Where the study is, or is to be.
        recipe: The settings to start from; `cbct` with a sheet, and `demo` without.
        cohort: The label sheet, which stays where it is; or a folder of scans, to make one in.
        scans: The folder to search for scans, if the sheet has no paths.
        **settings: How to read the sheet, by the keys of `cohort` in params.yaml.

    Example:
        >>> study = tmjoa.init("study", cohort="grades.xlsx", positive=[2, 3])
    """
    study = Study.at(Path(folder).resolve())
    if scans and not cohort:
        cohort, scans = scans, None
    if cohort and Path(cohort).is_dir() and not scans:
        params = (
            study.params if study.params.exists() and not recipe else recipe_file(recipe or "cbct")
        )
        cohort = sheet_for(Path(cohort), MODALITIES[load_params(params).cohort.modality])
        print(f"The sheet is {cohort}. Check that it gives each person one id.", file=sys.stderr)
    if cohort and not Path(cohort).is_file():
        raise UserError(f"There is no sheet or folder at {cohort}.")
    if scans and not (cohort and Path(scans).is_dir()):
        raise UserError(f"--scans needs --cohort and an existing folder, not {scans}.")
    source = SheetSource(Path(cohort)) if cohort else own_source(study)
    if settings and not source:
        raise UserError("Settings for a sheet need one: add --cohort SHEET.")
    if recipe or not (study.params.exists() and (study.root / ".dvc").is_dir()):
        _create(study, recipe or ("cbct" if cohort else "demo"), synthetic=not cohort)
    else:
        for change in write_generated_files(study):
            print(change, file=sys.stderr)
    if cohort:
        point_to(study, Path(cohort), Path(scans) if scans else None)
    settle_source(study)
    keep_site_cache_inside(study)
    if source and (cohort or settings):
        record_sheet_settings(study, source.sheet, settings)
    return study.root


def _create(study: Study, recipe: str, *, synthetic: bool) -> None:
    params = recipe_file(recipe).read_text(encoding="utf-8")
    if not synthetic:
        params = _PHANTOM_SECTION.sub("", params)
    elif not _PHANTOM_SECTION.search(params):
        raise UserError(f"The recipe {recipe} runs on your scans: add --cohort SHEET.")
    files = [*(study.root / name for name in FILES), study.params]
    if taken := [path for path in files if path.exists()]:
        raise UserError(
            f"{taken[0]} exists already. Choose another folder, or give --cohort alone to point "
            "an existing study at a sheet."
        )
    study.root.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["git", "init", "--quiet"], cwd=study.root, check=False).returncode:
        raise UserError(f"`git init` failed in {study.root}.")
    write_generated_files(study)
    write_whole(study.params, params.encode())
