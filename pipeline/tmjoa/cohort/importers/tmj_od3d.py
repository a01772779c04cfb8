"""TMJ-OD3D: a DICOM series for each patient, and boxes with findings for each joint."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from tmjoa.cohort.importers.imported import Imported, write_cohort
from tmjoa.errors import UserError
from tmjoa.imaging.box import JOINT_RADIUS_MM
from tmjoa.imaging.files import reading
from tmjoa.imaging.series import choose_series, dicom_images
from tmjoa.imaging.stack import GAP_STEPS
from tmjoa.parallel import map_tasks

FINDINGS = ("normal", "erosion", "sclerosis", "cyst", "flattening", "osteophyte", "other")
OSTEOARTHRITIS = frozenset(range(1, 6))
SIDES = {"R": "right", "L": "left"}
LABEL = re.compile(r"([0-6](?:[,\N{FULLWIDTH COMMA}][0-6])*)-([LR])-(\d+)-(\d+)")

Cells = dict[str, Any]


@dataclass(frozen=True)
class Box:
    findings: frozenset[int]
    column: float  # of its centre
    row: float
    instance: float  # on the scale of InstanceNumber


def import_cohort(source: Path, folder: Path, finding: int | None = None) -> Imported:
    """List the labelled joints under `source` in `folder`/cohort.csv. No scan is copied.

    A joint is positive if it has `finding` (1 to 6, see `FINDINGS`), by default any of 1 to 5.
    Only a box's centre is kept, because its size may betray the label.
    """
    if finding is not None and finding not in range(1, len(FINDINGS)):
        choices = ", ".join(f"{n} {name}" for n, name in enumerate(FINDINGS) if n)
        raise UserError(f"There is no finding {finding}. Choose one of: {choices}.")
    named = (p for p in source.resolve().rglob("TMJ*") if re.fullmatch(r"TMJ\d+", p.name))
    patients = sorted(p for p in named if p.is_dir() and not (p / p.name).is_dir())
    target = OSTEOARTHRITIS if finding is None else frozenset({finding})
    results = map_tasks(lambda patient: _read_patient(patient, target), patients, "Reading labels")
    names = ", ".join(FINDINGS[number] for number in sorted(target))
    caveat = f"TMJ-OD3D: a joint is positive if its annotation lists any of: {names}."
    rows = [row | {"caveat": caveat} for found, _ in results for row in found]
    notes = [note for _, found in results for note in found]
    if not rows:
        raise UserError(
            f"{source} holds no labelled joint. Name the folder that holds TMJ00001 and the "
            f"others, each with its DICOM files and L-label.json. {' '.join(notes[:2])}".strip()
        )
    return write_cohort(folder, rows, notes)


def _read_patient(folder: Path, target: frozenset[int]) -> tuple[list[Cells], list[str]]:
    try:
        with reading(folder), dicom_images(folder) as images:
            headers = [image.header for image in choose_series(images, None)]
            slices = {int(header.InstanceNumber): header for header in headers}
    except UserError as error:
        return [], [f"{folder.name} is left out: {error}"]
    rows, notes = [], []
    for letter, side in SIDES.items():
        joint = f"{folder.name} {side}"
        files = sorted(folder.glob(f"[{letter}{letter.lower()}][-_ ][Ll]abel.json"))
        if not files:
            notes.append(f"{joint} is left out: it has no label file, which does not mean normal.")
            continue
        row: Cells = {"patient": folder.name, "path": folder, "label": None, "side": side}
        try:
            boxes = [box for file in files for box in _read_boxes(file, letter)]
            centre = np.mean([_centre_lps(box, slices) for box in boxes], axis=0)
            row |= dict(zip("xyz", centre.round(2).tolist(), strict=True))
            findings = {finding for box in boxes for finding in box.findings}
            row["label"] = _label(findings, target)
            if 0 in findings and len(findings) > 1:
                notes.append(f"{joint} is marked normal and also has findings, which are believed.")
            _refuse_gap(centre, slices)
        except ValueError as error:
            row["exclude"] = str(error)
            notes.append(f"{joint} is excluded: {error}.")
        rows.append(row | _demographics(headers[0]))
    x_mm = {row["side"]: row["x"] for row in rows if "x" in row}
    if len(x_mm) == 2 and x_mm["left"] <= x_mm["right"]:
        notes.append(f"{folder.name}: the box marked L is not on the patient's left. Look at it.")
    return rows, notes


def _read_boxes(file: Path, letter: str) -> list[Box]:
    """All boxes of a joint. One malformed box spoils it, as that may be the one with a lesion."""
    try:
        content = json.loads(file.read_bytes())
        holders = [content, *(content.get("frames") or ())]
        shapes = [shape for holder in holders for shape in holder.get("shapes") or ()]
        drawn = [(str(s["label"]), np.array(s["points"], float).reshape(2, 2)) for s in shapes]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{file.name} does not hold boxes with a label and two points") from error
    if not drawn:
        raise ValueError(f"{file.name} holds no box")
    boxes = []
    for label, corners in drawn:
        parts = LABEL.fullmatch(label.replace(" ", "").upper())
        if not parts or not np.isfinite(corners).all():
            raise ValueError(f"the box {label!r} is malformed")
        if parts[2] != letter:
            raise ValueError(f"the box {label!r} in {file.name} names the other side")
        middle = (int(parts[3]) + int(parts[4])) / 2
        column, row = corners.mean(axis=0)
        boxes.append(Box(frozenset(map(int, parts[1][::2])), column, row, middle))
    return boxes


def _centre_lps(box: Box, slices: dict[int, Dataset]) -> NDArray[np.float64]:
    """By the slices' own positions, so that missing ones shift nothing."""
    numbers = sorted(slices)
    header = slices[numbers[0]]
    inside = 0 <= box.column <= header.Columns and 0 <= box.row <= header.Rows
    if not (inside and numbers[0] <= box.instance <= numbers[-1]):
        raise ValueError("a box's centre lies outside the scan")
    try:
        positions = np.array([slices[n].ImagePositionPatient for n in numbers], float)
        along_row, down_column = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        row_step_mm, column_step_mm = map(float, header.PixelSpacing)
    except (AttributeError, TypeError) as error:
        raise ValueError("its slices do not give their position") from error
    corner = np.array([np.interp(box.instance, numbers, axis) for axis in positions.T])
    offset = along_row * box.column * column_step_mm + down_column * box.row * row_step_mm
    return np.asarray(corner + offset, np.float64)


