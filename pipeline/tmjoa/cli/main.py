"""The `tmjoa` command. Each command imports its work when called, so that help is quick."""

from typing import Annotated

import typer

from tmjoa import __version__
from tmjoa.cli import cohorts, scans, studies
from tmjoa.errors import without_traceback
from tmjoa.startup import tune_process

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(studies.init)
app.command("import")(cohorts.import_cohort)
app.command()(cohorts.check)
app.command()(studies.review)
app.command()(studies.results)
app.command()(studies.compare)
app.command()(scans.locate)
app.command()(scans.predict)
app.command()(cohorts.validate)
app.command()(cohorts.evaluate)
app.command()(studies.tune)
app.command()(studies.gc)
app.command()(studies.doctor)


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Detect temporomandibular joint osteoarthritis in CBCT and bone scans. For research only."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    tune_process()
    with without_traceback():
        app()
