"""The label sheet as a cohort, with every problem that shows without opening a scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tmjoa.cohort.caveats import without_identities
from tmjoa.cohort.checks import check_patients, check_repeats
from tmjoa.cohort.grades import in_order
from tmjoa.cohort.identity import check_file_names, check_ids_of_joints, check_similar_ids
from tmjoa.cohort.layout import read_layout
from tmjoa.cohort.matching import match_scans
from tmjoa.cohort.named import A_STUDY, Use
from tmjoa.cohort.paths import PathFinder
from tmjoa.cohort.records import Record, hidden_rows, open_sheet, to_row
from tmjoa.cohort.rows import Problem, Row, Value, group_rows, in_sheet_order
from tmjoa.cohort.side_names import check_side_names
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings

NO_SCAN = "(no scan)"  # the file name of a row whose scan is neither given nor matched
SIDE_UNKNOWN = (
    "has no side, though other rows do, so it is unknown whether to mirror its image. Fill it in, "
    "or set `resample.mirror_left: false`."
)


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]  # excluded, unlabelled and faulty ones too
    problems: list[Problem]
    awaits_labels: bool = False  # they are to come from `tmjoa review`
    lines_without_id: frozenset[int] = frozenset()  # where a scan's path stands in for the patient


def read_sheet(
    path: Path,
    settings: CohortSettings,
    use: Use = A_STUDY,
    *,
    scans: Path | None = None,
    labelled: bool = True,
) -> Sheet:
    """Read a sheet. Only one from which no row can be made raises UserError.

    Without a `path` column, scans are looked for in `scans`, by default the sheet's folder.
    With `labelled=False` the sheet lists scans to score, and needs no patient, side or label.
    """
    table, problems = open_sheet(path, settings)
    layout = read_layout(table, settings, use, labelled=labelled)
    records, present = layout.records, layout.names
    problems += layout.problems
    modality = MODALITIES[settings.modality]
    flat, per_joint = modality.flat, modality.per_joint
    needed = {"path", "patient", *(["side"] if per_joint else [])}
    if not labelled:
        needed = {"path" if "path" in present else "patient"}
    finder = PathFinder(path.parent.resolve())
    unlabelled = not any("label" in {*record.values, *record.unreadable} for record in records)
    awaits_labels = bool(settings.labels_from) or (use.own and unlabelled)

    def is_used(row: Row) -> bool:
        return row.included or ((awaits_labels or not labelled) and not row.exclude)

    rows = []
    for record in records:
        row, faults = _make_row(record, finder, flat=flat)
        faults += _empty_cells(record, needed & present)
        # A row that no study would use stops nothing for lack of a scan or a side.
        used = is_used(row) or not labelled or "label" in record.unreadable
        problems += [Problem(row.line, fault, fatal=used) for fault in faults]
        if "patient" in record.values or (row.patient and not labelled):
            rows.append(row)
    if "path" not in present:
        rows, unmatched = match_scans(rows, scans or finder.folder, flat=flat)
        problems += [Problem(r.line, why, is_used(r) or not labelled) for r, why in unmatched]
    in_use = list(filter(is_used, rows))
    lines_in_use = {row.line for row in in_use}
    problems += [replace(p, fatal=p.line in lines_in_use) for p in hidden_rows(table)]
    if modality.uses_sides:
        stated = {record.line for record in records if "mirrored" in record.values}
        problems += check_side_names(in_use, finder.folder, flat=flat, mirroring_stated=stated)
    if modality.may_have_side and use.mirrors_left and any(row.side for row in in_use):
        problems += [Problem(row.line, SIDE_UNKNOWN) for row in in_use if not row.side]
    rows, withheld = without_identities(rows, table)
    problems += withheld

    # Excluding a row is the way past whatever is wrong with it.
    excluded = {r.line for r in records} - {r.line for r in records if "exclude" not in r.values}
    problems = [replace(p, fatal=False) if p.line in excluded else p for p in problems]
    if labelled:
        # A row that lacks its scan or side only looks like a repeat, and has been reported.
        placed = [r for r in rows if r.path.name != NO_SCAN and (r.side or not per_joint)]
        problems += [*check_repeats(placed, per_joint=per_joint), *check_patients(rows)]
        problems += [*check_similar_ids(placed), *check_ids_of_joints(placed)]
        if settings.compare_ids and "path" in present:
            problems += check_file_names(placed, settings)
    rows = _with_patients_marks(rows)
    if modality.merges_joints:
        visits = group_rows(rows, lambda r: (r.patient, r.visit, r.date, r.path, r.series, r.frame))
        rows = [_whole_patient(joints, settings) for joints in visits.values()]
    without_id = frozenset(record.line for record in records if "patient" not in record.values)
    return Sheet(rows, in_sheet_order(problems), awaits_labels, without_id)


def _make_row(record: Record, finder: PathFinder, *, flat: bool) -> tuple[Row, list[str]]:
    values, problems = record.values, []
    files = {"path": finder.folder / NO_SCAN}
    for name in ("path", "landmarks", "mask"):
        if name in values:
            files[name], exists = finder.find(values[name])
            if not exists:
                problems.append(
                    f"{name} {values[name]!r} does not exist (looked for {files[name]}). Give it "
                    "relative to the sheet or in full, or exclude the row."
                )
    axes = "xy" if flat else "xyz"
    given = [axis for axis in axes if axis in values or axis in record.unreadable]
    if given and len(given) < len(axes):
        problems.append(f"has {' and '.join(given)} only. Give all of {', '.join(axes)}, or none.")
    centre = None
    if all(axis in values for axis in axes):
        centre = (values["x"], values["y"], 0.0 if flat else values["z"])
    patient = values.get("patient") or values.get("path", "")
    return to_row(record, patient=patient, centre_lps=centre, **files), problems


def _empty_cells(record: Record, needed: set[str]) -> Iterator[str]:
    for name in sorted(needed - record.values.keys() - record.unreadable):
        yield (f"has no {name}. Fill it in, or delete the row if it is a total or a note.")


def _with_patients_marks(rows: Sequence[Row]) -> list[Row]:
    """One row's `split` speaks for its patient, even if that row takes no part itself.

    Where they differ, a kept row outranks an excluded one, and then `test` the other parts.
    """
    ranked = sorted(rows, key=lambda row: (row.exclude is None, row.split == "test"))
    marks = {row.patient: row.split for row in ranked if row.split}
    return [replace(row, split=marks[row.patient]) if row.patient in marks else row for row in rows]


def _whole_patient(joints: Sequence[Row], settings: CohortSettings) -> Row:
    """One row for a visit. Excluding a joint excludes it, unless that row was a repeat."""
    kept_sides = {row.side for row in joints if row.exclude is None}
    joints = [row for row in joints if row.exclude is None or row.side not in kept_sides]
    readers = {name for row in joints for name in row.readers}
    label = _either([row.label for row in joints])

    def worst(grades: list[str | None]) -> str | None:
        return None if None in grades else in_order(grades, settings.grades)[-1]

    return replace(
        joints[0],
        side=None,
        label=label,
        aside=label is None and any(row.aside for row in joints),
        grade=worst([row.grade for row in joints]),
        reader_grades={
            n: worst([r.reader_grades[n] for r in joints]) for n in joints[0].reader_grades
        },
        findings={n: _either([row.findings[n] for row in joints]) for n in joints[0].findings},
        further={n: _together([row.further[n] for row in joints]) for n in joints[0].further},
        readers={n: _either([row.readers.get(n) for row in joints]) for n in sorted(readers)},
        exclude=next((row.exclude for row in joints if row.exclude), None),
    )


def _together(values: Sequence[Value | None]) -> Value | None:
    """The higher of two joints' numbers, or both of their categories."""
    if numbers := [value for value in values if isinstance(value, float)]:
        return max(numbers)
    return " and ".join(sorted({str(value) for value in values if value})) or None


def _either(labels: Sequence[int | None]) -> int | None:
    """Positive if either joint is. One healthy joint says nothing of an unlabelled one."""
    return 1 if 1 in labels else None if None in labels else 0
