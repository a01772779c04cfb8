"""Scoring new scans."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tmjoa.api.models import bundle_folder, require_clinical, sheet_settings
from tmjoa.api.prediction_table import check_destination, lines_of, write_table
from tmjoa.api.requests import given_values, misnamed, with_named_sides
from tmjoa.api.scan_pages import ScanPages
from tmjoa.api.scan_paths import Scans, as_paths
from tmjoa.cohort.folders import scans_in
from tmjoa.cohort.named import Use
from tmjoa.cohort.rows import Row, group_rows
from tmjoa.cohort.sheet import Sheet, read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.predict import Prediction, Refusal, Request, Scored, score_scans
from tmjoa.params import CohortSettings
from tmjoa.study.cohort import stop_on
from tmjoa.study.layout import Study
from tmjoa.study.reviewed import has_reviews, hash_files, with_reviews
from tmjoa.study.sheet_setup import Options
from tmjoa.study.source import own_source


def predict(
    model: Path | str,
    scans: Scans = (),
    *,
    sheet: Path | str | None = None,
    series: str | None = None,
    report: Path | str | None = None,
    settings: Options | None = None,
    csv: Path | str | None = None,
    unlabelled: bool = False,
    clinical: Mapping[str, object] | None = None,
    **placement: Any,
) -> list[Prediction | Refusal]:
    """Score new scans. Returns a prediction for each joint, or the reason why it has none.

    Args:
        model: A bundle's folder or, inside a study, a model's name.
        scans: Files, DICOM folders, zips, or folders of them. With `sheet`, only their rows count.
        sheet: A sheet of scans to score; it needs no labels.
        series: The DICOM series' number or UID, where an export holds several.
        report: A folder for one page and one heat map per scan.
        settings: How to read `sheet`, by the keys of `cohort` in params.yaml.
        csv: A file for one row per joint, also for those that could not be scored.
        unlabelled: Score only the rows without a label: those of `sheet`, or else of the study's.
        clinical: For one scan without a sheet, the value of each clinical column that the model
            takes. None says that a value is unknown.
        **placement: What a sheet would give: `side`, `centre_lps`, `landmarks`, `mask`,
            `mirrored` and `frame`.

    Example:
        >>> (joint,) = tmjoa.predict("study/models/bundles/auto", "joint.nrrd", side="left")
        >>> joint.probability, joint.positive
    """
    folder = bundle_folder(model)
    bundle = read_bundle(folder)
    paths, wanted = as_paths(scans), Placement(**placement)
    study = Study.find()
    own = own_source(study) if study else None
    own_sheet = own.sheet if own else None
    if unlabelled and not (sheet := sheet or own_sheet):
        raise UserError("--unlabelled picks rows of a sheet. Name it with --sheet.")
    if csv:
        check_destination(Path(csv), [Path(each) for each in (sheet, own_sheet) if each])
    modality = MODALITIES[bundle.modality]
    if not (sheet or series):
        paths = [scan for path in paths for scan in scans_in(path, flat=modality.flat)]
    if sheet and (series or clinical or wanted != Placement()):
        raise UserError("Give sides, centres and the like in the sheet or as options, not both.")
    if wanted.centre_lps and len(wanted.centre_lps) < 3 and not modality.flat:
        raise UserError("The centre of a joint in a 3D scan needs x, y and z.")
    if len(paths) > 1 and (wanted.centre_lps or wanted.landmarks or wanted.mask):
        raise UserError("A centre, markups file or mask belongs to one scan. Use --sheet for many.")
    rows: list[Row] = []
    by_patient: dict[str, list[Row]] = {}
    if sheet:
        read_as, _ = sheet_settings(bundle, Path(sheet), settings or {})
        is_own = bool(own and Path(sheet).resolve() == own.sheet.resolve())
        folder_of_scans = own.scans if own and is_own else None
        use = Use(required=bundle.clinical_columns, own=is_own)
        read = read_sheet(
            Path(sheet),
            read_as,
            use,
            scans=folder_of_scans,
            labelled=False,
        )
        if has_reviews(Path(sheet)):
            read = _reviewed(Path(sheet), read, read_as, study)
        rows = _wanted_rows(Path(sheet), read, paths, unlabelled=unlabelled)
        require_clinical(bundle, read.rows, Path(sheet))
        by_patient = group_rows(read.rows, lambda row: row.patient)
        requests = requests_for(rows)
    elif paths:
        values = given_values(bundle, clinical or {}, len(paths))
        requests = [Request(path, series, (wanted,), [values]) for path in paths]
    else:
        raise UserError("Name the scans to score, or a sheet of them with --sheet.")
    refused = {} if sheet else misnamed(requests, modality)
    requests = with_named_sides(requests, modality)

    loaded, scored = score_scans(folder, bundle, [each for each in requests if each not in refused])
    results: list[Prediction | Refusal] = []
    by_scan, lines = group_rows(rows, lambda row: row.scan), []
    pages = ScanPages(Path(report), loaded, rows) if report else None
    for request in requests:
        outcomes: list[Scored | Refusal] = (
            [refused[request]] if request in refused else next(scored)
        )
        results += [each if isinstance(each, Refusal) else each[0] for each in outcomes]
        if csv:
            asking = by_scan.get((request.scan, request.series), [])
            lines += lines_of(outcomes, asking, by_patient, bundle)
        if pages:
            pages.add((request.scan, request.series), outcomes)
    if csv:
        write_table(Path(csv), lines, bundle)
    return results


def requests_for(rows: Iterable[Row]) -> list[Request]:
    """One request per scan, so that each is read once."""
    return [
        Request(*scan, tuple(row.placement for row in group), [row.further for row in group])
        for scan, group in group_rows(rows, lambda row: row.scan).items()
    ]


def _reviewed(sheet: Path, read: Sheet, settings: CohortSettings, study: Study | None) -> Sheet:
    with TemporaryDirectory() as scratch:
        hashes, _ = hash_files(read.rows, (study or Study.at(Path(scratch))).store)
    return with_reviews(sheet, read, hashes, settings)


def _wanted_rows(sheet: Path, read: Sheet, only: list[Path], *, unlabelled: bool) -> list[Row]:
    rows = [row for row in read.rows if not row.exclude]
    passed_over = set()
    if chosen := {path.resolve() for path in only}:
        if absent := chosen - {row.path.resolve() for row in rows}:
            raise UserError(f"{sheet.name} has no row for {min(absent)}.")
        passed_over = {row.line for row in rows if row.path.resolve() not in chosen}
    if unlabelled:
        # One line of a sheet can hold a labelled joint and an unlabelled one.
        lines, rows = {row.line for row in rows}, [row for row in rows if row.label is None]
        passed_over |= lines - {row.line for row in rows}
    stop_on((problem for problem in read.problems if problem.line not in passed_over), sheet.name)
    rows = [row for row in rows if row.line not in passed_over]
    if unlabelled and not rows:
        raise UserError(f"{sheet.name} has no row without a label, so there is nothing to score.")
    return rows
