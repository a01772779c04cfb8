"""Commands on sheets and tables."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

import tmjoa
from tmjoa.cli.options import Json, ModelName, ScanFolder, Sheet, Subgroups
from tmjoa.cli.output import figure, print_json, print_table, print_targets, remark, with_interval
from tmjoa.cli.sheet_setup import (
    Columns,
    DateOrder,
    Ignore,
    LeaveOut,
    Negative,
    NoCompareIds,
    Positive,
    sheet_options,
)
from tmjoa.words import counted

if TYPE_CHECKING:
    from tmjoa.stats.estimate import Figures

SHOWN_ROWS = 12
LABELS = {1: "positive", 0: "negative", None: "unlabelled"}


def import_cohort(
    kind: Annotated[str, Argument(help="medmnist, deep-blue or tmj-od3d.")],
    source: Annotated[Path, Argument(help="The downloaded file or folder.")],
    folder: Annotated[Path, Argument(help="Where to write cohort.csv.")],
    finding: Annotated[int | None, Option(help="tmj-od3d: the one finding to detect.")] = None,
    any_finding: Annotated[
        bool,
        Option("--any-finding", help="tmj-od3d: flattening or sclerosis alone is positive too."),
    ] = False,
) -> None:
    """Write a label sheet for a public data set."""
    imported = tmjoa.import_cohort(kind, source, folder, finding, any_finding=any_finding)
    for note in (*imported.notes, *imported.advice):
        print(f"Note: {note}")
    recipe = f" --recipe {imported.recipe}"
    print(f"Wrote {imported.rows} rows. Next:")
    print(f"  tmjoa init STUDY --cohort {shlex.quote(str(imported.sheet))}{recipe}")


def check(
    sheet: Sheet,
    recipe: Annotated[str | None, Option(help="Check for this recipe, not this study.")] = None,
    scans: ScanFolder = None,
    column: Columns = None,
    positive: Positive = None,
    negative: Negative = None,
    leave_out: LeaveOut = None,
    ignore: Ignore = None,
    date_order: DateOrder = None,
    no_compare_ids: NoCompareIds = False,
    json: Json = False,
) -> None:
    """Show the cohort as understood, and every problem in the sheet and the scans."""
    from tmjoa.cohort.causes import by_cause

    settings = sheet_options(
        column, ignore, date_order, positive, negative, no_compare_ids, leave_out
    )
    checked = tmjoa.check(sheet, recipe, scans, **settings)
    rows = [row.to_json() for row in checked.rows]
    if json:
        print_json(rows)
    elif rows:
        header = list(dict.fromkeys(name for row in rows for name in row))
        print_table(header, [[row.get(name) for name in header] for row in rows[:SHOWN_ROWS]])
        if len(rows) > SHOWN_ROWS:
            print(f"... and {len(rows) - SHOWN_ROWS} more rows; --json prints them all.")
        counts = Counter(
            (
                "excluded" if r.exclude else "left out" if r.aside else "kept",
                r.scanner or "unknown",
                LABELS[r.label],
            )
            for r in checked.rows
        )
        groups = sorted({key[:2] for key in counts})
        totals = [[*group, *(counts[*group, name] for name in LABELS.values())] for group in groups]
        print_table(["rows", "scanner", *LABELS.values()], totals)
    causes = by_cause(checked.problems)
    for problem in causes:
        remark(f"{'Problem' if problem.fatal else 'Note'}: {problem}")
    fatal = sum(problem.fatal for problem in causes)
    patients = counted(len({row.patient for row in checked.rows}), "patient")
    remark(f"Checked {counted(len(rows), 'row')} of {patients} as {checked.modality}.")
    if fatal:
        remark(f"Problems to correct: {fatal}. For another kind of scan, give --recipe.")
        raise Exit(1)


def validate(
    model: ModelName,
    sheet: Sheet,
    scans: ScanFolder = None,
    column: Columns = None,
    positive: Positive = None,
    negative: Negative = None,
    leave_out: LeaveOut = None,
    ignore: Ignore = None,
    date_order: DateOrder = None,
    no_compare_ids: NoCompareIds = False,
    out: Annotated[
        Path | None, Option(help="The report's folder; else one under reports/.")
    ] = None,
    subgroup: Subgroups = None,
    show_pictures: Annotated[
        bool, Option("--show-pictures", help="Picture cases even if they may hold printed text.")
    ] = False,
    json: Json = False,
) -> None:
    """Test a finished model on an outside cohort."""
    settings = sheet_options(
        column, ignore, date_order, positive, negative, no_compare_ids, leave_out
    )
    result = tmjoa.validate(
        model, sheet, out, scans, show_pictures=show_pictures, subgroups=subgroup or (), **settings
    )
    if json:
        print_json(result)
    else:
        _print_models({result["model"]: result["test"]})
        print(result["notice"])
    for note in result["notes"]:
        remark(f"Note: {note}")
    remark(f"The report is {result['report']}.")


def evaluate(
    table: Annotated[Path, Argument(help="Columns: patient, label, and each model's scores.")],
    threshold: Literal["youden", "f1", "sensitivity"] = "youden",
    sensitivity: Annotated[float, Option(min=0.01, max=1, help="For that threshold.")] = 0.9,
    primary: Annotated[str | None, Option(help="The model to compare the others with.")] = None,
    bootstrap: Annotated[int, Option(min=100, max=1_000_000, help="Draws.")] = 10_000,
    out: Annotated[Path | None, Option(help="A folder for the full report.")] = None,
    subgroup: Subgroups = None,
    name: Annotated[
        list[str] | None, Option(help="COLUMN=NAME: what the report calls a model or a reader.")
    ] = None,
    json: Json = False,
) -> None:
    """Statistics for any table of predictions."""
    names = dict(each.partition("=")[::2] for each in name or ())
    result = tmjoa.evaluate(
        table,
        out,
        threshold=threshold,
        sensitivity=sensitivity,
        primary=primary,
        bootstrap=bootstrap,
        names=names,
        subgroups=subgroup or (),
    )
    if out:
        remark(f"The report is {out / 'index.html'}.")
    if json:
        print_json(result)
        return
    # In the JSON, `auc_ci` is the symmetric interval; what is printed matches the report.
    _print_models({k: v | {"auc_ci": v["auc_logit_ci"]} for k, v in result["models"].items()})
    if result["pairs"]:
        pairs = [[p["a"], p["b"], figure(p["p"]), figure(p["p_holm"])] for p in result["pairs"]]
        print_table(["model", "against", "p (clustered DeLong)", "p (Holm)"], pairs)
    for note in result["notes"]:
        print(f"Note: {note}")


def _print_models(models: dict[str, Figures]) -> None:
    names = ("auc", "sensitivity", "specificity")
    rows = [
        [model, *(with_interval(figures[name], figures.get(f"{name}_ci")) for name in names)]
        for model, figures in models.items()
    ]
    print_table(["model", "AUC (95% interval)", *names[1:]], rows)
    print("Intervals are by patient: DeLong's on the logit scale for the AUC, else Wilson's.")
    print_targets(models)
