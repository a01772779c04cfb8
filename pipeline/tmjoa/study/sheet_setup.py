"""How a sheet is to be read: from a study's settings, a command's options and the sheet itself."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from tmjoa.cohort.advice import OptionSettings
from tmjoa.cohort.columns import FINDING, FINDING_LIST, column_name, headers_hint, mapped_columns
from tmjoa.cohort.named import Use
from tmjoa.cohort.proposal import holds_grades, propose_columns, used_columns
from tmjoa.cohort.questions import Question, listed_values, open_questions
from tmjoa.cohort.records import open_sheet
from tmjoa.cohort.rows import Problem, Row
from tmjoa.cohort.sheet import read_sheet
from tmjoa.cohort.splits import make_folds
from tmjoa.cohort.table import Table
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings
from tmjoa.study.cohort_section import add_settings
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params
from tmjoa.study.source import find_source, own_source

# The keys of `cohort` as a command's options. A list of labels may be text, such as "2-3".
Options = Mapping[str, object]
LABEL_LISTS = ("positive", "negative", "leave_out")


@dataclass(frozen=True)
class SheetState:
    """A study's sheet, as far as it can be judged without opening a scan."""

    mapping: dict[str, str]  # each header that is read, and our name for it
    rows: list[Row]
    problems: list[Problem]
    questions: list[Question]
    awaits_labels: bool = False

    @property
    def ready(self) -> bool:
        return not any(problem.fatal for problem in self.problems)


def settings_for(
    sheet: Path, study: Study | None, usual: CohortSettings, options: Options
) -> tuple[CohortSettings, list[Problem]]:
    """The settings to read `sheet` with, and a note on any column that was guessed.

    `usual` are those of `study`, or of a recipe. A study's own sheet is read as `dvc repro` reads
    it. Any other keeps the settings that fit it, and gets our best mapping for the rest.
    """
    source = study and own_source(study)
    own = bool(source and source.sheet.resolve() == sheet.resolve())
    if own and not options:
        return usual, []
    table = _open(sheet, usual, options)
    base = usual if own else _fitted(usual, table)
    given, proposed = _additions(sheet, table, base, options)
    if "positive" in given.model_fields_set:
        base = base.model_copy(update={"negative": None, "leave_out": (), "rule": None})
    guessed = ", ".join(f"{theirs!r} as `{ours}`" for ours, theirs in proposed.items())
    notes = [Problem(None, f"Going by their headers, read {guessed}.", fatal=False)]
    return OptionSettings(**_merged(base, given).model_dump()), notes if proposed else []


def record_sheet_settings(study: Study, sheet: Path, options: Options) -> None:
    """Add `options`, and our best mapping of what is still missing, to the study's params.yaml."""
    try:
        present = load_params(study.params).cohort
        table = _open(sheet, present, options)
    except UserError:
        if options:
            raise
        return  # `sheet_state` names the fault
    add_settings(study.params, present, _additions(sheet, table, present, options)[0])


def record_answer(study: Study, sheet: Path, answer: CohortSettings) -> None:
    record_sheet_settings(study, sheet, answer.model_dump(exclude_unset=True))


