"""Commands on a study."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import tmjoa
from tmjoa.cli.options import Json, ScanFolder
from tmjoa.cli.output import figure, print_json, print_table, print_targets, with_interval
from tmjoa.cli.sheet_setup import (
    Columns,
    DateOrder,
    Ignore,
    LeaveOut,
    Negative,
    NoCompareIds,
    Positive,
    settle_sheet,
    sheet_options,
)


def init(
    folder: Annotated[Path, Argument(help="Where to make the study.")],
    recipe: Annotated[
        str | None,
        Option(
            help="cbct (the default with --cohort), demo (without), cbct-paper, bone-scan-demo, "
            "bone-scan-head, bone-scan-body, volumes or images."
        ),
    ] = None,
    cohort: Annotated[
        Path | None, Option(help="Your label sheet, or a folder of scans to make one for.")
    ] = None,
    scans: ScanFolder = None,
    column: Columns = None,
    positive: Positive = None,
    negative: Negative = None,
    leave_out: LeaveOut = None,
    ignore: Ignore = None,
    date_order: DateOrder = None,
    no_compare_ids: NoCompareIds = False,
) -> None:
    """Make a study, or upgrade an existing one or point it at a sheet."""
    settings = sheet_options(
        column, ignore, date_order, positive, negative, no_compare_ids, leave_out
    )
    tmjoa.init(folder, recipe, cohort, scans, **settings)
    if settle_sheet(folder, ask=bool(cohort or scans or settings)):
        print(f"The study is ready. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro")


def results() -> None:
    """Show the study's models, best on validation first."""
    from tmjoa.study.freshness import report_is_current
    from tmjoa.study.layout import Study

    models = tmjoa.results()
    rows = [
        [
            name + " *" * figures["primary"],
            with_interval(val["auc"], val.get("auc_ci")),
            "sealed" if test.get("sealed") else with_interval(test["auc"], test.get("auc_ci")),
            *(figure(test.get(rate)) for rate in ("sensitivity", "specificity")),
        ]
        for name, figures in models.items()
        for val, test in [(figures["val"], figures["test"])]
    ]
    print_table(["model", "validation AUC", "test AUC", "sensitivity", "specificity"], rows)
    print("* The primary model. Intervals are 95%, by patient.")
    print_targets({name: each["test"] for name, each in models.items() if each["primary"]})
    if report_is_current(Study.require()):
        print("The report is reports/index.html.")
    else:
        print("The report is missing or belongs to another run; `dvc repro` writes this run's.")
    if any(figures["synthetic"] for figures in models.values()):
        print("These results come from synthetic scans, and say nothing about patients.")


def compare(
    a: Annotated[str, Argument(help="A branch, tag, commit or DVC experiment.")],
    b: Annotated[str | None, Argument(help="Another; by default, the present results.")] = None,
    json: Json = False,
) -> None:
    """Test the change in AUC between two runs, on the same cases."""
    from tmjoa.report.cells import p_value
    from tmjoa.stats.estimate import plain

    found = tmjoa.compare(a, b)
    models = [plain(vars(change)) for change in found.models]
    if json:
        print_json(vars(found) | {"models": models})
        return
    rows = [
        [
            " -> ".join(dict.fromkeys([change.model_a, change.model_b])),
            *(
                with_interval(row[key], row[f"{key}_ci"])
                for key in ("auc_a", "auc_b", "difference")
            ),
            *map(p_value, (change.p, change.p_holm)),
        ]
        for change, row in zip(found.models, models, strict=True)
    ]
    print_table(["model", f"AUC, {found.a}", f"AUC, {found.b}", "change", "p", "p (Holm)"], rows)
    part = "test" if found.part == "test" else "validation"
    print(f"Paired DeLong tests on {found.patients} {part} patients, with 95% intervals.", end=" ")
    print("The first row holds the primary models.")
    if found.part != "test":
        print("The test set is sealed, so it was not used.")
    if found.synthetic:
        print("These results come from synthetic scans, and say nothing about patients.")


def tune(
    experiment: Annotated[str, Argument(help="A name under heads or finetunes in params.yaml.")],
    trials: Annotated[int, Option(min=1, help="How many in all; finished ones count.")] = 30,
) -> None:
    """Search an experiment's settings on the validation cases."""
    best = tmjoa.tune(experiment, trials)
    print(f"Best of {best.trials} trials: validation AUC {best.val_auc:.3f}", end="")
    print(" on synthetic scans." if best.synthetic else ".", "It is optimistic, being a maximum.")
    print(f"For params.yaml:\n\n{best.yaml}")


def review(
    reader: Annotated[str | None, Option(metavar="NAME", help="Read the joints blind.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="By default, any that is free.")] = 0,
) -> None:
    """Check, correct, label and inspect joints in the browser."""
    from tmjoa.review.server import serve
    from tmjoa.study.layout import Study

    serve(Study.require(), reader, port, open_browser=not no_browser)


def gc(dry_run: Annotated[bool, Option("--dry-run", help="Only say how much.")] = False) -> None:
    """Free the stored features that no current stage uses."""
    files, size_bytes = tmjoa.gc(dry_run=dry_run)
    print(f"{'Would free' if dry_run else 'Freed'} {files} files, {size_bytes / 1e6:.1f} MB.")


def doctor() -> None:
    """Check the device, weights, disk, git and DVC, and say what to fix."""
    found = tmjoa.doctor()
    for each in found:
        print(f"{'ok ' if each.works else 'FIX'}  {each.subject}: {each.text}")
    if not all(each.works for each in found):
        raise Exit(1)
