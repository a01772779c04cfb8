"""A first sheet for a folder of scans: a row for each joint, and no labels."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.folders import scans_in
from tmjoa.cohort.identity import PLACEHOLDER_ID
from tmjoa.cohort.paths import loosely
from tmjoa.cohort.side_names import named_side, shows_one_joint
from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.imaging.header import header_or_blank
from tmjoa.imaging.modality import Modality
from tmjoa.imaging.placement import SIDES
from tmjoa.parallel import map_tasks

NAME = "tmjoa-sheet.csv"
NUMBERED = re.compile(r"[^\W\d_]*\d+")  # such as P01 in P01pre
SIDE_WORD = re.compile(r"left|right|(?<![^\W\d_])(l|r|lt|rt)(?![^\W\d_])", re.IGNORECASE)
SUFFIX = re.compile(r"(\.nii|\.tar)?\.(7z|[a-z]\w{1,3})$", re.IGNORECASE)
MOST_SCANS = 8  # of one person; a number that more scans share is a year or a visit


def sheet_for(folder: Path, modality: Modality) -> Path:
    """Write it into `folder`, unless an earlier call has."""
    folder, sheet = folder.resolve(), folder / NAME
    if sheet.exists():
        return sheet
    scans = scans_in(folder, flat=modality.flat)
    if scans == [folder]:
        raise UserError(
            f"{folder} holds no scans, or only one. Name the folder that holds them all."
        )

    def sides(scan: Path) -> Sequence[str | None]:
        named = named_side(scan, within=folder)
        if modality.per_joint and not shows_one_joint(scan, None, flat=modality.flat):
            return SIDES
        return [named if not modality.merges_joints else None]

    found = zip(
        _patients(scans, folder), scans, map_tasks(sides, scans, "Reading scans"), strict=True
    )
    rows = [
        [patient, scan.relative_to(folder).as_posix(), side, None]
        for patient, scan, own in found
        for side in own
    ]
    try:
        write_csv(sheet, ["patient", "path", "side", "label"], rows)
    except OSError as error:
        raise UserError(f"Cannot write {sheet}: {error.strerror}.") from None
    return sheet


def _patients(scans: Sequence[Path], folder: Path) -> list[str]:
    """The id in each scan's header or, where anonymising has made those alike, in its path."""
    ids = [header.patient_id or "" for header in map_tasks(header_or_blank, scans, None)]
    ids = ["" if PLACEHOLDER_ID.fullmatch(loosely(each)) else each for each in ids]
    telling = len(set(filter(None, ids))) > 1
    paths = (SUFFIX.sub("", str(scan.relative_to(folder))) for scan in scans)
    texts = [SIDE_WORD.sub(" ", path) for path in paths]
    counts = Counter(number for text in texts for number in set(NUMBERED.findall(text)))

    def named(text: str) -> str:
        rare = (number for number in NUMBERED.findall(text) if counts[number] <= MOST_SCANS)
        parts = re.findall(r"[^\W_]+", NUMBERED.sub(" ", text)) or re.findall(r"[^\W_]+", text)
        return next(rare, "-".join(parts))

    pairs = zip(ids, map(named, texts), strict=True)
    return [own if own and telling else name for own, name in pairs]
