"""Which of the sheet's headers is which of our columns."""

import re
from collections.abc import Sequence

from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.values import SIDES
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings

NAMES = (
    *("patient", "path", "label", "side", "visit", "date", "site", "scanner", "age", "sex"),
    *("split", "exclude", "x", "y", "z", "landmarks", "mask", "mirrored", "series", "frame"),
    *("allow_gaps", "synthetic", "caveat"),
)
# Our names for the columns that a study names itself. Two of them go before the user's name.
GRADE, FINDING, FINDING_LIST, FURTHER = "grade", "finding ", "list of findings", "column "
ALIASES = {
    **dict.fromkeys(("patient_id", "patientid"), "patient"),
    **dict.fromkeys(("scan", "file", "filename", "file_name", "filepath", "file_path"), "path"),
    **dict.fromkeys(("scan_date", "study_date", "studydate"), "date"),
    **dict.fromkeys(("oa", "tmjoa", "tmj_oa"), "label"),
    "laterality": "side",
    "gender": "sex",
    "excluded": "exclude",
}
# Words that add nothing beside a side: `Right TMJ Grade` is `R Grade`.
JOINT_WORDS = ("tmj", "joint", "condyle", "side")
UNITS = re.compile(r"(_(mm|lps|years|yrs))+$")


def header_key(header: str) -> str:
    """The form in which headers are compared: `Patient ID` is `patient_id`."""
    return "_".join(re.findall(r"[^\W_]+", header.casefold()))


def header_words(header: str) -> list[str]:
    """Like the key's, with `isExcluded` as two words."""
    return header_key(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\b[LR])(?=[A-Z][a-z])", " ", header)).split(
        "_"
    )


def split_side(header: str) -> tuple[str | None, str]:
    """The one side that a header names, and the key of its other words."""
    words = header_words(header)
    named = [word for word in words if word in SIDES]
    # The r of `reader_r` is an initial.
    if len(named) != 1 or (words[0] == "reader" and len(words) == 2 and len(words[1]) == 1):
        return None, header_key(header)
    return SIDES[named[0]], "_".join(w for w in words if w not in (*named, *JOINT_WORDS))


def column_name(header: str) -> str | None:
    """Our name for a header, if we have one. A column for one side is `left_NAME`."""
    side, key = split_side(header)
    name = _name_of_key(UNITS.sub("", key) or ("label" if side else ""))
    return f"{side}_{name}" if side and name else name


def without_side(name: str) -> str:
    """One of our names, without the `left_` or `right_` that a column for one side has."""
    return name.removeprefix("left_").removeprefix("right_")


def _name_of_key(key: str) -> str | None:
    if reader := re.fullmatch(r"reader(?:_|(?=\d))(.+)", key):
        return f"reader_{reader[1]}"
    return key if key in NAMES else ALIASES.get(key)


def is_named(name: str) -> bool:
    """Whether this is our name for a column that the study has named itself."""
    return name.startswith((GRADE, FINDING, FINDING_LIST, FURTHER))


def is_ignored(header: str, settings: CohortSettings) -> bool:
    """Whether the user has said that this column is not to be read."""
    if any(header_key(header) == header_key(text) for text in settings.ignore):
        return True
    blanked = {column_name(ours) for ours, theirs in settings.columns.items() if not theirs}
    return column_name(header) in blanked - {None}


def mapped_columns(header: Sequence[str], name: str, theirs: str) -> dict[str, list[int]]:
    """The columns that `name: theirs` stands for. `label: Grade` covers `R Grade` and `L Grade`."""
    same = [i for i, text in enumerate(header) if text and header_key(text) == header_key(theirs)]
    if same:
        return {name: [i for i in same if header[i] == theirs] or same}
    found: dict[str, list[int]] = {}
    wanted_side, wanted = split_side(theirs)
    wanted = "_".join(word for word in wanted.split("_") if word not in JOINT_WORDS)
    for index, (side, key) in enumerate(map(split_side, header)):
        if side and key == wanted and wanted_side == side:
            found.setdefault(name, []).append(index)
        elif side and key == wanted and not wanted_side and not split_side(name)[0]:
            found.setdefault(f"{side}_{name}", []).append(index)
    return found


def find_columns(
    header: Sequence[str], settings: CohortSettings, *, mapping_required: bool = True
) -> tuple[dict[str, int], list[Problem]]:
    """Each column's index by our name: from `settings.columns`, or else from its header."""
    found: dict[str, list[int]] = {}
    problems = []
    for ours, theirs in settings.columns.items():
        if (name := column_name(ours)) is None and ours in (*settings.targets, *settings.clinical):
            continue  # `named_columns` finds it
        if name is None:
            raise UserError(
                f"The column mapping has the unknown key {ours!r}. Our name goes first and your "
                f"header second. Ours are {', '.join(NAMES)}, left, right and reader_*."
            )
        if theirs and (mapped := mapped_columns(header, name, theirs)):
            found |= mapped
        elif theirs and mapping_required:
            message = f"`{ours}` is mapped to the column {theirs!r}, which the sheet lacks."
            fix = how_to_set(settings, "columns", {ours: "YOUR HEADER"})
            problems.append(
                Problem(None, f"{message} Restore it, or {fix}. {headers_hint(header)}")
            )
    taken = {index for indices in found.values() for index in indices}
    keys = [header_key(text) for text in header]
    # Without its partner, `R` or `L` is more likely an axis than a side.
    lone = {"l", "r"} if not {"l", "r"} <= set(keys) else set()
    free = {
        index: column_name(text)
        for index, text in enumerate(header)
        if index not in taken and keys[index] not in lone and not is_ignored(text, settings)
    }
    for name in dict.fromkeys(free.values()):
        if name and name not in found:
            indices = [i for i in free if free[i] == name]
            found[name] = [i for i in indices if keys[i] == name] or indices
    for name, indices in found.items():
        if len(indices) > 1:
            rivals = listing(repr(header[index]) for index in indices)
            problems.append(Problem(None, f"The columns {rivals} all give `{name}`. Keep one."))
    return {name: indices[0] for name, indices in found.items()}, problems


def missing_column(name: str, header: Sequence[str], settings: CohortSettings) -> str:
    fix = how_to_set(settings, "columns", {name: "YOUR HEADER"})
    return f"The sheet has no `{name}` column. Add one, or {fix}. {headers_hint(header)}"


def headers_hint(header: Sequence[str]) -> str:
    return f"Its headers are {listing((repr(text[:40]) for text in header if text), 30)}."
