"""Stage `split`: who trains, validates and tests."""

from pathlib import Path

from tmjoa.cohort import splits
from tmjoa.cohort.rows import Row
from tmjoa.params import SplitSettings
from tmjoa.stages.folds import Folds
from tmjoa.stages.rows import read_rows
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json, write_json
from tmjoa.store.hashing import hash_values


def run(study: Study, settings: SplitSettings) -> None:
    included, _ = read_rows(study)
    rows = [row for _, row in included]
    split = split_rows(study, rows, settings)
    write_json(_saved_file(study, settings), split.saved)

    roles = [set(by_fold) for by_fold in zip(*split.roles, strict=True)]
    numbers: dict[str, int] = {}
    folds = Folds(
        cases=[case for case, _ in included],
        labels=[
            r.label if s & {"train", "val"} else None for r, s in zip(rows, roles, strict=True)
        ],
        patients=[numbers.setdefault(row.patient, len(numbers)) for row in rows],
        roles=split.roles,
        synthetic=any(row.synthetic for row in rows),
    )
    write_json(study.folds, vars(folds))

    def totals(indices: list[int]) -> dict[str, int]:
        return {
            "cases": len(indices),
            "positive": sum(rows[index].label == 1 for index in indices),
            "patients": len({rows[index].patient for index in indices}),
        }

    facts = {
        "folds": len(split.roles),
        **{role: totals(folds.ever(role)) for role in ("train", "val", "test")},
        "left_out": roles.count({"none"}),
    }
    study.write_metrics("split", facts)


def split_rows(study: Study, rows: list[Row], settings: SplitSettings) -> splits.Folds:
    """Add the new patients to the saved split, without saving it."""
    saved = _saved_file(study, settings)
    return splits.make_folds(rows, settings, read_json(saved) if saved.exists() else None)


def _saved_file(study: Study, settings: SplitSettings) -> Path:
    # Not an out, since DVC deletes those before a stage runs. One file per choice of settings lets
    # branches and experiments differ, and come back to the same patients.
    choice = hash_values(settings.model_dump(mode="json", exclude_defaults=True))
    return study.home / "data" / "splits" / f"{choice}.json"
