"""Seeded cohorts of synthetic bone scans, written as NM DICOM."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, NuclearMedicineImageStorage, generate_uid

from tmjoa.parallel import map_tasks
from tmjoa.phantom.bone_scan_anatomy import BODY_PIXEL_MM, HEAD_PIXEL_MM, lateral_skulls, whole_body

SheetCells = dict[str, str | int | float]
Task = Literal["head", "body"]

FIRST_DAY, DAYS = date(2018, 1, 1), 6 * 365
PREVALENCE = 0.4
MILDEST, WORST = 0.4, 4.0  # a lesion's excess; the mildest is within the spread of normal joints
VIEWS = {
    "head": (("399297009", "Right lateral projection"), ("399118008", "Left lateral projection")),
    "body": (("399321004", "Anterior projection"), ("399001007", "Posterior projection")),
}
COUNTS_PER_UNIT = {"head": 10.0, "body": 20.0}  # about 200,000 and 2 million counts a view


def write_cohort(
    folder: Path, *, patients: int, seed: int, task: Task = "head"
) -> list[SheetCells]:
    """Write a scan for each patient under `folder` and return the sheet's rows.

    `head` gives a row for each joint and `body` one for each patient. A patient depends on `seed`
    and their own number alone.
    """
    (folder / "scans").mkdir(parents=True, exist_ok=True)
    write = partial(_write_patient, folder, seed, task)
    return [row for rows in map_tasks(write, range(patients), "Drawing bone scans") for row in rows]


def nm_dataset(counts: NDArray[np.uint16], task: Task, row: SheetCells, seed: int) -> Dataset:
    """Return the two views in `counts`, (2, rows, columns), as a two-detector NM image."""

    def uid(role: str) -> str:
        return generate_uid(entropy_srcs=[f"tmjoa {task} {seed} {row['patient']} {role}"])

    scan = _item(
        SOPClassUID=NuclearMedicineImageStorage,
        SOPInstanceUID=uid("image"),
        StudyInstanceUID=uid("study"),
        SeriesInstanceUID=uid("series"),
        Modality="NM",
        ImageType=["ORIGINAL", "PRIMARY", "STATIC" if task == "head" else "WHOLE BODY", "EMISSION"],
        Manufacturer="tmjoa",
        SeriesDescription="Synthetic bone scan",
        PatientName="Synthetic^Patient",
        PatientID=row["patient"],
        PatientSex=row["sex"],
        PatientAge=f"{row['age']:03}Y",
        StudyDate=str(row["date"]).replace("-", ""),
        SeriesNumber=1,
        InstanceNumber=1,
        PixelSpacing=[HEAD_PIXEL_MM if task == "head" else BODY_PIXEL_MM] * 2,
        CountsAccumulated=int(counts.sum()),
        ActualFrameDuration=300_000 if task == "head" else 900_000,
        FrameIncrementPointer=[Tag("EnergyWindowVector"), Tag("DetectorVector")],
        EnergyWindowVector=[1, 1],
        NumberOfEnergyWindows=1,
        DetectorVector=[1, 2],
        NumberOfDetectors=2,
        DetectorInformationSequence=[_detector(*view) for view in VIEWS[task]],
        # The standard wants these present even when they are empty.
        **dict.fromkeys(("PatientBirthDate", "StudyTime", "StudyID", "AccessionNumber")),
        ReferringPhysicianName=None,
        PatientOrientationCodeSequence=[],
        PatientGantryRelationshipCodeSequence=[],
        EnergyWindowInformationSequence=[],
        RadiopharmaceuticalInformationSequence=[],
    )
    if task == "body":
        scan.ScanVelocity = scan.ScanLength = None
    scan.file_meta = FileMetaDataset()
    scan.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    scan.set_pixel_data(counts, "MONOCHROME2", 16, generate_instance_uid=False)
    return scan


def _write_patient(folder: Path, seed: int, task: Task, index: int) -> list[SheetCells]:
    # Separate streams, so that the label cannot shift the draws for anything else.
    person, disease, anatomy, camera = np.random.default_rng([seed, index]).spawn(4)
    patient = f"B{index + 1:04}"
    row: SheetCells = {
        "patient": patient,
        "path": f"scans/{patient}.dcm",
        "date": (FIRST_DAY + timedelta(int(person.integers(DAYS)))).isoformat(),
        "site": str(person.choice(["north", "south"])),
        "age": int(person.triangular(11, 28, 86)),
        "sex": "F" if person.random() < 0.7 else "M",
        "synthetic": "yes",
    }
    # Each joint follows its patient's own risk, so a patient's two labels are correlated.
    risk = disease.beta(2 * PREVALENCE, 2 * (1 - PREVALENCE))
    right, left = (disease.random(2) < risk) * MILDEST * (WORST / MILDEST) ** disease.random(2)
    if task == "head":
        uptake, _ = lateral_skulls(anatomy, (right, left))
        cases = [({**row, "side": "right"}, right), ({**row, "side": "left"}, left)]
    else:
        uptake, cases = whole_body(anatomy, right), [(row, right)]

    dose = COUNTS_PER_UNIT[task] * camera.lognormal(0, 0.2)
    counts = camera.poisson(dose * uptake).astype(np.uint16)
    scan = nm_dataset(counts, task, row, seed)
    scan.save_as(folder / str(row["path"]), enforce_file_format=True)
    return [
        {
            **case,
            "label": int(excess > 0),
            "reader_a": int(excess + disease.normal(0, 0.35) > 0.5),
            "reader_b": int(excess + disease.normal(0, 0.5) > 0.6),
        }
        for case, excess in cases
    ]


def _detector(code: str, meaning: str) -> Dataset:
    return _item(
        CollimatorType="PARA",
        FocalDistance=None,
        ImagePositionPatient=None,
        ImageOrientationPatient=None,
        ViewCodeSequence=[_item(CodeValue=code, CodingSchemeDesignator="SCT", CodeMeaning=meaning)],
    )


def _item(**tags: object) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item
