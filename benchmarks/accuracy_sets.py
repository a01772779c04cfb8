"""The cohorts of the accuracy benchmark, each with a test set that was fixed before any search.

Heads and settings were chosen on the 150 learning patients of the knees' split 0, on phantoms of
the seeds 11 and 12, and on MedMNIST's training and validation parts.
"""

import csv
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from tmjoa.api.import_cohort import import_cohort
from tmjoa.phantom.cbct import write_cohort
from tmjoa.phantom.lesions import Kind

DATA = Path(os.environ.get("TMJOA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
KNEE_SPLITS, KNEE_LEARNERS = 4, 150
MILD_SEEDS, HARD_SEED, ALL_GRADES_SEED = (101, 102, 103, 104), 105, 201
PHANTOM_PATIENTS, PHANTOM_LEARNERS = 100, 60
FINDINGS = get_args(Kind)

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Trial:
    """One study: its sheet, its recipe, and what it changes in that recipe's sections."""

    name: str
    sheet: Path
    recipe: str
    settings: Mapping[str, Mapping[str, object]]


def knees(folder: Path) -> Iterator[Trial]:
    for split in range(KNEE_SPLITS):
        yield Trial(
            f"knees-{split}", _write(folder / f"knees-{split}.csv", _knees(split)), "images", {}
        )


def graded_knees(folder: Path) -> Iterator[Trial]:
    for split in range(KNEE_SPLITS):
        sheet = _write(folder / f"graded-{split}.csv", _knees(split, "grade"))
        yield Trial(sheet.stem, sheet, "images", {"cohort": {"grade": "grade"}})


def with_findings(folder: Path) -> Iterator[Trial]:
    for trial in phantoms("findings", MILD_SEEDS, PHANTOM_LEARNERS, folder):
        yield replace(trial, settings={**trial.settings, "cohort": {"findings": list(FINDINGS)}})


def shuffled_knees(folder: Path) -> Iterator[Trial]:
    """Split 0, with each patient's pair of labels given to another patient."""
    rows = _knees(0)
    patients = sorted({row["patient"] for row in rows})
    donor = dict(zip(patients, np.random.default_rng(0).permutation(patients), strict=True))
    labels = {(row["patient"], row["side"]): row["label"] for row in rows}
    rows = [row | {"label": labels[donor[row["patient"]], row["side"]]} for row in rows]
    yield Trial("shuffled-0", _write(folder / "shuffled.csv", rows), "images", {})


def knee_learners(split: int) -> set[str]:
    patients = sorted({row["patient"] for row in read_rows(DATA / "knees" / "cohort.csv")})
    return set(np.random.default_rng(split).permutation(patients)[:KNEE_LEARNERS])


def phantoms(name: str, seeds: Sequence[int], learners: int, folder: Path) -> Iterator[Trial]:
    """The first `learners` patients learn. The last 40 test, however many learn."""
    for seed in seeds:
        rows = [
            row | {"split": "train" if number < learners else "test"}
            for row in _phantoms(folder, seed)
            if not learners <= (number := int(row["patient"][1:])) < PHANTOM_LEARNERS
        ]
        sheet = _write(folder / f"{name}-{seed}.csv", rows)
        yield Trial(sheet.stem, sheet, "cbct", {"resample": {"single_joint": "middle"}})


def other_scanner(folder: Path) -> Iterator[Trial]:
    sheet = _write(folder / "scanner.csv", _phantoms(folder, MILD_SEEDS[0]))
    settings = {"resample": {"single_joint": "middle"}, "split": {"protocol": "scanner"}}
    yield Trial(f"scanner-{MILD_SEEDS[0]}", sheet, "cbct", settings)


def all_grades(folder: Path) -> Iterator[Trial]:
    """Lesions of any size, from which a fine-tune learns more than from mild ones."""
    sheet = _write(folder / "all-grades.csv", _phantoms(folder, ALL_GRADES_SEED))
    yield Trial(sheet.stem, sheet, "cbct", {"resample": {"single_joint": "middle"}})


def medmnist(file: str, recipe: str, folder: Path) -> Iterator[Trial]:
    sheet = folder / file / "cohort.csv"
    if not sheet.exists():
        import_cohort("medmnist", DATA / "medmnist" / f"{file}.npz", sheet.parent)
    yield Trial(file, sheet, recipe, {})


def adrenal_folds(folder: Path) -> Iterator[Trial]:
    """The official training part, cross-validated; the validation part stands in as test set.

    With 98 glands, that part alone is too small to show a difference of 0.01 between two arms.
    """
    (official,) = SETS["adrenal"](folder)
    parts = {"train": "train", "val": "test"}
    rows = [
        row | {"split": parts[row["split"]]}
        for row in read_rows(official.sheet)
        if row["split"] in parts
    ]
    sheet = _write(official.sheet.with_name("folds.csv"), rows)
    yield replace(official, name="adrenal-folds", sheet=sheet)


def few_adrenals(folder: Path) -> Iterator[Trial]:
    """Few enough to fine-tune on: 200 glands to cross-validate, and 10 in place of a test set."""
    (whole,) = adrenal_folds(folder)
    rows = read_rows(whole.sheet)
    sheet = _write(whole.sheet.with_name("few.csv"), rows[:200] + rows[-10:])
    yield replace(whole, name="adrenal-few", sheet=sheet)


SETS: dict[str, Callable[[Path], Iterator[Trial]]] = {
    "knees": knees,
    "graded": graded_knees,
    "shuffled": shuffled_knees,
    "mild": partial(phantoms, "mild", MILD_SEEDS, PHANTOM_LEARNERS),
    "few": partial(phantoms, "few", MILD_SEEDS, 25),
    "findings": with_findings,
    "scanner": other_scanner,
    "hard": partial(phantoms, "hard", [HARD_SEED], PHANTOM_LEARNERS),
    "all-grades": all_grades,
    "breast": partial(medmnist, "breastmnist", "images"),
    "adrenal": partial(medmnist, "adrenalmnist3d_64", "volumes"),
    "adrenal-folds": adrenal_folds,
    "adrenal-few": few_adrenals,
}


def read_rows(table: Path) -> Rows:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _knees(split: int, *further: str) -> Rows:
    """Of the sheet's other columns, only those in `further` are kept."""
    learners = knee_learners(split)
    return [
        {name: row[name] for name in ("patient", "side", "label", *further)}
        | {"path": str((DATA / "knees" / row["path"]).resolve())}
        | {"split": "train" if row["patient"] in learners else "test"}
        for row in read_rows(DATA / "knees" / "cohort.csv")
    ]


def _phantoms(folder: Path, seed: int) -> Rows:
    """Paths are relative to `folder`, where the sheets are."""
    listing = folder / f"phantoms-{seed}" / "rows.csv"
    if not listing.exists():
        kinds = {} if seed == ALL_GRADES_SEED else {"grades": ["mild"], "hard": seed == HARD_SEED}
        drawn = write_cohort(listing.parent, patients=PHANTOM_PATIENTS, seed=seed, **kinds)
        _write(listing, [{name: str(cell) for name, cell in row.items()} for row in drawn])
    return [row | {"path": f"{listing.parent.name}/{row['path']}"} for row in read_rows(listing)]


def _write(sheet: Path, rows: Rows) -> Path:
    sheet.parent.mkdir(parents=True, exist_ok=True)
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return sheet
