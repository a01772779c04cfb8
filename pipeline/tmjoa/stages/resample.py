"""Stage `resample`: a normalised box around each joint."""

from collections import Counter

from tmjoa.params import Modality, ResampleSettings
from tmjoa.stages.boxes import read_box, store_boxes
from tmjoa.stages.intake import stop_on
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json
from tmjoa.store.shelf import Shelf


def run(study: Study, modality: Modality, settings: ResampleSettings) -> None:
    # places.json is no dep, so moving the scans or reordering the sheet reruns nothing.
    contents, places = (read_json(study.inputs / f"{name}.json") for name in ("scans", "places"))
    entries, problems = store_boxes(study.store, contents, places, modality, settings)
    stop_on(problems, "The cohort")
    shelf = Shelf.fill(study.volumes, study.store, entries)
    found = [entry.facts for entry in shelf.entries.values()]
    facts = {
        "cases": len(found),
        "shape": " x ".join(map(str, read_box(shelf.checked(min(entries))).voxels.shape)),
        "centres": dict(sorted(Counter(each["source"] for each in found).items())),
        "lowest_confidence": round(min(each["confidence"] for each in found), 3),
        "with_notes": sum(bool(each["notes"]) for each in found),
    }
    study.write_metrics("resample", facts)
