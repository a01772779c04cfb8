"""What the text in a cell means. A parser's ValueError continues the sentence `side 'x' ...`."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations

from tmjoa.cohort.advice import how_to_set, or_set
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings


def _spellings[T](meanings: Mapping[str, T]) -> dict[str, T]:
    return {word: value for words, value in meanings.items() for word in words.split(", ")}


# How R, pandas, SQL and Excel write an empty cell.
EMPTY = frozenset({"", "na", "n/a", "nan", "null", "<na>", "#n/a", "nat"})
DASHES = frozenset({"-", "--", "\N{EN DASH}", "\N{EM DASH}"})

KEPT = ("none", "nil", "keep", "include", "included", "not excluded")  # in the column `exclude`

FLAGS = _spellings({"1, yes, y, true, t": True, "0, no, n, false, f": False})
SIDES = _spellings({"left, l, lt": "left", "right, r, rt": "right"})
SEXES = _spellings({"f, female, woman": "F", "m, male, man": "M", "o, other, u, unknown": None})
PARTS = _spellings(
    {"train, training": "train", "val, valid, validation": "val", "test, testing": "test"}
)
LABELS = {word: int(flag) for word, flag in FLAGS.items()} | _spellings(
    {
        "oa, tmjoa, tmj oa, tmj-oa, osteoarthritis, positive, pos, present": 1,
        "normal, healthy, control, non-oa, no oa, negative, neg, absent": 0,
    }
)
ASIDE = -1  # in place of a label that is left out
INDETERMINATE = "indeterminate"
# Grades that are not numbers, from the lowest up.
SCALES = (
    ("0", "i", "ii", "iii", "iv", "v"),
    ("none", "minimal", "mild", "moderate", "severe"),
)
GRADE_PREFIX = re.compile(r"^(grade|gr\.?|g|stage|score) ?(?=\d|[iv]+$)")

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u2019])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
WHOLE = re.compile(r"(\d+)[.,]0*")


def fold(text: str) -> str:
    """The form in which spellings are compared: `Lt.` is `lt`, and `1.0` is `1`."""
    text = unicodedata.normalize("NFKC", text)
    whole = WHOLE.fullmatch(text)
    return whole[1] if whole else " ".join(text.casefold().split()).removesuffix(".")


def one_of[T](spellings: Mapping[str, T], expected: str) -> Callable[[str], T]:
    def parse(text: str) -> T:
        if fold(text) not in spellings:
            raise ValueError(f"is not understood. Write {expected}.")
        return spellings[fold(text)]

    return parse


def parse_patient(text: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
        raise ValueError(
            "is a long number that a spreadsheet has rounded. Format the column as text and "
            "enter the ids again."
        )
    return unicodedata.normalize("NFC", text)  # so that a sheet saved on macOS keeps its split


def parse_exclude(text: str) -> str | None:
    """The reason for leaving a row out, or None where the cell says not to."""
    return None if FLAGS.get(fold(text)) is False or fold(text) in KEPT else text


def parse_frame(text: str) -> int:
    if not fold(text).isdecimal() or int(fold(text)) < 1:
        raise ValueError("is not a frame number. The first frame is 1.")
    return int(fold(text))


def parse_age(text: str) -> float:
    years = re.sub(r" ?(y|yrs?|years?)$", "", fold(text)).replace(",", ".")
    if not NUMBER.fullmatch(years) or not 0 <= float(years) <= 120:
        raise ValueError("is not an age. Write years, from 0 to 120, or leave it empty.")
    return float(years)


def number_parser(column: Iterable[str], delimiter: str | None) -> Callable[[str], float]:
    """A parser for one column, whose other cells settle what `1,234` and `1.234` mean."""
    marks = {
        max(".,", key=cell.rfind)
        for cell in map(_plain, column)
        if ("." in cell or "," in cell) and not DECIMAL_OR_THOUSANDS.fullmatch(cell)
    }

    def parse(cell: str) -> float:
        text = _plain(cell)
        if DECIMAL_OR_THOUSANDS.fullmatch(text):
            # Semicolons part the cells where the comma is the decimal mark.
            usual = {".", ","} if delimiter == ";" else {"."}
            if text[-4] not in (marks or usual):
                raise ValueError(
                    "could hold a decimal mark or a thousands separator. Write it with a "
                    "decimal point and no separator, as in the rest of the column."
                )
        elif grouped := GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        text = text.replace(",", ".")
        if not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise ValueError("is not a number.")
        return float(text) / 100 if cell.endswith("%") else float(text)

    return parse


def looks_numeric(cell: str) -> bool:
    text = _plain(cell)
    return bool(NUMBER.fullmatch(text.replace(",", ".")) or GROUPED.fullmatch(text))


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell)  # full-width digits and no-break spaces
    return text.replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()


def grade_key(text: str) -> str:
    """The form in which labels are compared: `Grade 2` is `2`."""
    return GRADE_PREFIX.sub("", fold(text))


def label_meanings(settings: CohortSettings) -> dict[str, int]:
    """The usual spellings, and the grades or findings that the study lists, by `grade_key`."""
    positive = {grade_key(str(value)) for value in settings.positive or ()}
    negative = {grade_key(str(value)) for value in settings.negative or ()}
    aside = {grade_key(str(value)) for value in settings.leave_out}
    lists = {"positive": positive, "negative": negative, "leave_out": aside}
    for first, second in combinations(lists, 2):
        if both := lists[first] & lists[second]:
            raise UserError(f"`{first}` and `{second}` both list {min(both)!r}. Keep it in one.")
    grades = [int(value) for value in positive if value.isdecimal()]
    meanings = LABELS | {INDETERMINATE: ASIDE}
    # On the study's own scale, 0 and 1 are grades like any other. An empty list of positive
    # grades is a question that is still open.
    if grades or "1" in negative or settings.positive == ():
        del meanings["0"], meanings["1"]
    if not negative:
        # Only the lower grades: a higher number may well be a code for "unknown".
        negative = {str(grade) for grade in range(min(*grades, 100))} if grades else set()
        for scale in SCALES:
            negative.update(scale[: min(map(scale.index, positive & set(scale)), default=0)])
    meanings |= dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    return meanings | dict.fromkeys(aside, ASIDE)


def label_parser(settings: CohortSettings) -> Callable[[str], int]:
    meanings = label_meanings(settings)
    if settings.positive:
        lists = how_to_set(settings, "negative", ["VALUE", "VALUE"])
        fix = (
            f"Correct it, add it to the positive values, or {lists} with all the negative ones. "
            f"To leave such cases out, {how_to_set(settings, 'leave_out', ['VALUE'])}."
        )
    else:
        purpose = "say which grades or findings are positive: for example, "
        fix = f"Write 1 or 0{or_set(settings, 'positive', [2, 3], purpose)}."

    def parse(text: str) -> int:
        if grade_key(text) in meanings:
            return meanings[grade_key(text)]
        findings = split_findings(text)
        if settings.positive and all(finding in meanings for finding in findings):
            return max((meanings[finding] for finding in findings), key=(0, ASIDE, 1).index)
        raise ValueError(f"is neither positive nor negative. {fix}")

    return parse


def split_findings(text: str) -> list[str]:
    return [grade_key(finding.strip()) for finding in re.split(r"[,;+/|&]", text)]
