"""Splits that release 0.1.0 saved: data/splits/<hash of all split settings>.json, by patient id."""

import csv
import datetime
from collections import ChainMap, Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tmjoa.cohort.dealing import Deals, Parts
from tmjoa.cohort.rows import Row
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
    needed = needed and last is not None and settings.protocol in ("holdout", "kfold")
    if not (found := _saved_file(study.home / "data" / "splits", last or settings)):
        if needed:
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
    if needed:
        _require_same_ids(study, rows, dict(ChainMap(*saved.values())))
    deals: Deals = {}
    for name, parts in saved.items():
        parts = _under_present_ids(parts, {row.patient for row in rows})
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
    try:
        stage = YAML(typ="safe").load(lock)["stages"]["split"]
        last = SplitSettings.model_validate(stage["params"]["params.yaml"]["split"] or {})
    except YAMLError, KeyError, TypeError, ValueError:
        raise UserError("dvc.lock is damaged. Restore it with `git checkout dvc.lock`.") from None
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


def _under_present_ids(parts: Parts, patients: Collection[str]) -> Parts:
    """An id that has since lost or gained leading zeros keeps its part, where that is certain."""
    gone = {p: p.lstrip("0") for p in parts if p not in patients}
    new = {p: p.lstrip("0") for p in patients if p not in parts}
    counts = Counter([*gone.values(), *new.values()])
    earlier = {number: p for p, number in gone.items() if counts[number] == 2}
    renamed = {p: parts[earlier[number]] for p, number in new.items() if number in earlier}
    return {p: part for p, part in parts.items() if p in patients} | renamed


def _require_same_ids(study: Study, rows: Sequence[Row], saved: Parts) -> None:
    """Under another id, a patient would be dealt anew, or would take someone else's part."""
    listed: dict[Path, str] = {}  # the scans that the last run validated or tested, and their ids
    with (
        suppress(OSError, ValueError, KeyError),
        Study.at(study.home).predictions.open(encoding="utf-8-sig", newline="") as file,
    ):
        listed = {Path(row["path"]): row["patient"] for row in csv.DictReader(file)}
    moved = any(listed.get(r.path, r.patient).lstrip("0") != r.patient.lstrip("0") for r in rows)
    # That release never forgot an id, so its file may also hold those of earlier sheets.
    last_used = {
        patient: saved[patient] for patient in listed.values() if patient in saved
    } or saved
    if moved or 2 * len(_under_present_ids(last_used, {r.patient for r in rows})) < len(last_used):
        raise UserError(
            "The sheet's ids are not those under which tmjoa 0.1 saved the split, so the test set "
            "would change. Run once with the earlier ids and rename them afterwards, or mark the "
            f"test set in a `split` column. {AFRESH}"
        )
