"""Making a study."""

import re
import subprocess
from pathlib import Path

from tmjoa.api.recipes import TEMPLATE, recipe_file
from tmjoa.errors import UserError
from tmjoa.stages.site_cache import keep_site_cache_inside
from tmjoa.stages.source import point_to
from tmjoa.stages.study import Study
from tmjoa.store.files import write_whole

# Stored under other names, so that git and DVC do not act on them inside the package.
FILES = {
    "stages.yaml": "dvc.yaml",
    "gitignore": ".gitignore",
    "dvcignore": ".dvcignore",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "lines.json": ".dvc/plots/lines.json",
    "data.md": "data/README.md",
    "features.md": "features/README.md",
    "models.md": "models/README.md",
}
_PHANTOM_SECTION = re.compile(r"^phantom:.*\n(?: +.*\n)*\n?", re.MULTILINE)


def init(
    folder: Path | str,
    recipe: str | None = None,
    cohort: Path | str | None = None,
    scans: Path | str | None = None,
) -> Path:
    """Make a study that `dvc repro` runs, or settle one that was cloned or moved.

    The recipe defaults to `cbct` with a sheet and to `demo` without. `scans` is the folder to
    search when the sheet has no paths. An existing study keeps its settings, and only takes
    the new sheet.
    """
    study = Study.at(Path(folder).resolve())
    if cohort and not Path(cohort).is_file():
        raise UserError(f"There is no sheet at {cohort}.")
    if scans and not (cohort and Path(scans).is_dir()):
        raise UserError(f"--scans needs --cohort and an existing folder, not {scans}.")
    if recipe or not (study.params.exists() and (study.root / ".dvc").is_dir()):
        _create(study, recipe or ("cbct" if cohort else "demo"), synthetic=not cohort)
    keep_site_cache_inside(study)
    if cohort:
        point_to(study, Path(cohort), Path(scans) if scans else None)
    return study.root


def _create(study: Study, recipe: str, *, synthetic: bool) -> None:
    params = recipe_file(recipe).read_text(encoding="utf-8")
    if not synthetic:
        params = _PHANTOM_SECTION.sub("", params)
    elif not _PHANTOM_SECTION.search(params):
        raise UserError(f"The recipe {recipe} runs on your scans: add --cohort SHEET.")
    files = {study.root / name: (TEMPLATE / source).read_bytes() for source, name in FILES.items()}
    files[study.params] = params.encode()
    if taken := [path for path in files if path.exists()]:
        raise UserError(
            f"{taken[0]} exists already. Choose another folder, or give --cohort alone to point "
            "an existing study at a sheet."
        )
    study.root.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["git", "init", "--quiet"], cwd=study.root, check=False).returncode:
        raise UserError(f"`git init` failed in {study.root}.")
    for path, content in files.items():
        write_whole(path, content)
