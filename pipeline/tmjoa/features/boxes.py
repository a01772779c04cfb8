"""Each case's box, through the store. `tmjoa check` and the stage `resample` share this."""

from collections.abc import Sequence
from functools import partial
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
from tmjoa.study.cohort import Case, files_of
from tmjoa.study.same_scans import same_scan_problems

FILE = "box.h5"


def store_boxes(
    store: Store, cases: Sequence[Case], modality: str, settings: ResampleSettings
) -> tuple[dict[str, Entry], list[Problem]]:
    """The entry of each case that could be cut, by its key, and why the others could not."""
    code = hash_code(MODALITIES.module(modality), "tmjoa.imaging.box_file")
    method = hash_values(code, settings.model_dump())
    entries = {case.key: entry for case in cases if (entry := store.get(_key(method, case)))}
    by_scan: dict[tuple[str, str | None], list[Case]] = {}
    for case in (case for case in cases if case.key not in entries):
        by_scan.setdefault((case.scan_hash, case.row.series), []).append(case)
    new = sum(map(len, by_scan.values()))
    store.require_space(new * MODALITIES[modality].box_voxels(settings), "The boxes")
    cut = partial(_cut_scan, store, method, modality, settings)
    scans = list(by_scan.values())

    problems = []
    for scan, outcomes in zip(scans, map_tasks(cut, scans, "Resampling"), strict=True):
        for case, outcome in zip(scan, outcomes, strict=True):
            if isinstance(outcome, Entry):
                entries[case.key] = outcome
            else:
                advice = "To go on without it, give a reason in the sheet's `exclude` column."
                problems.append(Problem(case.row.line, f"{outcome.rstrip('.')}. {advice}"))
    rows = [case.row for case in cases if case.key in entries]
    origins = [entries[case.key].record_as(Origin) for case in cases if case.key in entries]
    for row, origin in zip(rows, origins, strict=True):
        problems += [Problem(row.line, note, fatal=False) for note in origin.notes]
    return entries, [*problems, *same_scan_problems(rows, origins, MODALITIES[modality])]


def read_box(boxes: CaseFolder, case: str) -> Volume:
    return read_box_file(boxes.checked(case) / FILE)


def read_origin(boxes: CaseFolder, case: str) -> Origin:
    return boxes.entries[case].record_as(Origin)


def _key(method: str, case: Case) -> str:
    return hash_values(method, case.key)


def _cut_scan(
    store: Store, method: str, modality: str, settings: ResampleSettings, cases: Sequence[Case]
) -> list[Entry | str]:
    """The entry of each case of one scan, or the reason why it has none."""
    first, placements = cases[0].row, [case.row.placement for case in cases]
    results = MODALITIES[modality].prepare(first.path, first.series, placements, settings)
    # A file replaced since it was hashed would be stored under the old one's key for good.
    files: dict[Path | None, str | None] = {
        path: case.file_hashes[name] for case in cases for name, path in files_of(case.row).items()
    }
    if any(path and hash_group(scan_files(path)) != known for path, known in files.items()):
        return ["Its files changed during the run; run again."] * len(cases)
    return [
        store.put(_key(method, case), {FILE: box_to_bytes(result.box)}, result.origin)
        if isinstance(result, Prepared)
        else result.reason
        for case, result in zip(cases, results, strict=True)
    ]
