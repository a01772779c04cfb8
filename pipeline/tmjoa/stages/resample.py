"""Stage `resample`: a normalised box around each joint."""

from collections import Counter

from tmjoa.errors import UserError
from tmjoa.features.boxes import read_box, read_origin, store_boxes
from tmjoa.params import ResampleSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.files import read_json
from tmjoa.study.cohort import Cohort, stop_on
from tmjoa.study.layout import Study


def run(study: Study, modality: str, settings: ResampleSettings) -> None:
    if obstacle := read_json(study.obstacle):
        raise UserError(obstacle)
    # Only the cases' keys are a dep, so moving the scans or changing a label reruns nothing.
    entries, problems = store_boxes(study.store, Cohort.read(study).scored, modality, settings)
    stop_on(problems, "The cohort")
    boxes = CaseFolder.fill(study.volumes, study.store, entries)
    origins = [read_origin(boxes, case) for case in entries]
    totals = {
        "cases": len(origins),
        "shape": " x ".join(map(str, read_box(boxes, min(entries)).voxels.shape)),
        "centres": dict(sorted(Counter(origin.source for origin in origins).items())),
        "lowest_confidence": round(min(origin.confidence for origin in origins), 3),
        "with_notes": sum(bool(origin.notes) for origin in origins),
    }
    study.write_metrics("resample", totals)
