"""Splits that release 0.1.0 saved: data/splits/<hash of all split settings>.json, by patient id."""

import datetime
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from tmjoa.cohort.dealing import Deals, Parts
from tmjoa.cohort.splits import DEVELOPMENT, inner_deal, outer_deal
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings
from tmjoa.store.files import from_json, read_json
from tmjoa.store.hashing import hash_values

DEFAULT_VAL = 0.2
DEFAULTS = {
    "protocol": "holdout",
    "val": DEFAULT_VAL,
    "test": 0.2,
    "folds": 5,
    "test_from": None,
    "seed": 0,
}


def read_first_split(
    folder: Path, settings: SplitSettings, patients: Collection[str]
) -> tuple[Deals, datetime.date | None]:
    """The deals of `patients` under today's names, and the cut of a split by date."""
    present = {path.stem: path for path in folder.glob(f"{'[0-9a-f]' * 32}.json")}
    candidates = _candidates(settings) if present else ()
    matches = [(present[name], val) for name, val in candidates if name in present]
    if not matches:
        return {}, None
    # That of these very settings, or else the latest that differs only in what no test set needs.
    exact = next(_candidates(settings))[0]
    path, val = max(matches, key=lambda match: (match[0].stem == exact, match[0].stat().st_mtime))
    try:
        saved = from_json(dict[str, dict[str, str]], read_json(path))
    except ValueError:
        raise UserError(
            f"{path} is damaged, and it decides who is in the test set. Restore it from a backup; "
            "deleting it deals the patients afresh."
        ) from None
    cut = saved.pop("cut", {}).get("test_from")
    deals: Deals = {}
    for name, parts in saved.items():
        parts = _under_present_ids(parts, patients)
        if name.startswith("val "):
            deals[inner_deal(settings, name.removeprefix("val "), val)] = parts
            continue
        outer = {p: DEVELOPMENT if part in ("train", "val") else part for p, part in parts.items()}
        deals[outer_deal(settings)] = outer
        if name == "holdout":
            deals[inner_deal(settings, name, val)] = {p: v for p, v in parts.items() if v != "test"}
    return deals, datetime.date.fromisoformat(cut) if cut else None


def _candidates(settings: SplitSettings) -> Iterator[tuple[str, float]]:
    """The names of the files that hold this test set, with their validation shares."""
    now = settings.model_dump(mode="json", include=set(DEFAULTS))
    shares = [settings.val or DEFAULT_VAL, *(percent / 100 for percent in range(1, 100))]
    for val in shares:
        for folds in [settings.folds, *(() if settings.protocol == "kfold" else range(2, 21))]:
            then = now | {"val": val, "folds": folds}
            changed = {name: value for name, value in then.items() if value != DEFAULTS[name]}
            yield hash_values(changed), val


def _under_present_ids(parts: Parts, patients: Collection[str]) -> Parts:
    """An id that has since lost or gained leading zeros keeps its part, where that is certain."""
    gone = {p: p.lstrip("0") for p in parts if p not in patients}
    new = {p: p.lstrip("0") for p in patients if p not in parts}
    counts = Counter([*gone.values(), *new.values()])
    earlier = {number: p for p, number in gone.items() if counts[number] == 2}
    renamed = {p: parts[earlier[number]] for p, number in new.items() if number in earlier}
    return {p: part for p, part in parts.items() if p in patients} | renamed
