"""Scoring new scans."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any

from tmjoa.api.models import bundle_folder
from tmjoa.api.prediction_table import check_destination, lines_of, write_table
from tmjoa.api.requests import given_values, misnamed, with_named_sides
from tmjoa.api.rows_to_score import rows_to_score
from tmjoa.api.scan_pages import ScanPages
from tmjoa.api.scan_paths import Scans, as_paths
from tmjoa.cohort.folders import scans_in
from tmjoa.cohort.rows import Row, group_rows
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.predict import Prediction, Refusal, Request, Scored, score_scans
from tmjoa.study.layout import Study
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
    own = own_source(study) if (study := Study.find()) else None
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
        whole, rows = rows_to_score(
            bundle, Path(sheet), settings or {}, paths, unlabelled=unlabelled
        )
        by_patient = group_rows(whole.rows, lambda row: row.patient)
        requests = requests_for(rows, whole.lines_without_id)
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


def requests_for(rows: Iterable[Row], lines_without_id: Container[int] = ()) -> list[Request]:
    """One request per scan, so that each is read once."""
    return [
        Request(
            *scan,
            tuple(row.placement for row in group),
            [row.further for row in group],
            "" if group[0].line in lines_without_id else group[0].patient,
        )
        for scan, group in group_rows(rows, lambda row: row.scan).items()
    ]
