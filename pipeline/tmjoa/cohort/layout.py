"""How a table's rows become cases: one case a row, or a left and a right joint."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.columns import (
    FINDING,
    FINDING_LIST,
    FURTHER,
    find_columns,
    header_key,
    is_ignored,
    is_named,
    missing_column,
    split_side,
)
from tmjoa.cohort.further import read_further
from tmjoa.cohort.named import A_STUDY, Columns, Use, named_columns
from tmjoa.cohort.records import Record, read_records
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.targets import READER_GRADE, read_targets
from tmjoa.cohort.unread import Doubt, explain, find_doubts, list_unread, struck_unread
from tmjoa.cohort.workbooks.worksheet import column_letters
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings

# Hidden, one of these could change the cohort without the user seeing why.
DECISIVE = ("label", "side", "exclude", "split", "mirrored", "x", "y", "z")


@dataclass(frozen=True)
class Layout:
    records: list[Record]  # one for each case
    names: set[str]  # ours for what the sheet gives, on either side
    doubts: list[Doubt]
    problems: list[Problem]


@dataclass(frozen=True)
class ColumnsInUse:
    shared: Columns
    by_side: dict[str, Columns]  # under the names without their side
    both_joints: bool  # a row gives a joint for each side in `by_side`

    @property
    def all_pairs(self) -> list[tuple[str, int]]:
        return [pair for each in (self.shared, *self.by_side.values()) for pair in each.items()]

    @property
    def pairs(self) -> list[tuple[str, int]]:
        """Without the columns that the study has named itself."""
        return [(name, index) for name, index in self.all_pairs if not is_named(name)]


def find_in_use(
    table: Table, settings: CohortSettings, use: Use, *, mapping_required: bool
) -> tuple[ColumnsInUse, list[Problem]]:
    columns, problems = find_columns(table.header, settings, mapping_required=mapping_required)
    named, faults = named_columns(table, columns, settings, use)
    if settings.grade:
        named |= {
            name.replace("reader_", f"{READER_GRADE}reader_", 1): index
            for name, index in columns.items()
            if "reader_" in name
        }
    # Where the findings give the label, a column of theirs for each side makes two joints of a row.
    by_findings = bool(settings.rule) and "side" not in columns
    marks = ("label", "path", *[FINDING, FINDING_LIST] * by_findings)
    to_score = not mapping_required and use.required is not None and "side" not in columns
    marks += (FURTHER,) * to_score
    per_joint = MODALITIES[settings.modality].per_joint
    used = _by_side(columns | named, marks, per_joint=per_joint, to_score=to_score)
    if "label" in columns and "label" not in used.shared:
        message = "The labels come from the left and right columns, so `label` is not read."
        problems.append(Problem(None, message, fatal=False))
    elif settings.rule and "label" in dict(used.pairs):
        message = "The labels come from the findings, by `cohort.rule`, and not from `label`."
        problems.append(Problem(None, message, fatal=False))
    unplaced = {i for n, i in named.items() if READER_GRADE not in n} - {
        i for _, i in used.all_pairs
    }
    if unplaced and use.required is None:
        headers = listing(repr(table.header[index]) for index in sorted(unplaced))
        fix = "Give the label for each side too, or a row for each joint with its `side`."
        problems.append(Problem(None, f"{headers} are for one side each, and no row is. {fix}"))
    return used, problems + faults


def _by_side(
    columns: Mapping[str, int], marks: tuple[str, ...], *, per_joint: bool, to_score: bool
) -> ColumnsInUse:
    """A side has joints of its own if it has a column whose name starts with one of `marks`.

    Failing that, in a sheet of scans `to_score`, any column for one side makes two joints of a row.
    """
    shared = {n: i for n, i in columns.items() if not n.startswith(("left_", "right_"))}
    own = {
        side: {n.removeprefix(f"{side}_"): i for n, i in columns.items() if n.startswith(side)}
        for side in ("left", "right")
    }
    sides = [side for side in own if any(name.startswith(marks) for name in own[side])]
    if to_score and per_joint and not sides and any(own.values()):
        sides = list(own)
    if sides and not ("label" in shared and ("side" in shared or not per_joint)):
        shared.pop("side", None)  # here it could only mean something else, such as the painful side
        if all("label" in own[side] for side in sides):
            shared.pop("label", None)
        return ColumnsInUse(shared, {side: own[side] for side in sides}, both_joints=True)
    # In a row for one joint, `R x` is read where the row's side is the right.
    by_side = {
        side: {n: i for n, i in own[side].items() if n not in ("label", "side")} for side in own
    }
    return ColumnsInUse(shared, by_side if "side" in shared else {}, both_joints=False)


def read_layout(
    table: Table, settings: CohortSettings, use: Use = A_STUDY, *, labelled: bool
) -> Layout:
    per_joint = MODALITIES[settings.modality].per_joint
    used, problems = find_in_use(table, settings, use, mapping_required=labelled)
    names = {name for name, _ in used.pairs} | ({"side"} if used.both_joints else set())
    names |= {"label"} if settings.rule or settings.labels_from else set()
    if "patient" not in names and (labelled or "path" not in names):
        raise UserError(missing_column("patient" if labelled else "path", table.header, settings))
    for name in ("label", "side") if per_joint else ("label",):
        if labelled and name not in names:
            fatal = not (use.own and name == "label")
            problems.append(Problem(None, missing_column(name, table.header, settings), fatal))

    unused = () if labelled and not settings.rule else ("label", *["split"] * (not labelled))
    records, faults = _read_cases(table, used, settings, unused)
    problems += [*faults, *_hidden_columns(table, used, settings, unused)]
    faults = read_targets(records, settings)
    problems += [replace(fault, fatal=fault.fatal and labelled) for fault in faults]
    problems += read_further(records, settings, use, table.delimiter)
    read = {index for _, index in used.all_pairs}
    problems += struck_unread(table, read, settings)
    problems += _missing_side(table, used, settings) if labelled else ()
    kept = {record.line for record in records if "exclude" not in record.values}
    doubts = find_doubts(table, read, settings, set(table.lines) - kept)
    doubts = [doubt for doubt in doubts if doubt.meaning not in unused]
    problems += [Problem(None, explain(doubt, settings)) for doubt in doubts]
    return Layout(records, names, doubts, problems + list_unread(table, read, settings, doubts))


def _read_cases(
    table: Table, used: ColumnsInUse, settings: CohortSettings, unused: tuple[str, ...]
) -> tuple[list[Record], list[Problem]]:
    shared, problems = read_records(table, used.shared, settings, unused)
    cases = (
        [] if used.both_joints else [r for r in shared if r.values.get("side") not in used.by_side]
    )
    for side, columns in used.by_side.items():
        own, faults = read_records(table, columns, settings, unused)
        joints = [
            _joint(both, one, side)
            for both, one in zip(shared, own, strict=True)
            if used.both_joints or both.values.get("side") == side
        ]
        lines = {None, *(joint.line for joint in joints)}
        excluded = {joint.line for joint in joints if "exclude" in joint.values}
        faults = [replace(p, fatal=False) if p.line in excluded else p for p in faults]
        problems += [fault for fault in faults if fault.line in lines]
        cases += joints
    return sorted(cases, key=lambda record: record.line), problems


def _joint(both: Record, one: Record, side: str) -> Record:
    """A side's own cells win. Where one is empty, what the row says of both joints stands."""
    return replace(
        both,
        values=both.values | one.values | {"side": side},
        unreadable=both.unreadable | one.unreadable,
        readers=tuple(dict.fromkeys(both.readers + one.readers)),
    )


