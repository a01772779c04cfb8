"""Stage `split`: who trains, validates and tests."""

from tmjoa.params import SplitSettings
from tmjoa.store.files import write_json
from tmjoa.study.cohort import Cohort
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study
from tmjoa.study.saved_split import split_rows


def run(study: Study, settings: SplitSettings) -> None:
    cohort = Cohort.read(study)
    rows = cohort.included
    split = split_rows(study, rows, settings)

    roles = [set(by_fold) for by_fold in zip(*split.roles, strict=True)]
    numbers: dict[str, int] = {}
    folds = Folds(
        cases=[case.key for case in cohort.cases],
        labels=[
            r.label if s & {"train", "val"} else None for r, s in zip(rows, roles, strict=True)
        ],
        patients=[numbers.setdefault(row.patient, len(numbers)) for row in rows],
        roles=split.roles,
        synthetic=any(row.synthetic for row in rows),
    )
    write_json(study.folds, folds)

    def totals(indices: list[int]) -> dict[str, int]:
        return {
            "cases": len(indices),
            "positive": sum(rows[index].label == 1 for index in indices),
            "patients": len({rows[index].patient for index in indices}),
        }

    counts = {
        "folds": len(split.roles),
        **{role: totals(folds.ever(role)) for role in ("train", "val", "test")},
        "left_out": roles.count({"none"}),
    }
    study.write_metrics("split", counts)
