"""Condyle scans from the University of Michigan's Deep Blue: a file a joint, a label a patient."""

import re
from pathlib import Path

from tmjoa.cohort.columns import header_key
from tmjoa.cohort.importers.imported import Cells, Imported, write_cohort
from tmjoa.cohort.rows import listing
from tmjoa.cohort.table import Table, read_table
from tmjoa.cohort.values import LABELS, fold
from tmjoa.errors import UserError
from tmjoa.imaging.files import VOLUME_SUFFIXES, scan_files

LABEL_HEADERS = ("patient", "baseline_health_status")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
# Loose enough for the set's own typing slips: baselne, let, mir.rored.
VISIT_WORDS = {"baseline": r"basel", "follow-up": r"follow|(?<![a-z])fu(?![a-z])"}
SIDE_WORDS = {"left": r"(?<![a-z])lef?t", "right": r"(?<![a-z])right"}
CAVEAT = (
    "Deep Blue labels patients, not joints: each joint inherits its patient's baseline label, so "
    "a healthy joint of an affected patient counts as positive."
)


def import_cohort(source: Path, folder: Path) -> Imported:
    """List the baseline scans under `source` in `folder`/cohort.csv. No scan is copied."""
    if not source.is_dir():
        raise UserError(f"{source} is not a folder. Unpack the download and name its folder.")
    source = source.resolve()
    files = [path for path in scan_files(source) if not path.name.startswith((".", "~$"))]
    labels, notes = _read_labels(source, files)
    rows: list[Cells] = []
    joints: dict[tuple[str, str], Path] = {}
    follow_ups = 0
    for path in (path for path in files if path.name.lower().endswith(VOLUME_SUFFIXES)):
        shown, name = path.relative_to(source), path.name.lower().replace(".", "")
        number = re.search(r"\d+", name)
        sides, visits = _named(SIDE_WORDS, name), _visits(path.relative_to(source.parent))
        if re.search(r"(?<![a-z])(seg|label|mask)", path.name.lower()):
            notes.append(f"{shown} is left out: it is a segmentation.")
        elif visits == {"follow-up"}:
            follow_ups += 1
        elif visits != {"baseline"}:
            notes.append(f"{shown} is left out: its name and folder do not settle the visit.")
        elif not number or len(sides) != 1:
            notes.append(f"{shown} is left out: its name does not give a patient and one side.")
        else:
            patient, side = _padded(number[0]), sides.pop()
            mirrored = bool(re.search("(?<!un)(?<!no[nt])(?<!no[nt].)mir+o", name))
            row: Cells = {
                "patient": patient,
                "path": path,
                "label": labels.get(patient),
                "side": side,
            }
            row |= {"visit": "baseline", "mirrored": "yes" if mirrored else "no", "caveat": CAVEAT}
            if (first := joints.setdefault((patient, side), shown)) != shown:
                row["exclude"] = f"a second scan of the joint in {first.name}"
                notes.append(f"{shown} is excluded: it is {row['exclude']}.")
            elif mirrored != (side == "left"):
                state = "mirrored" if mirrored else "not mirrored"
                notes.append(f"{shown} is taken as {state}, unlike most {side} joints. Look at it.")
            rows.append(row)
    if not rows:
        raise UserError(
            f"{source} holds no baseline scan with a name like 002_right_baseline.nrrd. "
            "Unpack the scans' archives into it."
        )
    if follow_ups:
        notes.append(f"Follow-up scans are left out, as the labels are baseline's: {follow_ups}.")
    scanned = {patient for patient, _ in joints}
    for what, patients in (
        ("Patients with a scan and no label, who take no part", scanned - labels.keys()),
        ("Patients with a label and no baseline scan", labels.keys() - scanned),
    ):
        if patients:
            notes.append(f"{what}: {', '.join(sorted(patients))}.")
    return write_cohort(folder, rows, notes)


def _named(patterns: dict[str, str], name: str) -> set[str]:
    return {meaning for meaning, pattern in patterns.items() if re.search(pattern, name.lower())}


def _visits(path: Path) -> set[str]:
    """What the file's name and the nearest folder that is named for one visit say."""
    folders = (_named(VISIT_WORDS, parent.name) for parent in path.parents)
    return _named(VISIT_WORDS, path.name) | next((v for v in folders if len(v) == 1), set())


def _padded(number: str) -> str:
    return f"{int(number):03d}"


def _read_labels(source: Path, files: list[Path]) -> tuple[dict[str, int], list[str]]:
    """The labels that all label sheets agree on. The set may hold its sheet in several forms."""
    found: dict[str, set[int]] = {}
    notes = []
    for path in (path for path in files if path.suffix.lower() in SHEET_SUFFIXES):
        try:
            table = read_table(path, lambda text: header_key(text) in LABEL_HEADERS)
        except UserError as error:
            notes.append(f"Not searched for labels: {error}")
            continue
        for line, patient, label in _label_cells(table):
            if fold(patient).isdecimal() and fold(label) in LABELS:
                found.setdefault(_padded(fold(patient)), set()).add(LABELS[fold(label)])
            else:
                notes.append(f"{path.name}, row {line}, is not read: {patient!r} with {label!r}.")
    if not found:
        raise UserError(
            f"{source} holds no sheet with labels under Patient and Baseline_Health_status. "
            f"Put the set's clinical spreadsheet in that folder. {listing(notes, 3)}".strip()
        )
    if torn := sorted(patient for patient, labels in found.items() if len(labels) > 1):
        notes.append(f"Patients listed with both labels, who get none: {', '.join(torn)}.")
    return {patient: labels.pop() for patient, labels in found.items() if len(labels) == 1}, notes


def _label_cells(table: Table) -> list[tuple[int, str, str]]:
    keys = [header_key(text) for text in table.header]
    if not all(header in keys for header in LABEL_HEADERS):
        return []
    patient, label = map(keys.index, LABEL_HEADERS)
    return [(n, row[patient], row[label]) for n, row in zip(table.lines, table.rows, strict=True)]