def _missing_side(table: Table, used: ColumnsInUse, settings: CohortSettings) -> Iterator[Problem]:
    """With `R Grade` read and `L Grade` not, half of the joints would be dropped."""
    labels = {side: own["label"] for side, own in used.by_side.items() if "label" in own}
    if len(labels) == 1:
        ((side, index),) = labels.items()
        other = "left" if side == "right" else "right"
        for header in table.header:
            partner = split_side(header) == (other, split_side(table.header[index])[1])
            if partner and not is_ignored(header, settings):
                use = how_to_set(settings, "columns", {other: header})
                ignore = how_to_set(settings, "ignore", [header])
                what = f"The column {table.header[index]!r} is read, and {header!r} is not"
                yield Problem(None, f"{what}. For both joints, {use}. For one, {ignore}.")


def _hidden_columns(
    table: Table, used: ColumnsInUse, settings: CohortSettings, unused: tuple[str, ...]
) -> Iterator[Problem]:
    named = {header_key(theirs) for theirs in settings.columns.values()}
    for name, index in used.pairs:
        header = table.header[index]
        side, rest = split_side(header)
        if index not in table.display.hidden_columns or named & {header_key(header), rest}:
            continue
        what = f"The column {header!r} ({column_letters(index)}) is hidden"
        if name in DECISIVE and name not in unused and any(row[index] for row in table.rows):
            use = how_to_set(settings, "columns", {f"{side}_{name}" if side else name: header})
            ignore = how_to_set(settings, "ignore", [header])
            yield Problem(None, f"{what}. To use it, show it again or {use}. If not, {ignore}.")
        else:
            yield Problem(None, f"{what}, and is read all the same.", fatal=False)
