"""Stage `split`: who trains, validates and tests."""

from tmjoa.features.boxes import read_origin
from tmjoa.params import SplitSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.files import write_json
from tmjoa.study.cohort import Cohort
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study
from tmjoa.study.saved_split import split_rows
from tmjoa.study.targets import skipped_notes, with_targets


def run(study: Study, settings: SplitSettings, grades: tuple[str | int, ...]) -> None:
    cohort = Cohort.read(study)
    rows = cohort.included
    boxes = CaseFolder.open(study.volumes)
    identities = [read_origin(boxes, case.key).scan_identity for case in cohort.cases]
    split = split_rows(study, rows, identities, settings, save=True)

    roles = [set(by_fold) for by_fold in zip(*split.roles, strict=True)]
    numbers: dict[str, int] = {}
    folds = Folds(
        cases=[case.key for case in cohort.cases],
        labels=[
            r.label if s & {"train", "val"} else None for r, s in zip(rows, roles, strict=True)
        ],
        patients=[numbers.setdefault(row.patient, len(numbers)) for row in rows],
        roles=split.roles,
        inner=split.inner,
        cross_validated=split.cross_validated,
        synthetic=any(row.synthetic for row in rows),
        aside=[case.key for case in cohort.aside],
    )
    folds = with_targets(folds, rows, grades)
    for note in skipped_notes(folds, rows):
        print(f"Note: {note}")
    write_json(study.folds, folds)

    def totals(indices: list[int]) -> dict[str, int]:
        return {
            "cases": len(indices),
            "positive": sum(rows[index].label == 1 for index in indices),
            "patients": len({rows[index].patient for index in indices}),
        }

    counts = {
        "folds": len(split.roles),
        "inner_folds": settings.inner_folds if split.cross_validated else 0,
        "train": totals(folds.ever_training),
        **{role: totals(folds.ever(role)) for role in ("val", "test")},
        "left_out": roles.count({"none"}),
    }
    study.write_metrics("split", counts)
