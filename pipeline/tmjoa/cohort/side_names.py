"""What a scan's name says about its side."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from tmjoa.cohort.columns import JOINT_WORDS
from tmjoa.cohort.matching import PICTURE_SUFFIXES
from tmjoa.cohort.name_words import words_beside
from tmjoa.cohort.rows import Problem, Row, group_rows
from tmjoa.cohort.values import SIDES
from tmjoa.errors import UserError
from tmjoa.imaging.files import reading
from tmjoa.imaging.volume import Side
from tmjoa.parallel import map_tasks

MIRRORED = re.compile(r"(?<![a-z])(?<!not.)(mirror|flip)", re.IGNORECASE)
FOLDER_WORDS = (*JOINT_WORDS, "joints", "condyles", "tmjs", "scans", "cbct")


def named_side(path: Path, patient: str = "", within: Path | None = None) -> Side | None:
    """The one side in the scan's own name or, failing that, in its folder's.

    The words of the `patient`'s id are passed over, and so is the name of the folder `within`.
    """
    name, folder = (words_beside(part, patient) for part in (path.name, path.parent.name))
    # A folder such as `left_out` says nothing about sides.
    plain = all(word in SIDES or word in FOLDER_WORDS or not word.isalpha() for word in folder)
    for found in (name, folder if plain and path.parent != within else []):
        # Beside a whole word, a letter is someone's initial.
        named = [word for word in found if word in SIDES]
        if sides := {SIDES[word] for word in [w for w in named if len(w) > 1] or named}:
            return None if len(sides) > 1 else "left" if "left" in sides else "right"
    return None


def says_mirrored(path: Path) -> bool:
    return bool(MIRRORED.search(path.name))


def shows_one_joint(path: Path, series: str | None, *, flat: bool) -> bool:
    """Whether a side in this scan's name can be about the scan. A head's may be about the pain."""
    if flat and path.suffix.lower() in PICTURE_SUFFIXES:
        return True
    from tmjoa.imaging.centres import is_single_joint
    from tmjoa.imaging.read import read_volume
    from tmjoa.imaging.series import dicom_images

    try:
        if not flat:
            return is_single_joint(read_volume(path, series))
        with reading(path), dicom_images(path) as images:
            return sum(image.frames for image in images) == 1  # several name their own views
    except UserError:  # reported where the scan is cut
        return False


def side_conflict(
    path: Path, named: Side | None, side: Side | None, mirrored: bool | None
) -> str | None:
    """How a one-joint scan's name contradicts what was said of it. `mirrored` may be unsaid."""
    if not (named and side):
        return None
    # A mirror image may be named after the side that it now looks like.
    if named != side and (says_mirrored(path) or not mirrored):
        return (
            f"is given as the {side} joint, but its name says {named}. Correct the side or the "
            "name. If the file is a mirror image, keep the patient's own side and set `mirrored`."
        )
    if says_mirrored(path) and mirrored is None:
        return (
            "is named as a mirror image, and would be mirrored the wrong way. Set `mirrored` if "
            "it is one. If not, rename it or write no in that column."
        )
    return None


def check_side_names(
    rows: Sequence[Row], folder: Path, *, flat: bool, mirroring_stated: Collection[int]
) -> list[Problem]:
    """One-joint scans whose name contradicts their row. Only such a row's scan is opened."""
    suspects = []
    for same in group_rows(rows, lambda row: (row.path, row.series)).values():
        # A scan that is listed for both joints is a head, or is refused where it is cut.
        for row in same if len({row.side for row in same}) == 1 else ():
            named = named_side(row.path, row.patient, folder)
            mirrored = row.mirrored if row.line in mirroring_stated else None
            if conflict := side_conflict(row.path, named, row.side, mirrored):
                suspects.append((row, conflict))
    single = map_tasks(
        lambda row: shows_one_joint(row.path, row.series, flat=flat),
        [row for row, _ in suspects],
        "Checking sides",
    )
    return [
        Problem(row.line, f"the scan {row.path.name!r} {conflict}")
        for (row, conflict), one_joint in zip(suspects, single, strict=True)
        if one_joint
    ]
