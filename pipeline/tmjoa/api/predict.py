"""Scoring new scans."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tmjoa.api.models import bundle_folder, sheet_settings
from tmjoa.api.requests import refuse_misnamed, with_named_sides
from tmjoa.api.scan_paths import Scans, as_paths, output_name
from tmjoa.cohort.folders import scans_in
from tmjoa.cohort.rows import Row, group_rows
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.inference.bundle import Bundle, read_bundle
from tmjoa.inference.model import Model
from tmjoa.inference.predict import Prediction, Refusal, Request, score_scans
from tmjoa.study.cohort import stop_on
from tmjoa.study.sheet_setup import Options


def predict(
    model: Path | str,
    scans: Scans = (),
    *,
    sheet: Path | str | None = None,
    series: str | None = None,
    report: Path | str | None = None,
    settings: Options | None = None,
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
        **placement: What a sheet would give: `side`, `centre_lps`, `landmarks`, `mask`,
            `mirrored` and `frame`.

    Example:
        >>> (joint,) = tmjoa.predict("study/models/bundles/auto", "joint.nrrd", side="left")
        >>> joint.probability, joint.positive
    """
    folder = bundle_folder(model)
    bundle = read_bundle(folder)
    paths, wanted = as_paths(scans), Placement(**placement)
    modality = MODALITIES[bundle.modality]
    if not (sheet or series):
        paths = [scan for path in paths for scan in scans_in(path, flat=modality.flat)]
    if sheet and (series or wanted != Placement()):
        raise UserError("Give sides, centres and the like in the sheet or as options, not both.")
    if wanted.centre_lps and len(wanted.centre_lps) < 3 and not modality.flat:
        raise UserError("The centre of a joint in a 3D scan needs x, y and z.")
    if len(paths) > 1 and (wanted.centre_lps or wanted.landmarks or wanted.mask):
        raise UserError("A centre, markups file or mask belongs to one scan. Use --sheet for many.")
    if sheet:
        requests = requests_for(_rows(Path(sheet), paths, bundle, settings or {}))
    elif paths:
        requests = [Request(path, series, (wanted,)) for path in paths]
        refuse_misnamed(requests, modality)
    else:
        raise UserError("Name the scans to score, or a sheet of them with --sheet.")
    requests = with_named_sides(requests, modality)

    loaded = Model(folder, bundle)
    results: list[Prediction | Refusal] = []
    for request, outcomes in zip(requests, score_scans(loaded, requests), strict=True):
        results += [each if isinstance(each, Refusal) else each[0] for each in outcomes]
        if report:
            from tmjoa.report.scan import write_scan_report

            name = output_name(request.scan, request.series)
            write_scan_report(Path(report), name, request.scan, loaded, outcomes)
    return results


def requests_for(rows: Iterable[Row]) -> list[Request]:
    """One request per scan, so that each is read once."""
    return [
        Request(*scan, tuple(row.placement for row in group))
        for scan, group in group_rows(rows, lambda row: (row.path, row.series)).items()
    ]


def _rows(sheet: Path, only: list[Path], bundle: Bundle, settings: Options) -> list[Row]:
    read = read_sheet(sheet, sheet_settings(bundle, sheet, settings)[0], labelled=False)
    rows = [row for row in read.rows if not row.exclude]
    passed_over = set()
    if chosen := {path.resolve() for path in only}:
        if absent := chosen - {row.path.resolve() for row in rows}:
            raise UserError(f"{sheet.name} has no row for {min(absent)}.")
        passed_over = {row.line for row in rows if row.path.resolve() not in chosen}
    stop_on((problem for problem in read.problems if problem.line not in passed_over), sheet.name)
    return [row for row in rows if row.line not in passed_over]
