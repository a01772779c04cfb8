"""Whether each row has its own patient's scan, and whether two ids are one person."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.columns import JOINT_WORDS
from tmjoa.cohort.matching import named_owners
from tmjoa.cohort.name_words import words, words_with_sides
from tmjoa.cohort.paths import loosely
from tmjoa.cohort.rows import Problem, Row, ScanInFile, group_rows
from tmjoa.cohort.values import SIDES, fold
from tmjoa.params import CohortSettings

# What anonymisers write in place of every id.
PLACEHOLDER_ID = re.compile(r"(anon\D*|unknown|none|null|n/?a|removed|patient|no ?id|x+)?[\W_0]*")
MAX_IDS_OF_ONE_PERSON = 5  # a DICOM id under more of the sheet's ids is an anonymiser's
# Where fewer scans than this name any patient of the sheet, they are numbered in some other way,
# and those that do so match by chance. A column shifted in a sheet of three still reaches it.
MIN_SHARE_NAMED = 2 / 3
# An L or R in the ids that fits fewer rows' sides than this stands for something else, as a site.
MIN_SHARE_OWN_SIDE = 0.8
# Plain numbers up to 99 also count visits, series and files, so in a path they name nobody.
DISTINCT_ID = re.compile(r"\d{3}|[^\W\d_].*\d|\d.*[^\W\d_]")


def id_parts(text: str) -> tuple[str, ...]:
    """An id without what typing and spreadsheets change: `P-007` is `p7`, and `42.0` is `0042`."""
    parts = re.findall(r"\d+|[^\W\d_]+", loosely(fold(text)))
    return tuple(part.lstrip("0") or "0" for part in parts)


def check_dicom_ids(
    rows: Sequence[Row], dicom_ids: Mapping[ScanInFile, str], settings: CohortSettings
) -> list[Problem]:
    """Scans whose header names another patient of the sheet, and ids that share a header's id."""
    ids = {loosely(row.patient): row.patient for row in rows}
    similar = group_rows(rows, lambda row: id_parts(row.patient))
    described = [row for row in rows if row.scan in dicom_ids and row.exclude is None]
    everyone = {row.patient for row in described}
    personal = {
        dicom_id: same
        for dicom_id, same in group_rows(described, lambda r: dicom_ids[r.scan]).items()
        if not _is_constant(dicom_id, len({row.patient for row in same}), len(everyone))
    }

    def owner(row: Row, dicom_id: str) -> str | None:
        if loosely(dicom_id) in ids:
            return ids[loosely(dicom_id)]
        alike = {each.patient for each in similar.get(id_parts(dicom_id), ())}
        return row.patient if row.patient in alike else min(alike, default=None)

    owners = [(row, owner(row, dicom_id)) for dicom_id, same in personal.items() for row in same]
    problems = _wrong_owners(owners, "DICOM header", settings)
    stopped = {problem.line for problem in problems}
    for dicom_id, (first, *rest) in personal.items():
        for row in rest:
            if row.patient != first.patient and not stopped & {row.line, first.line}:
                message = (
                    f"patient {row.patient!r} and patient {first.patient!r} in row {first.line} "
                    f"have the same DICOM patient id, {dicom_id!r}. If they are one person, give "
                    "them one id, or that person may be both trained and tested on."
                )
                slip = id_parts(row.patient) == id_parts(first.patient)
                problems.append(Problem(row.line, message, fatal=slip))
    return problems


def check_file_names(rows: Sequence[Row], settings: CohortSettings) -> list[Problem]:
    """Scans that are named after another patient of the sheet."""
    ids = {words(row.patient): row.patient for row in rows if DISTINCT_ID.search(row.patient)}
    rows = [row for row in rows if row.exclude is None]
    if not ids or len({row.path.anchor for row in rows}) != 1:
        return []
    depth = len(Path(os.path.commonpath([row.path.parent for row in rows])).parts)
    owners: list[tuple[Row, str | None]] = []
    for row in rows:
        names, own = [words(part) for part in row.path.parts[depth:]], words(row.patient)
        named = next((ids[key] for key in named_owners(names, ids)), None)
        # Its own id anywhere in the path vouches for a scan, unless it only starts a longer id.
        mentioned = any(name[n : n + len(own)] == own for name in names for n in range(len(name)))
        longer = named and words(named)[: len(own)] == own
        owners.append((row, row.patient if mentioned and not longer else named))
    return _wrong_owners(owners, "name", settings)


