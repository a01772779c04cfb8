"""The columns that are not read, and which of them a study cannot safely do without."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tmjoa.cohort.advice import how_to_set, or_set
from tmjoa.cohort.columns import NAMES, header_key, header_words, is_ignored, split_side
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.values import DASHES, EMPTY, FLAGS, PARTS, fold, looks_numeric
from tmjoa.params import CohortSettings

# These are matched against a header's words, joined by spaces.
EXCLUDES = re.compile(
    r"\b(excl|exlu|exculd|withdr|drop|omit|remov|reject|discard|skip|ignor|ineligib|unusable|invalid|delet"
    r"|lost to|opt(ed)? ?out|(leave|left) out|(not|don t) (use|includ)|aus(ge)?schl)|제외|排除|除外"
)
INCLUDES = re.compile(
    r"\b(incl(\b|u)|eligib|consent|usable|enrol)|^(keep|use|used|valid|in study)$"
    r"|^(keep|use|used) (in|for)\b|^qc\b"
)
SPLITS = re.compile(
    r"\b(split|train(ing)?|partition|subset|h[eo]ld ?out)\b"
    r"|^(is |in |for )?(test|testing|val|validation)( set| group| cohort| case| patient)?$"
)
FOLDS = re.compile(r"\bk?folds?\b")
MIRRORS = re.compile(r"\b(mirror|flip)")
AXIS = re.compile(r"(?<!\w)(?:c|pos|coord)?([xyz])\d?(?!\w)")
NOT_A_PLACE = re.compile(r"\b(ray|score|size|spacing|dim|dimension|fov|resolution|y n)\b")
PLACES = re.compile(r"\b(coord|centroid|landmark|fiducial|markup|xyz\b|ijk\b|lps\b|ras\b)")
# And these against its cells.
LEAVE_OUT = r"(patient |pt |(to|should) be |please )?(excluded?|dropped out|drop.?out|do not use)"
SAYS_EXCLUDED = re.compile(
    r"withdr[ae]w|\b(no|not|without|declined|refused) consent|consent (declined|refused|not given)"
    # After a reason it must end its clause, unlike a radiologist's "pain, exclude fracture".
    rf"|^{LEAVE_OUT}|( -+>?|[\u2013\u2014,;.(]) ?{LEAVE_OUT}($|[.,;!)]| (from|due|because))"
)
POINT = re.compile(r"[(\[]?-?\d+\.\d+([,; ]+-?\d+(\.\d+)?){2}[)\]]?")
PROBABILITY = re.compile(r"[01]|0?[.,]\d+|\d(\.\d+)?e-\d+")
FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")

MEANINGS = {
    "exclude": "may say which rows to leave out",
    "include": "may say which rows to keep",
    "split": "may say who trains and who tests",
    "mirrored": "may say which scans are mirror images",
    "centre": "may give the joint's coordinates",
}
# What to do where the column cannot simply be taken for one of ours.
REWRITES = {
    "include": "give the other rows a reason in a column `exclude`",
    "split": "write train, val or test in a column `split`",
    "centre": "give them in LPS millimetres in the columns `x`, `y` and `z`",
}


@dataclass(frozen=True)
class Doubt:
    """An unread column that may decide who takes part, in which part, or where a joint is."""

    header: str
    meaning: str  # a key of MEANINGS
    name: str | None  # ours for it, if it could be read as it stands


def find_doubts(
    table: Table, read: Collection[int], settings: CohortSettings, excluded: Collection[int] = ()
) -> list[Doubt]:
    """`read` are the indices of the columns in use, and `excluded` the rows that are out anyway."""
    kept = [row for line, row in zip(table.lines, table.rows, strict=True) if line not in excluded]
    keys = [header_key(text) for text in table.header]
    doubts = []
    for index in _unread(table, read, settings):
        header = table.title(index)
        cells = {fold(row[index]) for row in kept}
        filled = cells - EMPTY - DASHES
        meaning = _meaning(header, filled, keys) if filled else None
        # `Consent` with a yes in every row changes nothing, and nor does `Withdrawn` with a no.
        if meaning and {FLAGS.get(cell) for cell in cells} != {meaning == "include"}:
            doubts.append(Doubt(header, meaning, _our_name(header, meaning, filled)))
    return doubts


def explain(doubt: Doubt, settings: CohortSettings) -> str:
    ignore = how_to_set(settings, "ignore", [doubt.header])
    if doubt.name:
        use = how_to_set(settings, "columns", {doubt.name: doubt.header})
        fix = f"To read it as `{doubt.name}`, {use}. If it means something else, {ignore}."
    else:
        rewrite = REWRITES.get(doubt.meaning, f"move that into a column `{doubt.meaning}`")
        fix = f"If so, {rewrite}. Then, or if it means something else, {ignore}."
    return f"The column {doubt.header!r} is not read, and {MEANINGS[doubt.meaning]}. {fix}"


def list_unread(
    table: Table, read: Collection[int], settings: CohortSettings, doubts: Sequence[Doubt]
) -> list[Problem]:
    """A note on the other unread columns, and one on each that looks like a misspelling."""
    headers = [
        table.title(index)
        for index in _unread(table, read, settings)
        # A first column without a header holds the row numbers of R or pandas.
        if table.header[index] or (index and any(row[index] for row in table.rows))
    ]
    headers = [text for text in headers if text not in {d.header for d in doubts}]
    absent = sorted(set(NAMES) - {header_key(text) for text in table.header})
    messages = [
        f"The column {text!r} is not read. If it is `{name}`, rename it."
        for text in headers
        for name in difflib.get_close_matches(header_key(text), absent, n=1, cutoff=0.8)
    ]
    if headers:
        names = listing((repr(text[:40]) for text in headers), 100)
        messages.insert(0, f"Columns that are not read: {names}.")
    return [Problem(None, message, fatal=False) for message in messages]


def struck_unread(table: Table, read: Collection[int], settings: CohortSettings) -> list[Problem]:
    """A patient is often struck off by the name alone, which is in no column that is read."""
    unread, lines = set(_unread(table, read, settings)), set(table.lines)
    return [
        Problem(
            line,
            f"is struck through in {table.title(index)!r}. Give a reason in `exclude`, or remove "
            f"the line{or_set(settings, 'ignore', [table.title(index)], 'to keep the row ')}.",
        )
        for line, index in sorted(table.display.struck)
        if line in lines and index in unread
    ]


def _unread(table: Table, read: Collection[int], settings: CohortSettings) -> list[int]:
    indices = range(len(table.header))
    return [i for i in indices if i not in read and not is_ignored(table.title(i), settings)]


def _meaning(header: str, filled: set[str], keys: Sequence[str]) -> str | None:
    words = " ".join(header_words(header))
    numeric = all(map(looks_numeric, filled))
    if all(map(PROBABILITY.fullmatch, filled)) and not filled <= {"0", "1"}:
        return None  # a model's scores, whatever its name
    # Slicer's tables name the axes by their letters.
    lettered = any(
        words in axes and set(axes) <= set(keys) for axes in map(list, ("ras", "lps", "ijk"))
    )
    if numeric and (lettered or (AXIS.search(words) and not NOT_A_PLACE.search(words))):
        return "centre"
    if PLACES.search(words) or all(map(POINT.fullmatch, filled)):
        return "centre"
    if numeric and any(map(FRACTION.fullmatch, filled)):
        return None  # a measurement
    if EXCLUDES.search(words):
        return "exclude"
    if SPLITS.search(words) or (FOLDS.search(words) and "split" not in keys):
        return "split"
    if 2 * sum(bool(SPLITS.search(cell.replace("_", " "))) for cell in filled) >= len(filled):
        return "split"
    if INCLUDES.search(words):
        return "include"
    if MIRRORS.search(words):
        return "mirrored"
    return "exclude" if any(map(SAYS_EXCLUDED.search, filled)) else None


def _our_name(header: str, meaning: str, filled: set[str]) -> str | None:
    words, side = " ".join(header_words(header)), split_side(header)[0]
    axis = AXIS.search(words)
    name = {
        # In a column of remarks, every other remark would exclude its row too.
        "exclude": "exclude" if EXCLUDES.search(words) else None,
        "split": "split" if filled <= PARTS.keys() else None,
        "mirrored": "mirrored" if filled <= FLAGS.keys() else None,
        "centre": axis[1] if axis and not re.search(r"\b(ras|voxel|index)\b", words) else None,
    }.get(meaning)
    return f"{side}_{name}" if name and side and "left out" not in words else name
