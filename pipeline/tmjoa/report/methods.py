"""The Methods' sections on patients, scans and the split, from what the run recorded."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.columns import split_side
from tmjoa.cohort.reviews import CONSENSUS, reader_key
from tmjoa.cohort.rows import Row
from tmjoa.cohort.values import ASIDE, INDETERMINATE, label_meanings
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.prepared import Origin
from tmjoa.params import CohortSettings, ResampleSettings, SplitSettings
from tmjoa.report.cells import listed
from tmjoa.study.folds import Folds
from tmjoa.words import counted

PATIENTS, SCANS = "Patients and labels", "Scans"
# By `Origin.source`. A case that is its whole scan has no centre to tell of.
CENTRES = {
    "located": "found automatically",
    "sheet": "given as coordinates",
    "landmarks": "read from a landmark file",
    "mask": "derived from a segmentation of the mandible",
    "middle": "taken to be the middle of the scan",
}


def label_meaning(settings: CohortSettings) -> str:
    """What made a case positive, as far as the settings know."""
    modality = MODALITIES[settings.modality]
    unit = "joint" if modality.merges_joints else modality.unit
    column = f'the column "{name}" of ' if (name := settings.columns.get("label")) else ""

    def held(values: Sequence[str | int]) -> str:
        return " or ".join(f'"{value}"' for value in values)

    if settings.rule:
        fate = {0: "counted as negative", 1: "counted as positive", ASIDE: "were left out"}
        return (
            f"{dc_tmd.WORDS} Indeterminate joints {fate[label_meanings(settings)[INDETERMINATE]]}."
        )
    if reader := settings.labels_from:
        who = (
            "the reading in tmjoa review"
            if reader_key(reader) == CONSENSUS
            else "one reader in tmjoa review"
        )
        grades = (
            f"gave it the grade {held(settings.positive)}"
            if settings.positive and settings.grade
            else ""
        )
        rule = f"A {unit} was positive if {who} {grades or 'called it so'}"
    elif settings.positive:
        rule = f"A {unit} was positive if {column}the label sheet held {held(settings.positive)}"
    else:
        rule = f"A {unit} was positive if {column}the label sheet marked it so"
    if settings.negative:
        rule += f", and negative if it held {held(settings.negative)}"
    if settings.leave_out:
        rule += f"; with {held(settings.leave_out)} it was left out"
    named = f"Positive means {condition}. " if (condition := condition_of(settings)) else ""
    return f"{named}{rule}."


def condition_of(settings: CohortSettings) -> str | None:
    """What the label stands for, if the settings say so or take it from one finding."""
    lists = [str(value) for value in settings.positive or ()]
    column = settings.columns.get("label") or settings.columns.get("right") or ""
    named = [split_side(column)[1].replace("_", " "), *(lists if len(lists) == 1 else ())]
    return settings.condition or next(filter(dc_tmd.is_known, named), None)


def study_title(settings: CohortSettings) -> str:
    title = MODALITIES[settings.modality].title
    if not (condition := condition_of(settings)):
        return title
    scans = re.split(" on | of ", title, maxsplit=1)[-1]
    return f"{condition[0].upper()}{condition[1:]} on {scans}"


def patients(rows: Sequence[Row], settings: CohortSettings) -> list[str]:
    unit, sites = MODALITIES[settings.modality].unit, {row.site for row in rows if row.site}
    where = f" from {counted(len(sites), 'site')}" if sites else ""
    return [
        f"The study included {counted(len(rows), unit)} of "
        f"{counted(len({row.patient for row in rows}), 'patient')}{where}.",
        label_meaning(settings),
        "The labels came from the program that generated the scans."
        if all(row.synthetic for row in rows)
        else "[Authors: add the diagnostic criteria, who applied them, and what they could see.]",
    ]


def scans(
    rows: Sequence[Row], origins: Sequence[Origin], modality: str, settings: ResampleSettings
) -> list[str]:
    kind, sentences = MODALITIES[modality], []
    if scanners := {row.scanner for row in rows if row.scanner}:
        unknown = sum(not row.scanner for row in rows)
        but = f"; for {counted(unknown, kind.unit)} it was not recorded" if unknown else ""
        sentences.append(f"The scans came from {counted(len(scanners), 'scanner')}{but}.")
    sizes = {
        "The pixel size" if kind.flat else "The voxel size, on the coarsest axis,": [
            origin.voxel_mm for origin in origins if origin.voxel_mm
        ],
        "The field of view, on the widest axis,": [o.field_mm for o in origins if o.field_mm],
    }
    sentences += [f"{name} was {_spread_mm(values)}." for name, values in sizes.items() if values]
    if sources := Counter(origin.source for origin in origins if origin.source in CENTRES):
        ways = [
            f"{CENTRES[source]} in {counted(n, kind.unit)}" for source, n in sources.most_common()
        ]
        sentences.append(f"The centre of the crop was {listed(ways)}.")
    return [*sentences, kind.method(settings)]


def _spread_mm(values: Sequence[float]) -> str:
    low, middle, high = (f"{float(f'{pick(values):.3g}'):g}" for pick in (min, median, max))
    return f"{low} mm" if low == high else f"{low} to {high} mm (median {middle})"


def split(
    folds: Folds, rows: Sequence[Row], marks: Sequence[str | None], settings: SplitSettings
) -> list[str]:
    """The sizes are those that came about, which the shares in the settings only aim at.

    `marks` has the part, if any, that the sheet has given each row's patient.
    """
    count, protocol = len(folds.roles), settings.protocol
    sites = {row.site for row in rows}
    at_random = f"at random, stratified by label{' and site' * (len(sites) > 1)}"

    def size(role: str) -> str:
        sizes = [len({folds.patients[i] for i in folds.having(f, role)}) for f in range(count)]
        return f"{min(sizes):,} to " * (min(sizes) < max(sizes)) + counted(max(sizes), "patient")

    def assigned(role: str) -> str:
        marked = [marks[index] == role for index in folds.ever(role)]
        by_sheet, drawn = "as the label sheet gave", at_random
        if role == "test" and any(mark not in (None, role) for mark in marks):
            drawn += ", from the patients that the label sheet had not assigned"
        if not any(marked):
            return drawn
        return by_sheet if all(marked) else f"partly {by_sheet} and otherwise {drawn}"

    tested = {
        "holdout": f"A test set of {size('test')} was held out {assigned('test')}.",
        "kfold": f"Patients were divided into {count} folds {at_random}, and each fold "
        f"({size('test')}) was held out in turn for testing.",
        "date": f"The visits from a cut-off date onwards, of {size('test')}, were held out for "
        "testing.",
    }.get(
        protocol, f"Each of {count} {protocol}s ({size('test')}) was held out in turn for testing."
    )
    if folds.cross_validated:
        others = (
            f"The other {size('val')} were cross-validated in {len(folds.held_out(0))} inner "
            f"folds, drawn {at_random}. They were the validation cases, each scored by the fits "
            "that had not trained on it; a test case was scored by the mean of all the fits."
        )
    else:
        others = (
            f"The others were divided {assigned('val')}, into {size('train')} for training and "
            f"{size('val')} for validation."
        )
    sentences = [tested, others, f"No patient was in two parts{' of one fold' * (count > 1)}."]
    if unused := len(rows) - len(folds.ever("train", "val", "test")):
        sentences.append(f"The split left out {unused:,} of the {len(rows):,} cases.")
    return sentences
