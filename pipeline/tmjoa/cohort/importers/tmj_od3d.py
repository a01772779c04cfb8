"""TMJ-OD3D: a DICOM series for each patient, and boxes with findings for each joint."""

import json
import re
import unicodedata
from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from tmjoa.cohort.importers.imported import Cells, Imported, write_cohort
from tmjoa.cohort.importers.tmj_od3d_metadata import Listed, read_metadata
from tmjoa.cohort.rows import listing
from tmjoa.cohort.values import INDETERMINATE
from tmjoa.errors import UserError
from tmjoa.imaging.box import JOINT_RADIUS_MM
from tmjoa.imaging.files import reading
from tmjoa.imaging.series import choose_series, dicom_images
from tmjoa.imaging.stack import GAP_STEPS
from tmjoa.parallel import map_tasks

FINDINGS = ("normal", "erosion", "sclerosis", "cyst", "flattening", "osteophyte", "other")
BONE_CHANGES = frozenset(range(1, 6))
DC_TMD = frozenset({1, 3, 5})
SIDES = {"R": "right", "L": "left"}
# Findings, the side if any, and the first and last slice. All else that was typed is a separator.
LABEL = re.compile(r"([0-6](?:,[0-6])*)(?:-([LR]{1,2}))?-(\d+)-(\d+)-?")
SEPARATORS = re.compile(r"[^A-Z\d,.]+")
# The set was published with slices left out, so they cannot be exported again. A hole up to the
# slice thickness of a coarse CT still leaves the condyle's outline to be seen.
MAX_HOLE_MM = 3.0


@dataclass(frozen=True)
class Box:
    findings: frozenset[int]
    column: float  # of its centre
    row: float
    instance: float  # on the scale of InstanceNumber


def import_cohort(
    source: Path, folder: Path, finding: int | None = None, *, any_finding: bool = False
) -> Imported:
    """List the labelled joints under `source` in `folder`/cohort.csv. No scan is copied.

    A joint is positive if it has `finding` (1 to 6, see `FINDINGS`) or, with `any_finding`, any of
    1 to 5. Otherwise the DC/TMD rule decides; the set does not say whether a sclerosis is
    generalised, so none counts as that. Only a box's centre is kept: its size may betray the label.
    """
    if finding is not None and finding not in range(1, len(FINDINGS)):
        choices = ", ".join(f"{n} {name}" for n, name in enumerate(FINDINGS) if n)
        raise UserError(f"There is no finding {finding}. Choose one of: {choices}.")
    named = (p for p in source.resolve().rglob("TMJ*") if re.fullmatch(r"TMJ\d+", p.name))
    patients = sorted(p for p in named if p.is_dir() and not (p / p.name).is_dir())
    if finding is not None and any_finding:
        raise UserError("Give one finding to detect, or any finding, but not both.")
    target = frozenset({finding}) if finding else BONE_CHANGES if any_finding else DC_TMD
    listed, notes = read_metadata(source)
    results = map_tasks(
        lambda patient: _read_patient(patient, target, listed.get(patient.name)),
        patients,
        "Reading labels",
    )
    names = ", ".join(FINDINGS[number] for number in sorted(target))
    caveat = f"TMJ-OD3D: a joint is positive if its annotation lists any of: {names}."
    if target == DC_TMD:
        caveat += " With only flattening or sclerosis it is indeterminate, as in the DC/TMD."
    elif target == BONE_CHANGES:
        caveat += " Unlike the DC/TMD, this counts flattening or sclerosis alone as disease."
    rows = [row | {"caveat": caveat} for found, _ in results for row in found]
    notes += [note for _, found in results for note in found]
    if absent := sorted(listed.keys() - {patient.name for patient in patients}):
        notes.append(f"Patients in the metadata with no folder ({len(absent)}): {listing(absent)}.")
    kept = [row for row in rows if "exclude" not in row]
    if holed := [row for row in kept if "allow_gaps" in row]:
        gaps = (
            f"{len(holed)} of the {len(kept)} usable joints have slices missing within "
            f"{JOINT_RADIUS_MM:g} mm of their centre. They are kept, with the gaps interpolated."
        )
        notes.append(f"{gaps} The sheet marks them in `allow_gaps`.")
        for row in holed:
            row["caveat"] = f"TMJ-OD3D: {gaps}"
    if not rows:
        raise UserError(
            f"{source} holds no labelled joint. Name the folder that holds TMJ00001 and the "
            f"others, each with its DICOM files and L-label.json. {' '.join(notes[:2])}".strip()
        )
    columns = ", ".join(FINDINGS[number] for number in sorted(BONE_CHANGES))
    advice = [caveat, f"To learn each finding too, put `findings: [{columns}]` under `cohort`."]
    return replace(write_cohort(folder, rows, notes), advice=advice)


