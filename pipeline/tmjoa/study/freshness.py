"""Whether a study's outputs belong to what is checked out.

`git switch`, `git stash` and an edit each change some of the settings, the metrics and the models,
and leave the rest. Every command that reads a study's outputs asks here first.
"""

import sys

from tmjoa.cohort.named import Use
from tmjoa.errors import UserError
from tmjoa.inference.bundle import MANIFEST, Bundle, read_manifest
from tmjoa.params import Params
from tmjoa.store.files import read_json
from tmjoa.study.cohort import check_sheet
from tmjoa.study.layout import Study
from tmjoa.study.run_identity import (
    RunIdentity,
    checkpoint_hashes,
    cohort_hash,
    figures_hash,
    settings_hash,
    split_hash,
)
from tmjoa.study.settings import load_params
from tmjoa.study.source import present_source

RESTORE = "Run `dvc repro`, which reuses all stored work."
FIRST_RELEASE_NOTE = (
    "Note: tmjoa 0.1 made these results, so they could not be checked against the settings and the "
    "sheet. `tmjoa init .` and then `dvc repro` bring the study up to date."
)


class OutOfDate(UserError):
    """The outputs on disk are not those that `dvc repro` would give."""


def current_run(study: Study) -> RunIdentity | None:
    """The last run, if nothing that it was made from has changed. None for one of release 0.1.0."""
    if _ran_under_first_release(study):
        print(FIRST_RELEASE_NOTE, file=sys.stderr)
        return None
    try:
        run = RunIdentity.read(study)
    except OSError, ValueError:
        raise OutOfDate(f"This study has no results of a finished run. {RESTORE}") from None
    params = load_params(study.params)
    if changed := _changed(study, params, run):
        raise OutOfDate(f"The results are out of date: {changed} since they were made. {RESTORE}")
    return run


def current_bundle(study: Study, name: str) -> Bundle:
    """The manifest of the study's model of that name, if it is the one of the current run."""
    try:
        run = current_run(study)
    except OutOfDate as error:
        way_out = "To use a model as it is, copy its folder out of the study."
        raise OutOfDate(f"{error} {way_out}") from None
    figures = study.metrics / "experiments"
    names = list(run.models) if run else sorted(path.stem for path in figures.glob("*.json"))
    if name not in names:
        raise UserError(f"There is no model {name!r}. This study has: {', '.join(names)}.")
    if (study.bundles / name / MANIFEST).is_file():
        bundle = read_manifest(study.bundles / name)
        if run and bundle.identity == run.models[name]:
            return bundle
        # Release 0.1.0 tracked nothing else that tells two models apart.
        tracked = None if run else read_json(figures / f"{name}.json").get("threshold")
        if tracked is not None and bundle.format == 1 and abs(bundle.threshold - tracked) < 1e-4:
            return bundle
    raise OutOfDate(
        f"models/bundles/{name} is missing, or is the model of another branch or run. {RESTORE} "
        "`dvc checkout`, or in a clone `dvc pull`, restores the models but not the report."
    )


def report_is_current(study: Study) -> bool:
    page = study.reports / "index.html"
    if not (page.is_file() and study.run_identity.is_file()):
        return False
    return RunIdentity.read(study).line.encode() in page.read_bytes()


def _ran_under_first_release(study: Study) -> bool:
    lock = study.root / "dvc.lock"
    recorded = lock.read_bytes() if lock.is_file() else b""
    return b"metrics/experiments" in recorded and study.run_identity.name.encode() not in recorded


def _changed(study: Study, params: Params, run: RunIdentity) -> str | None:
    if settings_hash(study.params.read_bytes()) != run.inputs.settings:
        return "params.yaml has changed"
    if figures_hash(study) != run.figures:
        return "files under metrics/ have changed"
    if split_hash(study) != run.split:
        return f"{study.split.name} has changed"
    for name, present in checkpoint_hashes(study, params).items():
        if present != run.inputs.checkpoints.get(name):
            return f"the files of the backbone {name} have changed"
    if source := present_source(study, params):
        checked = source.sheet.is_file() and check_sheet(
            source.sheet,
            params.cohort,
            study.store,
            source.scans,
            Use.of_study(params),
        )
        # An archived study, or one whose drive is not connected, has nothing to be compared with.
        if not (checked and any(row.path.exists() for row in checked.rows)):
            print(f"Note: {source.sheet} or its scans are out of reach.", file=sys.stderr)
        elif cohort_hash(checked.cohort) != run.inputs.cohort:
            return f"{source.sheet} or its scans have changed"
    return None
