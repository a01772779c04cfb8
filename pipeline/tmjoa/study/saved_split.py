"""The split of a study's patients, from what is remembered of their scans, so that nobody moves.

Three records are asked in turn. split.json, in git, speaks for the branch that is checked out.
Then come the splits of release 0.1.0. Last, data/splits/ holds what this machine has dealt on any
branch, and which scans each id has had, so that a patient whose scan was replaced stays put.
"""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from tmjoa.cohort.dealing import Deals
from tmjoa.cohort.rows import Row, listing
from tmjoa.cohort.splits import Split, make_folds, outer_deal
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings
from tmjoa.store.files import from_json, read_json, write_json
from tmjoa.study.first_split import read_first_split
from tmjoa.study.layout import Study
from tmjoa.study.split_file import SavedSplit, read_split_file

PatientScans = Mapping[str, Set[str]]  # the identities of each patient's scans


@dataclass(frozen=True)
class LocalMemory:
    split: SavedSplit = field(default_factory=SavedSplit)
    scans: dict[str, list[str]] = field(default_factory=dict)  # by patient id


def split_rows(
    study: Study,
    rows: Sequence[Row],
    identities: Sequence[str],
    settings: SplitSettings,
    *,
    save: bool = False,
) -> Split:
    """The saved split, with the new patients added. `identities` are those of the rows' scans."""
    scans: dict[str, set[str]] = {}
    for row, identity in zip(rows, identities, strict=True):
        scans.setdefault(row.patient, set()).add(identity)
    folder, outer = study.home / "data" / "splits", outer_deal(settings)
    tracked, local = read_split_file(study), LocalMemory()
    with suppress(OSError, ValueError):  # it is only a second opinion
        local = from_json(LocalMemory, read_json(folder / "local.json"))
    # A scan that is now another patient's says nothing of this one.
    in_use = set(identities)
    earlier = {patient: set(local.scans.get(patient, ())) - in_use for patient in scans}
    recorded = outer in tracked.deals or any(row.split == "test" for row in rows)
    first_deals, first_cut = read_first_split(study, settings, rows, needed=not recorded)
    if settings.protocol == "holdout":
        _refuse_patients_on_both_sides(rows, scans, tracked.deals.get(outer, {}))

    deals: Deals = {}
    for source in (
        _by_patient(tracked, scans),
        _by_patient(tracked, earlier),
        first_deals,
        _by_patient(local.split, scans),
        _by_patient(local.split, earlier),
    ):
        for name, parts in source.items():
            deals[name] = parts | deals.get(name, {})
    cut = tracked.cuts.get(outer) or first_cut or local.split.cuts.get(outer)
    split = make_folds(rows, settings, {p: min(own) for p, own in scans.items()}, deals, cut)

    if save:
        for saved in (tracked, local.split):
            _remember(saved, split, outer, scans)
        local.scans.update({p: sorted(own | earlier[p]) for p, own in scans.items()})
        write_json(folder / "local.json", local)
        tracked.write(study.split)
    return split


def _by_patient(saved: SavedSplit, scans: PatientScans) -> Deals:
    return {
        name: {
            patient: parts[min(known)]
            for patient, own in scans.items()
            if (known := [scan for scan in own if scan in parts])
        }
        for name, parts in saved.deals.items()
    }


def _remember(saved: SavedSplit, split: Split, outer: str, scans: PatientScans) -> None:
    for name, parts in split.deals.items():
        by_scan = {scan: part for patient, part in parts.items() for scan in scans[patient]}
        saved.deals.setdefault(name, {}).update(by_scan)
    if split.cut:
        saved.cuts[outer] = split.cut


def _refuse_patients_on_both_sides(
    rows: Sequence[Row], scans: PatientScans, parts: Mapping[str, str]
) -> None:
    """Ids that were merged, or paths that slipped a row, must not move a scan unnoticed."""
    marked = {row.patient for row in rows if row.split}
    torn = [
        patient
        for patient, own in scans.items()
        if patient not in marked and len({parts[scan] for scan in own if scan in parts}) > 1
    ]
    if torn:
        raise UserError(
            f"Patient {listing(map(repr, sorted(torn)))} now has scans from both the test set and "
            "the development set, which were different patients' when the split was dealt. Check "
            "the ids and paths in the sheet. If it is one person, write train in the `split` "
            "column for them; the test set then changes."
        )
