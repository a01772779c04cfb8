"""Each case's box, through the store. `tmjoa check` and the stage `resample` share this."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from tmjoa.cohort.rows import Problem
from tmjoa.imaging.files import scan_files
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.volume import Volume
from tmjoa.parallel import map_tasks
from tmjoa.params import Modality, ResampleSettings
from tmjoa.store.digests import hash_group
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_code, hash_values

FILE = "box.h5"
Records = Mapping[str, Mapping[str, Any]]  # by case; see `Intake.contents` and `Intake.places`
Job = tuple[str, Mapping[str, Any], Mapping[str, Any]]  # a case's key, content and place


def store_boxes(
    store: Store, contents: Records, places: Records, modality: Modality, settings: ResampleSettings
) -> tuple[dict[str, Entry], list[Problem]]:
    """The entry of each case that could be cut, and why the others could not."""
    recipe = hash_values(
        hash_code(__name__, MODALITIES.module(modality)), modality, settings.model_dump()
    )
    keys = {case: hash_values(recipe, case) for case in contents}
    entries = {case: entry for case, key in keys.items() if (entry := store.get(key))}
    by_scan = defaultdict(list)
    for case in contents.keys() - entries.keys():
        by_scan[contents[case]["path"], contents[case]["series"] or ""].append(case)
    scans = [sorted(by_scan[scan]) for scan in sorted(by_scan)]
    new = len(contents) - len(entries)
    store.require_space(new * _box_bytes(modality, settings), "The boxes")
    jobs = [[(keys[case], contents[case], places[case]) for case in scan] for scan in scans]
    results = map_tasks(partial(_cut_scan, store, modality, settings), jobs, "Resampling")

    problems = []
    for scan, outcomes in zip(scans, results, strict=True):
        for case, outcome in zip(scan, outcomes, strict=True):
            if isinstance(outcome, Entry):
                entries[case] = outcome
            else:
                advice = "To go on without it, give a reason in the sheet's `exclude` column."
                problems.append(Problem(places[case]["line"], f"{outcome} {advice}"))
    for case, entry in entries.items():
        problems += [Problem(places[case]["line"], n, fatal=False) for n in entry.facts["notes"]]
    return entries, problems


def read_box(folder: Path) -> Volume:
    with h5py.File(folder / FILE, locking=False) as file:
        return Volume(file["voxels"][()], file["affine"][()])


def _box_bytes(modality: Modality, settings: ResampleSettings) -> int:
    if modality == "cbct":
        return round(settings.box_mm / settings.spacing_mm) ** 3
    return int(settings.size ** (3 if modality == "volumes" else 2))


def _cut_scan(
    store: Store, modality: Modality, settings: ResampleSettings, jobs: Sequence[Job]
) -> list[Entry | str]:
    targets = [
        Placement(
            content["side"],
            content["centre_lps"] and tuple(content["centre_lps"]),
            place["landmarks"] and Path(place["landmarks"]),
            place["mask"] and Path(place["mask"]),
            content["mirrored"],
            content["frame"],
        )
        for _, content, place in jobs
    ]
    _, content, place = jobs[0]
    results = MODALITIES[modality].prepare(
        Path(place["path"]), content["series"], targets, settings
    )
    # A file replaced since it was hashed would be stored under the old one's key for good.
    files = {(p[n], c[n]) for _, c, p in jobs for n in ("path", "landmarks", "mask") if p[n]}
    if any(hash_group(scan_files(Path(path))) != digest for path, digest in files):
        return ["Its files changed during the run; run again."] * len(jobs)
    return [
        store.put(key, {FILE: _to_hdf5(result.box)}, vars(result.origin))
        if isinstance(result, Prepared)
        else result.reason
        for (key, _, _), result in zip(jobs, results, strict=True)
    ]


def _to_hdf5(box: Volume) -> bytes:
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.create_dataset("voxels", data=box.voxels, track_times=False)
        file.create_dataset("affine", data=box.affine, track_times=False)
    return buffer.getvalue()
