"""Each patient's part, remembered under data/splits/ so that nobody moves."""

from tmjoa.cohort.rows import Row
from tmjoa.cohort.splits import Split, make_folds
from tmjoa.params import SplitSettings
from tmjoa.store.files import read_json, write_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study


def split_rows(study: Study, rows: list[Row], settings: SplitSettings, save: bool = False) -> Split:
    """The saved split, with the new patients added."""
    # Not an out, since DVC deletes those before a stage runs. One file per choice of settings lets
    # branches and experiments differ, and come back to the same patients.
    choice = hash_values(settings.model_dump(mode="json", exclude_defaults=True))
    path = study.home / "data" / "splits" / f"{choice}.json"
    saved = read_json(path) if path.exists() else None
    folds = make_folds(rows, settings, saved)
    if save and folds.saved != saved:
        write_json(path, folds.saved)
    return folds