def _read_patient(
    folder: Path, target: frozenset[int], listed: Listed | None
) -> tuple[list[Cells], list[str]]:
    try:
        with reading(folder), dicom_images(folder) as images:
            headers = [image.header for image in choose_series(images, None)]
            slices = {int(header.InstanceNumber): header for header in headers}
    except UserError as error:
        return [], [f"{folder.name} is left out: {error}"]
    rows, notes = [], []
    if listed and listed.slice_count not in (None, len(slices)):
        counts = f"{len(slices)} slices, and the metadata lists {listed.slice_count}"
        notes.append(f"{folder.name} has {counts}. Check that its download is whole.")
    person = _demographics(headers[0]) | (listed.demographics if listed else {})
    x_mm: dict[str, float] = {}
    for letter, side in SIDES.items():
        joint = f"{folder.name} {side}"
        files = sorted(folder.glob(f"[{letter}{letter.lower()}][-_ ][Ll]abel.json"))
        stated = listed.findings.get(letter) if listed else None
        if not files and not stated:
            notes.append(f"{joint} is left out: it has no label file, which does not mean normal.")
            continue
        row: Cells = {"patient": folder.name, "path": folder, "label": None, "side": side}
        try:
            if stated and not files:
                row["label"] = _label(stated, target)
                raise ValueError("it has a label in the metadata, but no box to give its centre")
            boxes = [box for file in files for box in _read_boxes(file, letter)]
            centre = np.mean([_centre_lps(box, slices) for box in boxes], axis=0)
            row |= dict(zip("xyz", centre.round(2).tolist(), strict=True))
            x_mm[side] = centre[0]
            findings = {finding for box in boxes for finding in box.findings}
            row["label"] = _label(findings, target)
            row |= {FINDINGS[number]: int(number in findings) for number in sorted(BONE_CHANGES)}
            if 0 in findings and len(findings) > 1:
                notes.append(f"{joint} is marked normal and also has findings, which are believed.")
            if stated and stated != findings:
                both = f"the metadata lists {sorted(stated)} and its boxes {sorted(findings)}"
                if _label(stated, target) != row["label"]:
                    raise ValueError(both)
                notes.append(f"{joint}: {both}, which give the same label.")
            hole_mm = _hole_mm(centre, slices)
            if hole_mm > MAX_HOLE_MM:
                raise ValueError(f"{hole_mm:.1f} mm of slices are missing through the joint")
            if hole_mm:
                row["allow_gaps"] = "yes"
        except ValueError as error:
            row["exclude"] = str(error)
            notes.append(f"{joint} is excluded: {error}.")
        rows.append(row | person)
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
        text = re.sub(r"\s*,\s*", ",", unicodedata.normalize("NFKC", label).strip().upper())
        parts = LABEL.fullmatch(SEPARATORS.sub("-", text))
        if not parts or not np.isfinite(corners).all():
            raise ValueError(f"the box {label!r} is malformed")
        if letter not in (parts[2] or letter):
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


def _label(findings: Set[int], target: frozenset[int]) -> int | str:
    if len(target) > 1 and not findings & BONE_CHANGES and findings != {0}:
        raise ValueError("its only finding is 'other', which is neither normal nor osteoarthritis")
    if target == DC_TMD and findings & BONE_CHANGES and not findings & target:
        return INDETERMINATE
    return int(bool(findings & target))


def _hole_mm(centre_lps: NDArray[np.float64], slices: dict[int, Dataset]) -> float:
    """The thickest run of missing slices within the joint, or 0 if none is missing."""
    headers = [slices[number] for number in sorted(slices)]
    normal = np.cross(*np.array(headers[0].ImageOrientationPatient, float).reshape(2, 3))
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    heights_mm = np.unique(((positions - centre_lps) @ normal).round(3))
    steps_mm = np.diff(heights_mm)
    if not len(steps_mm):
        return 0.0
    # Every step is judged against the finest, so that no gap that a study would find is missed.
    half_mm = steps_mm.min() / 2
    near = np.maximum(heights_mm[:-1], -heights_mm[1:]) < JOINT_RADIUS_MM
    gaps = near & (steps_mm > GAP_STEPS * steps_mm.min())
    tops_mm = np.minimum(heights_mm[1:] - half_mm, JOINT_RADIUS_MM + half_mm)
    bottoms_mm = np.maximum(heights_mm[:-1] + half_mm, -JOINT_RADIUS_MM - half_mm)
    return float((tops_mm - bottoms_mm)[gaps].max(initial=0))


def _demographics(header: Dataset) -> Cells:
    sex, age = header.get("PatientSex"), re.fullmatch(r"(\d+)Y", str(header.get("PatientAge")))
    cells: Cells = {"sex": sex} if sex in ("F", "M") else {}
    return cells | ({"age": int(age[1])} if age and 0 < int(age[1]) <= 120 else {})
