"""Refusing a split whose parts lack a class."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from tmjoa.cohort.rows import Row
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings
from tmjoa.words import counted


def require_both_classes(
    rows: Sequence[Row],
    folds: Mapping[str, Sequence[str]],
    inner: Sequence[Sequence[int | None]] | None,
    settings: SplitSettings,
    *,
    first_time: bool,
) -> None:
    """`inner` gives each row's inner fold, if the development rows are cross-validated."""
    # A site cannot be rebalanced, and a saved test part may not be; the other folds, or the
    # validation figures, are still worth having.
    lenient = not first_time or settings.protocol in ("site", "scanner")
    labels = [row.label for row in rows]
    for number, (name, roles) in enumerate(folds.items()):
        counts = Counter(zip(roles, labels, strict=True))
        classes = {p: bool(counts[p, 0]) + bool(counts[p, 1]) for p in ("train", "val", "test")}
        parts, need = {part: part for part in classes}, "Each part needs both classes"
        if inner:
            # A class that lies in two inner folds is left to train on whichever is held out.
            held = {pair for pair in zip(inner[number], labels, strict=True) if pair[0] is not None}
            spread = Counter(label for _, label in held)
            classes["train"] = (spread[0] > 1) + (spread[1] > 1)
            parts = {"val": "development", "test": "test"}
            need = "The test part needs both classes, and two inner folds need each"
        if min(classes["train"], classes["val"], classes["test"] + lenient) == 2:
            continue
        found = "; ".join(
            f"{word} has {counts[part, 1]} positive and {counts[part, 0]} negative"
            for part, word in parts.items()
        )
        raise UserError(
            f"Too few cases to split ({name}): {found}. {need}. The cohort has "
            f"{_count(rows, 1, 'positive')} and {_count(rows, 0, 'negative')}. "
            f"Add patients, or {_remedy(rows, settings)}."
        )


def _count(rows: Collection[Row], label: int, word: str) -> str:
    patients = [row.patient for row in rows if row.label == label]
    return f"{counted(len(patients), f'{word} row')} from {counted(len(set(patients)), 'patient')}"


def _remedy(rows: Sequence[Row], settings: SplitSettings) -> str:
    if settings.protocol == "holdout" and any(row.split for row in rows):
        return "change the sheet's `split` column"
    return {
        "holdout": "set another split.seed to deal the patients afresh",
        "kfold": "lower split.folds",
        "date": "move the cut with split.test or split.test_from",
    }.get(settings.protocol, "set split.protocol to kfold")