def _label(findings: set[int], target: frozenset[int]) -> int:
    if target == OSTEOARTHRITIS and not findings & target and findings != {0}:
        raise ValueError("its only finding is 'other', which is neither normal nor osteoarthritis")
    return int(bool(findings & target))


def _refuse_gap(centre_lps: NDArray[np.float64], slices: dict[int, Dataset]) -> None:
    """A study would stop at slices that are missing through the joint, so exclude it now."""
    headers = [slices[number] for number in sorted(slices)]
    normal = np.cross(*np.array(headers[0].ImageOrientationPatient, float).reshape(2, 3))
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    heights_mm = np.unique((positions - centre_lps) @ normal)
    steps_mm = np.diff(heights_mm)
    near = np.maximum(heights_mm[:-1], -heights_mm[1:]) < JOINT_RADIUS_MM
    if near.any() and steps_mm[near].max() > GAP_STEPS * np.median(steps_mm):
        raise ValueError("slices are missing through the joint")


def _demographics(header: Dataset) -> Cells:
    sex, age = header.get("PatientSex"), re.fullmatch(r"(\d+)Y", str(header.get("PatientAge")))
    cells: Cells = {"sex": sex} if sex in ("F", "M") else {}
    return cells | ({"age": int(age[1])} if age and 0 < int(age[1]) <= 120 else {})
