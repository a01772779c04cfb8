"""Each case's box, through the store. The stages, `check` and `review` share this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tmjoa.cohort.rows import Problem
from tmjoa.imaging.box_file import box_to_bytes, read_box_file
from tmjoa.imaging.files import scan_files
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.prepared import Origin, Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.parallel import map_tasks
from tmjoa.params import ResampleSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_values
from tmjoa.store.user_files import hash_group
from tmjoa.study.cohort import Case
from tmjoa.study.reviewed import files_of
from tmjoa.study.same_scans import same_scan_problems

FILE = "box.h5"


@dataclass(frozen=True)
class Cutter:
    """An outcome is a case's entry, or the reason why it has none."""

    store: Store
    modality: str
    settings: ResampleSettings

    @cached_property
    def _method(self) -> str:
        code = hash_code(MODALITIES.module(self.modality), "tmjoa.imaging.box_file")
        return hash_values(code, self.settings.model_dump())

    def key(self, case: Case) -> str:
        return hash_values(self._method, case.key)

    def outcomes(self, cases: Sequence[Case]) -> dict[str, Entry | str]:
        """By each case's key. Only what the store lacks is cut."""
        found: dict[str, Entry | str] = {
            case.key: entry for case in cases if (entry := self.store.get(self.key(case)))
        }
        by_scan: dict[tuple[str, str | None], list[Case]] = {}
        for case in (case for case in cases if case.key not in found):
            by_scan.setdefault((case.scan_hash, case.row.series), []).append(case)
        scans, voxels = list(by_scan.values()), MODALITIES[self.modality].box_voxels(self.settings)
        self.store.require_space(sum(map(len, scans)) * voxels, "The boxes")
        for scan, outcomes in zip(
            scans, map_tasks(self.cut_scan, scans, "Resampling"), strict=True
        ):
            found |= {case.key: outcome for case, outcome in zip(scan, outcomes, strict=True)}
        return found

    def cut_scan(self, cases: Sequence[Case]) -> list[Entry | str]:
        """`cases` are of one scan."""
        first, placements = cases[0].row, [case.row.placement for case in cases]
        results = MODALITIES[self.modality].prepare(
            first.path, first.series, placements, self.settings
        )
        # A file replaced since it was hashed would be stored under the old one's key for good.
        files: dict[Path | None, str | None] = {
            path: case.file_hashes[name]
            for case in cases
            for name, path in files_of(case.row).items()
        }
        if any(path and hash_group(scan_files(path)) != known for path, known in files.items()):
            return ["Its files changed during the run; run again."] * len(cases)
        return [
            self.store.put(self.key(case), {FILE: box_to_bytes(result.box)}, result.origin)
            if isinstance(result, Prepared)
            else self.store.put(hash_values("failed", self.key(case)), {}, result.reason).record
            for case, result in zip(cases, results, strict=True)
        ]

    def last_outcome(self, case: Case) -> Entry | str | None:
        """At once and unverified, for a list. A stage tries a case again that has failed."""
        if entry := self.store.unverified(self.key(case)):
            return entry
        failure = self.store.unverified(hash_values("failed", self.key(case)))
        return failure.record_as(str) if failure else None

    def box(self, entry: Entry) -> Volume:
        return read_box_file(self.store.path(entry, FILE))


def store_boxes(
    store: Store, cases: Sequence[Case], modality: str, settings: ResampleSettings
) -> tuple[dict[str, Entry], list[Problem]]:
    """The entry of each case that could be cut, by its key, and why the others could not."""
    outcomes = Cutter(store, modality, settings).outcomes(cases)
    entries = {key: each for key, each in outcomes.items() if isinstance(each, Entry)}
    advice = "To go on without it, give a reason in the sheet's `exclude` column."
    problems = [
        Problem(case.row.line, f"{reason.rstrip('.')}. {advice}")
        for case in cases
        if isinstance(reason := outcomes[case.key], str)
    ]
    rows = [case.row for case in cases if case.key in entries]
    origins = [entries[case.key].record_as(Origin) for case in cases if case.key in entries]
    for row, origin in zip(rows, origins, strict=True):
        problems += [Problem(row.line, note, fatal=False) for note in origin.notes]
    return entries, [*problems, *same_scan_problems(rows, origins, MODALITIES[modality])]


def read_box(boxes: CaseFolder, case: str) -> Volume:
    return read_box_file(boxes.checked(case) / FILE)


def read_origin(boxes: CaseFolder, case: str) -> Origin:
    return boxes.entries[case].record_as(Origin)
