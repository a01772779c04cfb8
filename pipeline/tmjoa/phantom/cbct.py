"""Seeded cohorts of synthetic cone-beam scans of the jaw joint.

Each part of a patient has its own random stream, so nothing but the lesions knows the label, and a
patient does not depend on the size of the cohort. A `hard` cohort has the same patients and labels,
with smaller lesions, more varied condyles, harmless findings like lesions, streaks and motion.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tmjoa.errors import UserError
from tmjoa.parallel import map_tasks
from tmjoa.phantom.anatomy import Anatomy, draw_anatomy
from tmjoa.phantom.artefacts import spoil
from tmjoa.phantom.lesions import GRADES, HARD_SIZE, PREVALENCE, Lesion, draw_lesions
from tmjoa.phantom.scanner import SCANNERS, Scanner, expose, quantise, write_scan
from tmjoa.phantom.tissue import ScannerGrid, render
from tmjoa.phantom.variants import draw_variants, unusual

Side = Literal["left", "right"]
SheetCells = dict[str, str | int | float]

SIGNS: dict[Side, int] = {"right": -1, "left": 1}
SITES = ("north", "south", "west")
JOINT_FIELD_MM = (48.0, 48.0, 48.0)
HEAD_FIELD_MM = (150.0, 150.0, 60.0)

_OFF_CENTRE_MM = 2.5
_POSE_DEG = 6.0
_FOLLOWS_PATIENT = 0.7  # the chance that a joint takes its patient's state rather than its own


class _Stream(IntEnum):
    PATIENT = 0
    LABELS = 1
    LESIONS = 2
    SCAN = 3
    SHAPE = 4
    VARIANTS = 5
    ARTEFACTS = 6
    PAIN = 7


@dataclass(frozen=True)
class Phantom:
    """A scan and the truth about one joint in it. `voxels[k, j, i]` is at `affine @ (i, j, k, 1)`.

    `grade` is "none" for a healthy joint and "planted" where the caller chose the lesions.
    `lesion_mask` marks the voxels that lesions changed by over 150 HU, before blur.
    """

    voxels: NDArray[Any]
    affine: NDArray[np.float64]
    centre_lps: tuple[float, float, float]
    grade: str
    lesions: tuple[Lesion, ...]
    lesion_mask: NDArray[np.bool_] | None

    @property
    def label(self) -> int:
        return int(bool(self.lesions))


@dataclass(frozen=True)
class Patient:
    """Everything about a patient that is independent of the labels."""

    anatomy: Anatomy
    scanner: Scanner
    site: str
    age: int
    sex: str


Diagnosis = tuple[str, tuple[Lesion, ...]]


def draw_patient(seed: int, patient: int) -> Patient:
    """Draw patient number `patient` of the cohort `seed`."""
    rng = _rng(seed, patient, _Stream.PATIENT)
    return Patient(
        scanner=SCANNERS[rng.integers(len(SCANNERS))],
        site=SITES[rng.integers(len(SITES))],
        age=int(rng.triangular(18, 40, 80)),
        sex="F" if rng.random() < 0.65 else "M",
        anatomy=draw_anatomy(rng),
    )


def diagnose(
    seed: int, patient: int, side: Side, grades: Sequence[str] = GRADES, hard: bool = False
) -> Diagnosis:
    """Draw a joint's grade and lesions. `grades` changes how ill the ill are, not who they are."""
    if not grades or not set(grades) <= set(GRADES):
        raise UserError(f"Phantom grades are {list(grades)}. Choose from {', '.join(GRADES)}.")
    shared = _rng(seed, patient, _Stream.LABELS).random()
    rng = _rng(seed, patient, _Stream.LESIONS, SIGNS[side])
    follows, own, severity = rng.random(3)
    if (shared if follows < _FOLLOWS_PATIENT else own) >= PREVALENCE:
        return "none", ()
    grade = grades[int(severity * len(grades))]
    scale = HARD_SIZE if hard else 1
    lesions = draw_lesions(rng, grade)
    return grade, tuple(replace(each, size_mm=scale * each.size_mm) for each in lesions)


def make_joint(
    seed: int,
    patient: int,
    side: Side,
    lesions: Sequence[Lesion] | None = None,
    *,
    grades: Sequence[str] = GRADES,
    hard: bool = False,
    scanner: Scanner | None = None,
    with_mask: bool = False,
) -> Phantom:
    """Scan one joint, by default exactly as `write_cohort` does. Patients count from 0.

    `lesions` replaces the joint's own and leaves all else, even the noise, as it was.
    """
    if lesions is None:
        diagnosis = diagnose(seed, patient, side, grades, hard)
    else:
        diagnosis = ("planted" if lesions else "none", tuple(lesions))
    return _scan(seed, patient, {side: diagnosis}, scanner, hard, with_mask)[side]


def make_head(
    seed: int,
    patient: int,
    *,
    grades: Sequence[str] = GRADES,
    hard: bool = False,
    with_mask: bool = False,
) -> dict[Side, Phantom]:
    """Scan the skull base with both joints. The two phantoms share their voxels."""
    joints = {side: diagnose(seed, patient, side, grades, hard) for side in SIGNS}
    return _scan(seed, patient, joints, None, hard, with_mask)


