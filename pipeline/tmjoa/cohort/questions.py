"""What only the user can say about a sheet, one question at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tmjoa.cohort.advice import as_option
from tmjoa.cohort.columns import column_name, header_key, mapped_columns, split_side
from tmjoa.cohort.dates import AmbiguousColumn, date_parser
from tmjoa.cohort.layout import read_layout
from tmjoa.cohort.proposal import label_values, missing_names, used_columns
from tmjoa.cohort.records import CELL_ERROR, is_empty
from tmjoa.cohort.rows import listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.unread import MEANINGS, Doubt
from tmjoa.cohort.values import grade_key, label_meanings, split_findings
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings
from tmjoa.words import counted

COLUMN_MEANINGS = {
    "patient": "the patient's id",
    "label": "the diagnosis or grade (either side's, if each has its own)",
    "side": "the joint's side",
}
RANGE = re.compile(r"(\d{1,2}) ?(?:-|\N{EN DASH}|to) ?(\d{1,2})")
AT_LEAST = re.compile(r"(?:>=|≥) ?(\d+)|(\d+) ?(?:\+|(?:or|and) (?:more|higher|above|up))")


@dataclass(frozen=True)
class Question:
    text: str
    option: str  # the same answer on the command line
    understand: Callable[[str], CohortSettings]  # gives what the answer sets, or raises UserError


def open_questions(table: Table, settings: CohortSettings) -> list[Question]:
    """In the order in which to ask. An answer may settle later ones, or raise new ones."""
    if missing := missing_names(table, settings):
        return list(_column_questions(table, settings, missing))
    grades = _grade_questions(table, settings)
    doubts = [_doubt_question(each) for each in read_layout(table, settings, labelled=True).doubts]
    dates = _date_questions(table, settings)
    # A value that is left over may belong to rows that an answer excludes.
    return [*doubts, *dates, *grades] if settings.positive else [*grades, *doubts, *dates]


def listed_values(answer: str, table: Table, settings: CohortSettings) -> tuple[str | int, ...]:
    """The label values that `2,3`, `2 3`, `2-3`, `2+` or `mild, severe` stands for."""
    seen = set(_value_counts(table, settings))
    listed: list[str] = []
    for piece in filter(None, map(str.strip, re.split(r"[,;]", answer.strip(" []")))):
        key = grade_key(piece)
        if key in seen:
            listed.append(piece)
        elif span := RANGE.fullmatch(key):
            listed += map(str, range(int(span[1]), int(span[2]) + 1))
        elif least := AT_LEAST.fullmatch(key):
            # Up to the first gap, since a 9 beyond it is likely a code for "unknown".
            grade = int(least[1] or least[2])
            while str(grade) in seen:
                listed.append(str(grade))
                grade += 1
        else:
            words = [word for word in piece.split() if word not in ("and", "or", "&")]
            listed += (
                words if all(grade_key(w) in seen or w.isdecimal() for w in words) else [piece]
            )
    if seen and not seen & set(map(grade_key, listed)):
        raise UserError(
            f"No label in the sheet is {answer!r}. They are {listing(sorted(seen), 20)}."
        )
    return tuple(int(text) if re.fullmatch(r"0|[1-9]\d*", text) else text for text in listed)


def _value_counts(table: Table, settings: CohortSettings) -> Counter[str]:
    cells = [cell for cell in label_values(table, settings) if not CELL_ERROR.fullmatch(cell)]
    return Counter(filter(None, (finding for cell in cells for finding in split_findings(cell))))


def _column_questions(
    table: Table, settings: CohortSettings, missing: Sequence[str]
) -> Iterator[Question]:
    taken = {index for _, index in used_columns(table, settings).pairs}
    free = [text for index, text in enumerate(table.header) if text and index not in taken]

    def understand(name: str, answer: str) -> CohortSettings:
        answer = answer.strip("'\"")
        # One side's column stands for the pair, if there is one.
        side, rest = split_side(answer)
        pair = {split_side(text)[0] or "": text for text in free if split_side(text)[1] == rest}
        if name == "label" and side in pair:
            return CohortSettings(columns={s: pair[s] for s in ("right", "left") if s in pair})
        if mapped_columns(table.header, name, answer):
            return CohortSettings(columns={name: answer})
        named = {header_key(piece) for piece in answer.split(",")}
        sided = {split_side(text)[0] or "": text for text in free if header_key(text) in named}
        if name == "label" and sided.keys() == {"left", "right"}:
            return CohortSettings(columns=sided)
        raise UserError(f"The sheet has no column {answer!r}.")

    # A name that is mapped to a column which the sheet lacks is for params.yaml to correct.
    mapped = {(column_name(ours) or "").rpartition("_")[2] for ours in settings.columns}
    for name in (name for name in missing if free and name not in mapped):
        if name != "side" or "label" not in missing:
            choices = listing(map(repr, free), 30)
            text = f"Which column holds {COLUMN_MEANINGS[name]}? Not read yet: {choices}."
            yield Question(text, f"--column {name}=HEADER", partial(understand, name))


def _grade_questions(table: Table, settings: CohortSettings) -> Iterator[Question]:
    counts, meanings = _value_counts(table, settings), label_meanings(settings)
    unknown = sorted(counts.keys() - meanings.keys())
    if not unknown or settings.rule or (settings.positive and settings.negative):
        return

    def positive(answer: str) -> CohortSettings:
        return CohortSettings(positive=listed_values(answer, table, settings))

    def negative(answer: str) -> CohortSettings:
        # Listing any replaces the rule that lower grades are negative, so they are listed too.
        lower = [value for value in sorted(counts) if meanings.get(value) == 0]
        return CohortSettings(negative=listed_values(",".join([*lower, answer]), table, settings))

    shown = unknown if settings.positive else sorted(counts)
    found = listing((f"{value} ({counted(counts[value], 'case')})" for value in shown), 20)
    if settings.positive:
        text = f"Still neither positive nor negative: {found}. Which of these are negative?"
        yield Question(text, "--negative VALUE,VALUE", negative)
    else:
        text = f"The labels are {found}. Which count as positive? Lower grades will be negative."
        yield Question(text, "--positive VALUE,VALUE", positive)


def _date_questions(table: Table, settings: CohortSettings) -> Iterator[Question]:
    def understand(answer: str) -> CohortSettings:
        if answer[0].casefold() not in "dm":
            raise UserError("Answer day or month.")
        day = answer[0].casefold() == "d"
        return CohortSettings(date_order="day-first" if day else "month-first")

    pairs = used_columns(table, settings).pairs
    cells = [row[i] for name, i in pairs if name == "date" for row in table.rows]
    cells = [cell for cell in cells if not is_empty(cell, "date")]
    parse = date_parser(cells, settings, table.display.day_zero)
    for cell in cells:
        try:
            parse(cell)
        except AmbiguousColumn:
            text = f"In dates such as {cell}, does the day or the month come first?"
            yield Question(text, "--date-order day-first (or month-first)", understand)
            return
        except ValueError:
            continue  # it is reported with its row


def _doubt_question(doubt: Doubt) -> Question:
    def understand(answer: str) -> CohortSettings:
        if doubt.name and answer.casefold() == "read":
            return CohortSettings(columns={doubt.name: doubt.header})
        if answer.casefold() == "ignore":
            return CohortSettings(ignore=(doubt.header,))
        raise UserError("Answer read or ignore." if doubt.name else "Answer ignore, or nothing.")

    text = f"The column {doubt.header!r} {MEANINGS[doubt.meaning]}."
    ignore = as_option("ignore", [doubt.header])
    if not doubt.name:
        return Question(
            f"{text} It cannot be read as it is. Type ignore if it does not.", ignore, understand
        )
    option = f"{as_option('columns', {doubt.name: doubt.header})} (or {ignore})"
    return Question(
        f"{text} Type read to take it as `{doubt.name}`, or ignore.", option, understand
    )
