"""Commands on scans."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import tmjoa
from tmjoa.cli.options import Json, Mask, ModelName, Series, Side
from tmjoa.cli.output import figure, print_json, print_table, remark
from tmjoa.cli.sheet_setup import Columns, DateOrder, Ignore, NoCompareIds, sheet_options
from tmjoa.errors import UserError

Scans = Annotated[
    list[Path] | None, Argument(help="Files, DICOM folders, zips, or folders of them.")
]
Coordinate = Annotated[float | None, Option(help="The joint's centre: LPS mm, or pixels in 2D.")]


def locate(
    scans: Annotated[list[Path], Argument(help="Files, DICOM folders or zips.")],
    side: Side = None,
    series: Series = None,
    mask: Mask = None,
    mirrored: Annotated[bool, Option("--mirrored", help="The scan is a mirror image.")] = False,
    markups: Annotated[Path | None, Option(help="A folder for 3D Slicer markups.")] = None,
    json: Json = False,
) -> None:
    """Find the condyles."""
    from tmjoa.imaging.centres import Centre

    results = tmjoa.locate(
        scans, side=side, series=series, mask=mask, mirrored=mirrored, markups=markups
    )
    found = [
        {"scan": scan, "side": joint.side}
        | {axis: round(value, 2) for axis, value in zip("xyz", joint.centre_lps, strict=True)}
        | {"confidence": round(joint.confidence, 3)}
        for scan, joint in results
        if isinstance(joint, Centre)
    ]
    if json:
        print_json(found)
    elif found:
        print_table(list(found[0]), [list(row.values()) for row in found])
    centres = [(scan, joint) for scan, joint in results if isinstance(joint, Centre)]
    for line in dict.fromkeys(f"{scan}: {note}" for scan, joint in centres for note in joint.notes):
        remark(f"Take care: {line}")
    missing = [(scan, joint) for scan, joint in results if not isinstance(joint, Centre)]
    _report_missing("Not found", missing, {row["scan"] for row in found})


def predict(
    model: ModelName,
    scans: Scans = None,
    sheet: Annotated[Path | None, Option(help="A sheet of scans; it needs no labels.")] = None,
    column: Columns = None,
    ignore: Ignore = None,
    date_order: DateOrder = None,
    no_compare_ids: NoCompareIds = False,
    side: Side = None,
    x: Coordinate = None,
    y: Coordinate = None,
    z: Coordinate = None,
    landmarks: Annotated[Path | None, Option(help="A 3D Slicer markups file.")] = None,
    mask: Mask = None,
    mirrored: Annotated[bool, Option("--mirrored", help="The scan is a mirror image.")] = False,
    series: Series = None,
    frame: Annotated[int | None, Option(min=1, help="A bone scan's frame, from 1.")] = None,
    clinical: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="A clinical column's value, for one scan without a sheet."
        ),
    ] = None,
    report: Annotated[bool, Option("--report", help="Write a page and a heat map a scan.")] = False,
    out: Annotated[Path, Option(help="The folder for --report.")] = Path("reports/scans"),
    csv: Annotated[Path | None, Option(help="Write a row for each joint to this file.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Only the rows without a label, of --sheet or the study.")
    ] = False,
    json: Json = False,
) -> None:
    """Score new scans."""
    from tmjoa.inference.predict import Prediction

    centre = tuple(value for value in (x, y, z) if value is not None)
    if centre and None in (x, y):
        raise UserError("Give the centre as --x, --y and, in a 3D scan, --z.")
    results = tmjoa.predict(
        model,
        scans or (),
        sheet=sheet,
        series=series,
        report=out if report else None,
        settings=sheet_options(column, ignore, date_order, no_compare_ids=no_compare_ids),
        csv=csv,
        unlabelled=unlabelled,
        clinical=dict(each.partition("=")[::2] for each in clinical or ()),
        side=side,
        centre_lps=centre or None,
        landmarks=landmarks,
        mask=mask,
        mirrored=mirrored,
        frame=frame,
    )
    scored = [result for result in results if isinstance(result, Prediction)]
    if json:
        print_json([vars(prediction) for prediction in scored])
    elif scored:
        rows = [
            [
                *(p.scan, p.side, figure(p.probability), figure(p.threshold)),
                "positive" if p.positive else "negative",
                *[p.grade] * bool(p.grade_probabilities),
                *(figure(v) + " *" * (n in p.findings_present) for n, v in p.findings.items()),
                " ".join(p.flags),
            ]
            for p in scored
        ]
        first = scored[0]
        targets = [*["grade"] * bool(first.grade_probabilities), *first.findings]
        header = ["scan", "side", "probability", "threshold", "result", *targets, "take care"]
        print_table(header, rows)
        if first.findings:
            print("* The finding reaches its own threshold.")
        print(first.positive_means, first.notice)
    if report:
        remark(f"The pages and heat maps are in {out}.")
    if csv:
        remark(f"The table is {csv}.")
    refused = [(result.scan, result) for result in results if not isinstance(result, Prediction)]
    # A row of a sheet is a joint that the user asked for by name.
    _report_missing(
        "Not scored", refused, set() if sheet or unlabelled else {p.scan for p in scored}
    )


def _report_missing(heading: str, missing: Iterable[tuple[Path, Any]], served: set[Any]) -> None:
    """Name each missing joint, and fail unless its scan gave another, as half a head does."""
    failed = False
    for scan, joint in missing:
        reason = joint.reason.removeprefix(f"{scan.absolute()}: ")
        remark(f"{heading}: {scan}{f', {joint.side}' if joint.side else ''}: {reason}")
        failed |= scan not in served
    if failed:
        raise Exit(1)
