"""Which rows train, validate and test, in each fold of a study.

Patients are dealt out once and remembered, so a score changes only when the data or the model do.
"""

import datetime
import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from tmjoa.cohort.rows import Row, group_rows, listing
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings

Patients = Mapping[str, Sequence[Row]]
Parts = dict[str, str]  # each patient's part


@dataclass(frozen=True)
class Split:
    roles: list[list[str]]  # [fold][row]: "train", "val", "test" or "none"
    saved: dict[str, Any]  # JSON-able, and holds patient ids; pass it back with the same settings
    names: list[str]  # of each fold; for site and scanner, the one left out


def make_folds(
    rows: Sequence[Row], settings: SplitSettings, saved: Mapping[str, Any] | None
) -> Split:
    """Split the included, labelled `rows` by patient, moving no patient that `saved` holds."""
    if not rows:
        raise UserError("No row is both labelled and included, so there is nothing to train on.")
    memory = {key: dict(value) for key, value in (saved or {}).items()}
    patients = group_rows(rows, lambda row: row.patient)
    if settings.protocol == "holdout":
        parts = _holdout(patients, settings, memory.setdefault("holdout", {}))
        folds = {"holdout": [parts[row.patient] for row in rows]}
    else:
        # The sheet's own test set stays unseen, so these protocols can be used to choose a model.
        patients = {p: own for p, own in patients.items() if _sheet_part(own) != "test"}
        if not patients:
            raise UserError("The sheet's `split` column marks every patient test. Clear it.")
        protocol = {"kfold": _kfold, "date": _by_date}.get(settings.protocol, _leave_one_out)
        folds = protocol(rows, patients, settings, memory)
        for name, roles in folds.items():
            _carve_validation(rows, roles, settings, name, memory.setdefault(f"val {name}", {}))
    _require_both_classes(rows, folds, settings, first_time=not saved)
    memory = {key: dict(sorted(memory[key].items())) for key in sorted(memory)}
    return Split(list(folds.values()), memory, list(folds))


def _sheet_part(own: Sequence[Row]) -> str | None:
    parts = {row.split for row in own if row.split}
    if len(parts) > 1:
        raise UserError(
            f"Patient {own[0].patient!r} is in {' and '.join(sorted(parts))}. "
            "Give all their rows one split."
        )
    return parts.pop() if parts else None


def _holdout(patients: Patients, settings: SplitSettings, parts: Parts) -> Parts:
    given = {p: part for p, own in patients.items() if (part := _sheet_part(own))}
    named = set(given.values())
    inner = {"train": 1 - settings.val, "val": settings.val}
    # Where the sheet names no validation part, its `train` means "not test".
    undivided = {p for p, part in given.items() if part == "train" and "val" not in named}
    for patient, part in given.items():
        if patient not in undivided:
            parts[patient] = part
        elif parts.get(patient) == "test":
            del parts[patient]
    _deal({p: patients[p] for p in undivided}, inner, parts, f"{settings.seed}")
    shares = {part: share * (1 - settings.test) for part, share in inner.items()}
    # Marking test patients alone says that the rest are not.
    only_test = "test" in named and "train" not in named
    _deal(
        patients,
        inner if only_test else shares | {"test": settings.test},
        parts,
        f"{settings.seed}",
    )
    return parts


def _kfold(
    rows: Sequence[Row], patients: Patients, settings: SplitSettings, memory: dict[str, Parts]
) -> dict[str, list[str]]:
    names = [f"fold {number + 1}" for number in range(settings.folds)]
    tested_in = memory.setdefault("kfold", {})
    _deal(patients, dict.fromkeys(names, 1 / len(names)), tested_in, f"{settings.seed}")
    return {
        name: [
            "none"
            if row.patient not in patients
            else "test"
            if tested_in[row.patient] == name
            else "train"
            for row in rows
        ]
        for name in names
    }


def _leave_one_out(
    rows: Sequence[Row], patients: Patients, settings: SplitSettings, _: dict[str, Parts]
) -> dict[str, list[str]]:
    column = settings.protocol
    _require_column(patients, column)
    groups = {p: {getattr(row, column) for row in own} for p, own in patients.items()}
    names = sorted(set().union(*groups.values()))
    if len(names) < 2:
        raise UserError(
            f"Leaving one {column} out needs at least two, and every row has {names[0]!r}. "
            "Set split.protocol to kfold or holdout."
        )

    def role(row: Row, left_out: str) -> str:
        if row.patient not in patients:
            return "none"
        if getattr(row, column) == left_out:
            return "test"
        return "none" if left_out in groups[row.patient] else "train"

    return {name: [role(row, name) for row in rows] for name in names}


def _by_date(
    rows: Sequence[Row], patients: Patients, settings: SplitSettings, memory: dict[str, Parts]
) -> dict[str, list[str]]:
    _require_column(patients, "date")
    first_visit = {p: min(row.date for row in own if row.date) for p, own in patients.items()}
    if "cut" not in memory:
        chosen = settings.test_from or _choose_cut(patients, first_visit, settings.test)
        memory["cut"] = {"test_from": chosen.isoformat()}
    cut = datetime.date.fromisoformat(memory["cut"]["test_from"])
    parts = memory.setdefault("date", {})
    for patient, own in patients.items():
        sides = {"test" if row.date and row.date >= cut else "train" for row in own}
        # Dates corrected across the cut move a patient, who would else have no row left.
        if parts.get(patient) not in sides:
            parts[patient] = "train" if "train" in sides else "test"

    def role(row: Row) -> str:
        by_date = "test" if row.date and row.date >= cut else "train"
        return by_date if row.patient in patients and parts[row.patient] == by_date else "none"

    return {f"from {cut}": [role(row) for row in rows]}