def check_similar_ids(rows: Sequence[Row]) -> Iterator[Problem]:
    """Ids such as `0042` and `42` are two patients, unless more than the id is alike."""
    rows = [row for row in rows if row.exclude is None]
    for similar in group_rows(rows, lambda row: id_parts(row.patient)).values():
        seen: dict[Hashable, Row] = {}
        for row in similar if len({loosely(row.patient) for row in similar}) > 1 else ():
            for what, value in _signs_of_one_person(row).items():
                first = seen.setdefault((what, value), row)
                if loosely(first.patient) != loosely(row.patient) and first.path != row.path:
                    yield Problem(
                        row.line,
                        f"patient {row.patient!r} looks like patient {first.patient!r} in row "
                        f"{first.line}, and has the same {what}. Spell one patient one way (a "
                        "spreadsheet drops leading zeros), or give two clearly different ids.",
                    )
                    break


def check_ids_of_joints(rows: Sequence[Row]) -> Iterator[Problem]:
    """Ids such as `0042_R` and `0042_L`, which name one person's joints and not two people."""
    rows = [row for row in rows if row.exclude is None and row.side]
    parts = {row.patient: id_parts(" ".join(words_with_sides(row.patient))) for row in rows}
    sided = {patient: {SIDES[p] for p in own if p in SIDES} for patient, own in parts.items()}
    agreeing = [row.side in sided[row.patient] for row in rows if sided[row.patient]]
    if sum(agreeing) < MIN_SHARE_OWN_SIDE * len(agreeing):
        return

    def person(row: Row) -> tuple[str, ...]:
        return tuple(p for p in parts[row.patient] if p not in SIDES and p not in JOINT_WORDS)

    for first, *others in group_rows(filter(person, rows), person).values():
        for row in others:
            if sided[row.patient] != sided[first.patient]:
                yield Problem(
                    row.line,
                    f"patient {row.patient!r} and patient {first.patient!r} in row {first.line} "
                    "differ only in the side. Give both joints the person's id, or that person "
                    "counts as two, and may be both trained and tested on. "
                    "Give two people clearly different ids.",
                )


def _signs_of_one_person(row: Row) -> dict[str, Hashable]:
    signs: dict[str, Hashable] = {}
    if row.date and row.age is not None:
        signs["date, age and sex"] = row.date, row.age, row.sex
    own = id_parts(row.patient)
    for part in row.path.parts[-2:]:
        if id_parts(part)[: len(own)] == own:
            signs["id in its scan's name"] = words(part)[: len(words(row.patient))]
    return signs


def _is_constant(dicom_id: str, patients: int, all_patients: int) -> bool:
    most = patients > 2 and 2 * patients > all_patients
    return (
        most
        or patients > MAX_IDS_OF_ONE_PERSON
        or bool(PLACEHOLDER_ID.fullmatch(loosely(dicom_id)))
    )


def _wrong_owners(
    owners: Sequence[tuple[Row, str | None]], where: str, settings: CohortSettings
) -> list[Problem]:
    """`owners` gives each row with the sheet's patient whom its scan names, if any."""
    if sum(owner is not None for _, owner in owners) < MIN_SHARE_NAMED * len(owners):
        return []
    escape = how_to_set(settings, "compare_ids", "false")
    return [
        Problem(
            row.line,
            f"patient {row.patient!r} has a scan whose {where} says that it is patient "
            f"{owner!r}, who is in this sheet too. Correct the path or the id; a column may have "
            f"been shifted, or sorted alone. If the scans were given new numbers, {escape}.",
        )
        for row, owner in owners
        if owner and loosely(owner) != loosely(row.patient)
    ]
