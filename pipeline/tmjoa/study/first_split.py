"""Splits that release 0.1.0 saved: data/splits/<hash of all split settings>.json, by patient id."""

import csv
import datetime
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ruamel.yaml import YAML

from tmjoa.cohort.dealing import Deals, Parts
from tmjoa.cohort.rows import Row, listing
from tmjoa.cohort.splits import DEVELOPMENT, inner_deal, outer_deal
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings
from tmjoa.store.files import from_json, read_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study

DEFAULT_VAL = 0.2
DEFAULTS = {
    "protocol": "holdout",
    "val": DEFAULT_VAL,
    "test": 0.2,
    "folds": 5,
    "test_from": None,
    "seed": 0,
}
OWN_DEP = b"data/inputs/split.json"  # in dvc.lock until today's stage `split` has run
AFRESH = "To deal a new test set instead, delete dvc.lock and data/splits/."


def read_first_split(
    study: Study, settings: SplitSettings, rows: Sequence[Row], *, needed: bool
) -> tuple[Deals, datetime.date | None]:
    """The deals of the patients of `rows` under today's names, and the cut of a split by date.

    `needed` says that nothing else records the test set. If that release ran last, and its test
    set cannot be carried over, this then stops.
    """
    last = _last_settings(study, settings)
    needed = needed and last is not None
    if not (found := _saved_file(study.home / "data" / "splits", last or settings)):
        if needed and settings.protocol in ("holdout", "kfold"):
            raise UserError(
                "tmjoa 0.1 kept this study's test set in data/splits/, which is not in git and "
                f"not here. Copy that folder from the machine that ran the study. {AFRESH}"
            )
        return {}, None
    path, val = found
    try:
        saved = from_json(dict[str, dict[str, str]], read_json(path))
    except ValueError:
        raise UserError(
            f"{path} is damaged, and it decides who is in the test set. Restore it from a backup. "
            + AFRESH
        ) from None
    cut = saved.pop("cut", {}).get("test_from")
    old_parts = saved.get("holdout") or {p: "test" for parts in saved.values() for p in parts}
    earlier = _earlier_ids(rows, old_parts, _ids_by_path(study) if last else {})
    if needed:
        _require_carried_over(rows, earlier, old_parts)
    deals: Deals = {}
    for name, by_old_id in saved.items():
        parts = {
            patient: min(own)
            for patient, ids in earlier.items()
            if (own := [by_old_id[each] for each in ids if each in by_old_id])
        }
        if name.startswith("val "):
            deals[inner_deal(settings, name.removeprefix("val "), val)] = parts
            continue
        outer = {p: DEVELOPMENT if part in ("train", "val") else part for p, part in parts.items()}
        deals[outer_deal(settings)] = outer
        if name == "holdout":
            deals[inner_deal(settings, name, val)] = {p: v for p, v in parts.items() if v != "test"}
    return deals, datetime.date.fromisoformat(cut) if cut else None


def _last_settings(study: Study, settings: SplitSettings) -> SplitSettings | None:
    """Those of the last split, if that release dealt it and `settings` ask for its test set."""
    lock = study.root / "dvc.lock"
    if not (lock.is_file() and OWN_DEP in lock.read_bytes()):
        return None
    stage = YAML(typ="safe").load(lock)["stages"]["split"]
    last = SplitSettings.model_validate(stage["params"]["params.yaml"]["split"] or {})
    return last if outer_deal(last) == outer_deal(settings) else None


def _saved_file(folder: Path, settings: SplitSettings) -> tuple[Path, float] | None:
    """That of these very settings, or else the latest that differs only in what no test set needs.

    It comes with its validation share.
    """
    present = {path.stem: path for path in folder.glob(f"{'[0-9a-f]' * 32}.json")}
    candidates = _candidates(settings) if present else ()
    matches = [(present[name], val) for name, val in candidates if name in present]
    exact = next(_candidates(settings))[0]
    return max(matches, key=lambda m: (m[0].stem == exact, m[0].stat().st_mtime), default=None)


def _candidates(settings: SplitSettings) -> Iterator[tuple[str, float]]:
    """The names of the files that hold this test set, with their validation shares."""
    now = settings.model_dump(mode="json", include=set(DEFAULTS))
    shares = [settings.val or DEFAULT_VAL, *(percent / 100 for percent in range(1, 100))]
    for val in shares:
        for folds in [settings.folds, *(() if settings.protocol == "kfold" else range(2, 21))]:
            then = now | {"val": val, "folds": folds}
            changed = {name: value for name, value in then.items() if value != DEFAULTS[name]}
            yield hash_values(changed), val


def _ids_by_path(study: Study) -> dict[Path, str]:
    """The id under which the last run listed each scan that validated or tested."""
    if not study.predictions.is_file():
        return {}
    with study.predictions.open(encoding="utf-8-sig", newline="") as file:
        return {Path(row["path"]): row["patient"] for row in csv.DictReader(file)}


def _earlier_ids(
    rows: Sequence[Row], saved: Parts, by_path: Mapping[Path, str]
) -> dict[str, set[str]]:
    """Each patient's ids among the `saved` ones.

    An id that is gone is known by all but its leading zeros, or else by its scans. `by_path` lacks
    those that only trained, so while such an id is gone, it stands for every scan that is unlisted.
    """
    present = {row.patient for row in rows}
    gone = {p: p.lstrip("0") for p in saved.keys() - present}
    new = {p: p.lstrip("0") for p in present - saved.keys()}
    counts = Counter([*gone.values(), *new.values()])
    by_number = {number: p for p, number in gone.items() if counts[number] == 2}
    renamed = by_path and len(new) <= len(gone)  # and not joined by further patients
    trained = next((p for p in gone if renamed and saved[p] == "train"), None)
    earlier = {patient: saved.keys() & {patient} for patient in present}
    for row in rows:
        if row.patient in new:
            same = by_number.get(new[row.patient]) or by_path.get(row.path, trained)
            earlier[row.patient] |= gone.keys() & {same}
    return earlier


def _require_carried_over(
    rows: Sequence[Row], earlier: Mapping[str, set[str]], saved: Parts
) -> None:
    tested = {patient for patient, part in saved.items() if part == "test"}
    if 2 * len(tested.difference(*earlier.values())) > len(tested):
        raise UserError(
            "Most of the ids that tmjoa 0.1 tested are not in the sheet, so its test set would be "
            f"lost. Run once with the earlier ids, and rename them afterwards. {AFRESH}"
        )
    marked = {row.patient for row in rows if row.split}
    sides = {p: {each in tested for each in ids} for p, ids in earlier.items()}
    if torn := sorted(p for p, own in sides.items() if len(own) > 1 and p not in marked):
        raise UserError(
            f"Patient {listing(map(repr, torn))} had several ids under tmjoa 0.1, on both sides of "
            f"the split. Write train in the `split` column for them. {AFRESH}"
        )
