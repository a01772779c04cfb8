"""The options that say how to read a sheet, and `init`'s questions about one."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tmjoa.cli.output import print_table
from tmjoa.errors import UserError

if TYPE_CHECKING:
    from tmjoa.cohort.questions import Question
    from tmjoa.params import CohortSettings
    from tmjoa.study.sheet_setup import SheetState

Columns = Annotated[
    list[str] | None,
    Option(metavar="OURS=HEADER", help="Read a column of yours, as in patient='Chart No.'."),
]
Positive = Annotated[
    list[str] | None, Option(metavar="VALUES", help="The positive grades or findings, as in 2,3.")
]
Negative = Annotated[
    list[str] | None, Option(metavar="VALUES", help="The negative ones; by default lower grades.")
]
LeaveOut = Annotated[
    list[str] | None, Option(metavar="VALUES", help="Those that neither train nor test, as in 1.")
]
Ignore = Annotated[list[str] | None, Option(metavar="HEADER", help="A column not to read.")]
DateOrder = Annotated[Literal["day-first", "month-first"] | None, Option(help="Of 03/04/2024.")]
NoCompareIds = Annotated[
    bool, Option("--no-compare-ids", help="The scans were numbered apart from the sheet.")
]


def sheet_options(
    column: Columns,
    ignore: Ignore,
    date_order: DateOrder,
    positive: Positive = None,
    negative: Negative = None,
    no_compare_ids: bool = False,
    leave_out: LeaveOut = None,
) -> Any:
    """Those that were given, as the API's keyword arguments."""
    if malformed := [text for text in column or () if "=" not in text]:
        raise UserError(f"--column takes OURS=HEADER, as in patient=MRN, not {malformed[0]!r}.")
    pairs = (text.partition("=") for text in column or ())
    options = {
        "columns": {ours.strip(): theirs.strip() for ours, _, theirs in pairs},
        "positive": ",".join(positive or ()),
        "negative": ",".join(negative or ()),
        "leave_out": ",".join(leave_out or ()),
        "ignore": ignore,
        "date_order": date_order,
    }
    given = {key: value for key, value in options.items() if value}
    return given | ({"compare_ids": False} if no_compare_ids else {})


def settle_sheet(folder: Path, *, ask: bool) -> bool:
    """Show how the study's sheet is read, and ask what is open. Returns whether it is ready."""
    from tmjoa.study.layout import Study
    from tmjoa.study.sheet_setup import record_answer, sheet_state
    from tmjoa.study.source import own_source

    study = Study.at(folder.resolve())
    if not (source := own_source(study)):
        return True
    state = sheet_state(study)
    shown: dict[str, str] = {}
    passed_over = set()
    while True:
        if new := [pair for pair in state.mapping.items() if pair not in shown.items()]:
            print_table([f"{source.sheet.name}: the column", "is read as"], new)
        shown = state.mapping
        question = next((q for q in state.questions if q.text not in passed_over), None)
        if not (ask and question):
            break
        try:
            answer = _ask(question)
        except EOFError:
            print()
            break
        passed_over.add(question.text)
        if answer:
            record_answer(study, source.sheet, answer)
            state = sheet_state(study)
    _print_state(state, folder)
    if state.ready and state.awaits_labels:
        print("The sheet gives no labels. To look at the scans and label them:")
        print(f"  cd {shlex.quote(str(folder))}\n  tmjoa review\n  tmjoa review --reader NAME")
        for question in state.questions:
            print(f"Or, if a column does: tmjoa init {shlex.quote(str(folder))} {question.option}")
    return state.ready and not state.awaits_labels


def _ask(question: Question) -> CohortSettings | None:
    """None if the user gives no answer. Raises EOFError where nobody is there to ask."""
    while sys.stdin:
        answer = input(f"{question.text}\n> ").strip()
        if not sys.stdin.isatty():
            print(answer)
        if not answer:
            return None
        try:
            return question.understand(answer)
        except UserError as error:
            print(error)
    raise EOFError


def _print_state(state: SheetState, folder: Path) -> None:
    from tmjoa.cohort.causes import by_cause

    for problem in by_cause(state.problems):
        print(f"{'Problem' if problem.fatal else 'Note'}: {problem}")
    if state.ready:
        counts = Counter(
            "out" if row.exclude else "aside" if row.aside else row.label for row in state.rows
        )
        aside = f", {counts['aside']} left out by their label" * bool(counts["aside"])
        print(
            f"{len({row.patient for row in state.rows})} patients: {counts[1]} positive and "
            f"{counts[0]} negative cases, {counts[None]} unlabelled, {counts['out']} excluded"
            f"{aside}."
        )
        return
    again = f"tmjoa init {shlex.quote(str(folder))}"
    if state.questions:
        print(f"The study cannot run yet. Answer in {folder / 'params.yaml'}, or with:")
        print("\n".join(f"  {again} {question.option}" for question in state.questions))
    else:
        print(f"The study cannot run yet. Correct the problems above, then run: {again}")
