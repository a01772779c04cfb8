"""A first sheet for a folder of scans: a row for each joint, and no labels."""

import re
from collections.abc import Sequence
from pathlib import Path

from tmjoa.cohort.folders import scans_in
from tmjoa.cohort.side_names import TRAILING_LETTER, named_side, shows_one_joint
from tmjoa.cohort.table import write_csv
from tmjoa.errors import UserError
from tmjoa.imaging.header import read_header
from tmjoa.imaging.modality import Modality
from tmjoa.imaging.placement import SIDES
from tmjoa.parallel import map_tasks

NAME = "tmjoa-sheet.csv"
# Up to the end of the first word with a digit: P01 of P01_2019_left, and sub-01 of sub-01_ses-2.
NUMBERED = re.compile(r".*?\d[^\W_]*")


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
    ids = map_tasks(_header_id, scans, None)
    telling = len(set(filter(None, ids))) > 1
    return [
        own if own and telling else _named_patient(scan.relative_to(folder))
        for own, scan in zip(ids, scans, strict=True)
    ]


def _header_id(scan: Path) -> str | None:
    try:
        return read_header(scan).patient_id
    except UserError:  # reported where the scan is read
        return None


def _named_patient(path: Path) -> str:
    stem = path.name.partition(".")[0]
    for part in (*path.parts[:-1], stem):
        if numbered := NUMBERED.match(TRAILING_LETTER.sub(" ", part)):
            return numbered[0]
    return re.sub(
        r"(?i)[\W_]*(?<![a-z])(left|right)(?![a-z])", "", "/".join([*path.parts[:-1], stem])
    )