def _choose_cut(
    patients: Patients, first_visit: Mapping[str, datetime.date], share: float
) -> datetime.date:
    """The date from which the patients first seen hold nearest to `share` of the rows."""
    rows_by_date = Counter(first_visit[p] for p, own in patients.items() for _ in own)
    dates = sorted(rows_by_date, reverse=True)[:-1]
    if not dates:
        raise UserError(
            "Every patient was first seen on the same date, so a split by date has no cut. "
            "Set split.protocol to holdout or kfold."
        )
    tested = dict(zip(dates, accumulate(rows_by_date[date] for date in dates), strict=True))
    wanted = share * rows_by_date.total()
    return min(dates, key=lambda date: abs(tested[date] - wanted))


def _carve_validation(
    rows: Sequence[Row], roles: list[str], settings: SplitSettings, fold: str, parts: Parts
) -> None:
    """Turn some of the fold's "train" roles into "val", looking at no test row."""
    training = [row for row, role in zip(rows, roles, strict=True) if role == "train"]
    shares = {"train": 1 - settings.val, "val": settings.val}
    _deal(group_rows(training, lambda row: row.patient), shares, parts, f"{settings.seed} {fold}")
    for index, row in enumerate(rows):
        if roles[index] == "train":
            roles[index] = parts[row.patient]


def _deal(patients: Patients, shares: Mapping[str, float], parts: Parts, seed: str) -> None:
    """Add to `parts` each patient it lacks, where their kind is furthest below its share.

    A kind is counted at several widths at once, so that many small sites still add up to the
    right share of positives. A part that has no patient of a class yet comes first.
    """
    kinds = {}
    for patient, own in patients.items():
        labels = {row.label for row in own}
        positive, mixed = str(1 in labels), str(len(labels) > 1)
        site = min(row.site or "" for row in own)
        kinds[patient] = [(), (positive,), (positive, mixed), (positive, mixed, site)]
    counts = Counter((kind, parts[p]) for p in patients if p in parts for kind in kinds[p])

    def need(patient: str, part: str) -> tuple[bool, float]:
        shortfall = sum(
            shares[part] * (sum(counts[kind, other] for other in shares) + 1) - counts[kind, part]
            for kind in kinds[patient]
        )
        return counts[kinds[patient][1], part] == 0, round(shortfall, 9)

    def shuffled(patient: str) -> tuple[tuple[str, ...], bytes]:
        return kinds[patient][-1], hashlib.sha256(f"{seed} {patient}".encode()).digest()

    for patient in sorted(patients.keys() - parts.keys(), key=shuffled):
        _, parts[patient] = max((need(patient, part), part) for part in shares)
        counts.update((kind, parts[patient]) for kind in kinds[patient])


def _require_column(patients: Patients, column: str) -> None:
    lines = {row.line for own in patients.values() for row in own if getattr(row, column) is None}
    if lines:
        raise UserError(
            f"A split by {column} needs a {column} in every row, and there is none in row "
            f"{listing(sorted(lines))}. Fill in the `{column}` column, or exclude those rows."
        )


def _require_both_classes(
    rows: Sequence[Row],
    folds: Mapping[str, Sequence[str]],
    settings: SplitSettings,
    *,
    first_time: bool,
) -> None:
    # A site cannot be rebalanced, and a saved test part may not be; the other folds, or the
    # validation figures, are still worth having.
    lenient = not first_time or settings.protocol in ("site", "scanner")
    for name, roles in folds.items():
        counts = Counter(zip(roles, (row.label for row in rows), strict=True))
        classes = {p: bool(counts[p, 0]) + bool(counts[p, 1]) for p in ("train", "val", "test")}
        if min(classes["train"], classes["val"], classes["test"] + lenient) == 2:
            continue
        found = "; ".join(
            f"{part} has {counts[part, 1]} positive and {counts[part, 0]} negative"
            for part in classes
        )
        raise UserError(
            f"Too few cases to split ({name}): {found}. Each part needs both classes. The cohort "
            f"has {_count(rows, 1, 'positive')} and {_count(rows, 0, 'negative')}. "
            f"Add patients, or {_remedy(rows, settings)}."
        )


def _count(rows: Collection[Row], label: int, word: str) -> str:
    patients = [row.patient for row in rows if row.label == label]
    return f"{len(patients)} {word} rows from {len(set(patients))} patients"


def _remedy(rows: Sequence[Row], settings: SplitSettings) -> str:
    if settings.protocol == "holdout" and any(row.split for row in rows):
        return "change the sheet's `split` column"
    return {
        "holdout": "set another split.seed to deal the patients afresh",
        "kfold": "lower split.folds",
        "date": "move the cut with split.test or split.test_from",
    }.get(settings.protocol, "set split.protocol to kfold")