def write_cohort(
    folder: Path,
    *,
    patients: int,
    seed: int,
    grades: Sequence[str] = GRADES,
    heads: int = 0,
    hard: bool = False,
) -> list[SheetCells]:
    """Write the scans under `folder` and return the sheet's rows, one per joint.

    The first `heads` patients get one scan of both joints, the others one scan per joint.
    """
    (folder / "scans").mkdir(parents=True, exist_ok=True)

    def write_patient(index: int) -> list[SheetCells]:
        patient, name = draw_patient(seed, index), f"P{index:04d}"
        head = make_head(seed, index, grades=grades, hard=hard) if index < heads else None
        rows: list[SheetCells] = []
        for side in SIGNS:
            joint = head[side] if head else make_joint(seed, index, side, grades=grades, hard=hard)
            path = f"scans/{name}-{'head' if head else side}{patient.scanner.suffix}"
            if not (head and rows):
                write_scan(folder / path, joint.voxels, joint.affine)
            rows.append(
                {
                    "patient": name,
                    "path": path,
                    "side": side,
                    "label": joint.label,
                    "site": patient.site,
                    "scanner": patient.scanner.name,
                    "age": patient.age,
                    "sex": patient.sex,
                    "synthetic": "yes",
                    "grade": joint.grade,
                    "findings": "+".join(sorted({lesion.kind for lesion in joint.lesions})),
                    "pain": _pain(seed, index, side, joint.label),
                }
            )
        return rows

    written = map_tasks(write_patient, range(patients), "Making synthetic scans")
    return [row for rows in written for row in rows]


def _pain(seed: int, patient: int, side: Side, label: int) -> int | str:
    """From 0 to 10, and in one joint of ten not recorded. It tends to be higher with disease."""
    rng = _rng(seed, patient, _Stream.PAIN, SIGNS[side])
    return "" if rng.random() < 0.1 else int(np.clip(round(rng.normal(3 + 2 * label, 2)), 0, 10))


def _rng(seed: int, patient: int, stream: _Stream, sign: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, patient, stream, sign + 1])


def _scan(
    seed: int,
    index: int,
    joints: Mapping[Side, Diagnosis],
    scanner: Scanner | None,
    hard: bool,
    with_mask: bool,
) -> dict[Side, Phantom]:
    """Place the patient in the scanner, aimed at one joint or between the two, and expose."""
    patient = draw_patient(seed, index)
    scanner = scanner or patient.scanner
    midline_mm = patient.anatomy.midline_mm
    aim = sum(SIGNS[side] for side in joints)
    rng = _rng(seed, index, _Stream.SCAN, aim)
    shape, affine = _field(scanner, JOINT_FIELD_MM if aim else HEAD_FIELD_MM)
    to_head = np.eye(4)
    to_head[:3, :3] = _rotation(np.radians(rng.uniform(-_POSE_DEG, _POSE_DEG, 3)))
    to_head[:3, 3] = (aim * midline_mm, 0, 0) if aim else (0, -15, -2)
    to_head[:3, 3] += rng.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM, 3)

    grid = ScannerGrid(shape, scanner.spacing_mm, to_head @ affine)
    planted = {SIGNS[side]: lesions for side, (_, lesions) in joints.items()}
    anatomy = patient.anatomy
    if hard:
        anatomy = unusual(anatomy, _rng(seed, index, _Stream.SHAPE))
    variants = {
        sign: draw_variants(_rng(seed, index, _Stream.VARIANTS, sign)) if hard else ()
        for sign in planted
    }
    hu, changes = render(anatomy, planted, variants, grid, rng)
    if hard:
        hu = spoil(hu, grid, _rng(seed, index, _Stream.ARTEFACTS, aim))
    grey = expose(hu, scanner, rng)
    if not aim:
        k, j, i = np.ix_(*(np.arange(size) for size in shape))
        x, y = (a * i + b * j + c * k + d for a, b, c, d in affine[:2])
        grey[np.hypot(x, y) > HEAD_FIELD_MM[0] / 2] = scanner.offset - 1000 * scanner.gain
    voxels = quantise(grey, scanner)

    phantoms = {}
    for (side, (grade, lesions)), (region, changed) in zip(joints.items(), changes, strict=True):
        mask = None
        if with_mask:
            mask = np.zeros(shape, np.bool_)
            mask[region] = changed
        left, back, up, _ = np.linalg.solve(to_head, (SIGNS[side] * midline_mm, 0, 0, 1)).tolist()
        phantoms[side] = Phantom(voxels, affine, (left, back, up), grade, lesions, mask)
    return phantoms


def _field(
    scanner: Scanner, field_mm: Sequence[float]
) -> tuple[tuple[int, int, int], NDArray[np.float64]]:
    """The shape and affine of a field of view about the origin, in the scanner's axis order."""
    i, j, k = (round(field_mm[axis] / scanner.spacing_mm) for axis in scanner.axes)
    affine = np.diag([0.0, 0, 0, 1])
    affine[scanner.axes, (0, 1, 2)] = np.multiply(scanner.signs, scanner.spacing_mm)
    affine[:3, 3] = affine[:3, :3] @ (1 - np.array([i, j, k])) / 2
    return (k, j, i), affine


def _rotation(angles_rad: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cayley's formula, which for small angles turns by each about its axis."""
    skew = np.cross(np.eye(3), angles_rad / 2)
    return np.asarray(np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew), np.float64)
