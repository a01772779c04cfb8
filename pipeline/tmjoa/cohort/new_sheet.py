"""A first sheet for a folder of scans: a row for each joint, and no labels."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.folders import scans_in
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
    ids = [header.patient_id for header in map_tasks(header_or_blank, scans, None)]
    telling = len(set(filter(None, ids))) > 1
    paths = [scan.relative_to(folder) for scan in scans]
    texts = [SIDE_WORD.sub(" ", str(p.with_name(p.name.partition(".")[0]))) for p in paths]
    numbers = [NUMBERED.findall(text) for text in texts]
    counts = Counter(number for own in numbers for number in set(own))

    def named(text: str, own: list[str]) -> str:
        rare = (number for number in own if counts[number] <= MOST_SCANS)
        return next(rare, "-".join(re.findall(r"[^\W_]+", text)))

    pairs = zip(ids, map(named, texts, numbers, strict=True), strict=True)
    return [own if own and telling else name for own, name in pairs]
