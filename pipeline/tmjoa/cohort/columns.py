"""Which of the sheet's headers is which of our columns."""

import difflib
import re
from collections.abc import Mapping, Sequence

from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.values import SIDES
from tmjoa.errors import UserError

NAMES = (
    *("patient", "path", "label", "side", "visit", "date", "site", "scanner", "age", "sex"),
    *("split", "exclude", "x", "y", "z", "landmarks", "mask", "mirrored", "series", "frame"),
    *("synthetic", "caveat"),
)
ALIASES = {
    **dict.fromkeys(("patient_id", "patientid"), "patient"),
    **dict.fromkeys(("scan", "file", "filename", "file_name", "filepath", "file_path"), "path"),
    **dict.fromkeys(("scan_date", "study_date", "studydate"), "date"),
    **dict.fromkeys(("oa", "tmjoa", "tmj_oa"), "label"),
    "laterality": "side",
    "gender": "sex",
    "excluded": "exclude",
}


def header_key(header: str) -> str:
    """The form in which headers are compared: `Patient ID` is `patient_id`."""
    return "_".join(re.findall(r"[^\W_]+", header.casefold()))


def column_name(header: str) -> str | None:
    """Our name for a header, if we have one. A column for one side is `left_NAME`."""
    words = re.sub(r"(_(mm|lps|years|yrs))+$", "", header_key(header)).split("_")
    for side, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
        if side in SIDES and len(side) > 1:
            name = _unsided("_".join(rest) or "label")
            return name and f"{SIDES[side]}_{name}"
    return _unsided("_".join(words))


def _unsided(key: str) -> str | None:
    if reader := re.fullmatch(r"reader(?:_|(?=\d))(.+)", key):
        return f"reader_{reader[1]}"
    return key if key in NAMES else ALIASES.get(key)


def find_columns(
    header: Sequence[str], mapping: Mapping[str, str], *, mapping_required: bool = True
) -> tuple[dict[str, int], list[Problem]]:
    """Each column's index by our name. `mapping` is cohort.columns; "" there ignores a column."""
    keys = [header_key(text) for text in header]
    found: dict[str, list[int]] = {}
    problems = []
    for ours, theirs in mapping.items():
        if (name := column_name(ours)) is None:
            raise UserError(
                f"cohort.columns in params.yaml has the unknown key {ours!r}. Our name goes first, "
                f"as in `patient: Chart No`. Ours are {', '.join(NAMES)}, left, right and reader_*."
            )
        indices = [i for i, key in enumerate(keys) if key and key == header_key(theirs)]
        indices = [i for i in indices if header[i] == theirs] or indices
        if indices or not theirs:
            found[name] = indices
        elif mapping_required:
            message = f"cohort.columns names the column {theirs!r}, which the sheet lacks."
            problems.append(Problem(None, f"{message} {headers_hint(header)}"))
    mapped = {index for indices in found.values() for index in indices}
    free = {i: column_name(text) for i, text in enumerate(header) if i not in mapped}
    for name in dict.fromkeys(free.values()):
        if name and name not in found:
            indices = [i for i in free if free[i] == name]
            found[name] = [i for i in indices if keys[i] == name] or indices
    for name, indices in found.items():
        if len(indices) > 1:
            rivals = listing(repr(header[index]) for index in indices)
            problems.append(Problem(None, f"The columns {rivals} all give `{name}`. Keep one."))
    absent = [name for name in NAMES if name not in found]
    for index in (i for i in free if free[i] is None):
        for name in difflib.get_close_matches(keys[index], absent, n=1, cutoff=0.8):
            message = f"The column {header[index]!r} is not read. If it is `{name}`, rename it."
            problems.append(Problem(None, message, fatal=False))
    return {name: indices[0] for name, indices in found.items() if indices}, problems


def missing_column(name: str, header: Sequence[str]) -> str:
    return (
        f"The sheet has no `{name}` column. Add one, or name yours in params.yaml, as in "
        f"`cohort: {{columns: {{{name}: YOUR HEADER}}}}`. {headers_hint(header)}"
    )


def headers_hint(header: Sequence[str]) -> str:
    return f"Its headers are {listing((repr(text[:40]) for text in header if text), 30)}."