def sheet_state(study: Study) -> SheetState:
    mapping: dict[str, str] = {}
    questions: list[Question] = []
    try:
        params = load_params(study.params)
        settings = params.cohort
        source = find_source(study, params)
        table, _ = open_sheet(source.sheet, settings)
        used = used_columns(table, settings)
        pairs = [(i, f"{side} {n}") for side, own in used.by_side.items() for n, i in own.items()]
        # The first name wins, since a label's column may be read as the grade too.
        names = dict(reversed([*((i, name) for name, i in used.shared.items()), *pairs]))
        mapping = {table.header[index]: names[index] for index in sorted(names)}
        questions = open_questions(table, settings)
        read = read_sheet(source.sheet, settings, Use.of_study(params), scans=source.scans)
    except UserError as error:
        return SheetState(mapping, [], [Problem(None, str(error))], questions)
    problems = list(read.problems)
    if read.awaits_labels:
        return SheetState(mapping, read.rows, problems, questions, awaits_labels=True)
    labels = {row.label for row in read.rows if row.included}
    if labels != {0, 1} and not any(problem.fatal for problem in problems):
        message = "A study needs positive and negative cases, and the sheet does not give both."
        problems.append(Problem(None, message))
    if not any(problem.fatal for problem in problems):
        included = [row for row in read.rows if row.included]
        try:
            make_folds(included, params.split, {row.patient: row.patient for row in included}, {})
        except UserError as error:  # only a warning, since the real deal goes by the scans
            problems.append(Problem(None, str(error), fatal=False))
    return SheetState(mapping, read.rows, problems, questions)


def _open(sheet: Path, settings: CohortSettings, options: Options) -> Table:
    return open_sheet(sheet, _merged(settings, _validated(options)))[0]


def _validated(options: Options) -> CohortSettings:
    """`options` without the lists of labels that are still text."""
    plain = {k: v for k, v in options.items() if not (k in LABEL_LISTS and isinstance(v, str))}
    with suppress(ValidationError):
        if "modality" not in plain:
            return CohortSettings.model_validate(plain)
    keys = ", ".join(key for key in CohortSettings.model_fields if key != "modality")
    raise UserError(f"These settings for the sheet are not understood: {plain}. They are {keys}.")


def _additions(
    sheet: Path, table: Table, base: CohortSettings, options: Options
) -> tuple[CohortSettings, dict[str, str]]:
    """What `options` and our proposal add to `base`, and the proposed columns among that."""
    given = _validated(options)
    for ours, theirs in given.columns.items():
        if theirs and not mapped_columns(table.header, ours, theirs):
            raise UserError(f"The sheet has no column {theirs!r}. {headers_hint(table.header)}")
    proposed = propose_columns(table, _merged(base, given), sheet.parent)
    given = _merged(given, CohortSettings(columns=proposed))
    settings = _merged(base, given)
    lists = {
        key: listed_values(text, table, settings)
        for key, text in options.items()
        if key in LABEL_LISTS and isinstance(text, str)
    }
    new_labels = any((column_name(ours) or "").endswith("label") for ours in given.columns)
    if new_labels and settings.positive is None and holds_grades(table, settings):
        lists.setdefault("positive", ())  # an open question, which stops a run
    return _merged(given, CohortSettings.model_validate(lists)), proposed


def _merged(base: CohortSettings, more: CohortSettings) -> CohortSettings:
    values = base.model_dump(exclude_unset=True) | more.model_dump(exclude_unset=True)
    replaced = {column_name(ours) for ours in more.columns} - {None}
    kept = {
        ours: theirs for ours, theirs in base.columns.items() if column_name(ours) not in replaced
    }
    values |= {"columns": kept | more.columns, "ignore": base.ignore + more.ignore}
    return CohortSettings.model_validate(values)


def _fitted(settings: CohortSettings, table: Table) -> CohortSettings:
    """`settings` without the columns that this sheet lacks, and then without their grades."""
    kept = {
        ours: theirs
        for ours, theirs in settings.columns.items()
        if not theirs or mapped_columns(table.header, ours, theirs)
    }
    lost = [column_name(ours) or "" for ours in settings.columns.keys() - kept.keys()]
    fitted = settings.model_copy(update={"columns": kept, "labels_from": None})
    if any(name.endswith("label") for name in lost):
        fitted = fitted.model_copy(update={"positive": None, "negative": None, "leave_out": ()})
    names = {name for name, _ in used_columns(table, fitted).all_pairs}
    has_findings = FINDING_LIST in names or all(FINDING + name in names for name in fitted.findings)
    return fitted if has_findings else fitted.model_copy(update={"rule": None})
