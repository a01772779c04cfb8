import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def asah(public_data):
    """pROC's example table, and the values that its own tests expect."""
    folder = public_data / "asah"
    with next(folder.glob("*.csv")).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return SimpleNamespace(
        labels=np.array([row["outcome"] == "Poor" for row in rows]),
        female=np.array([row["gender"] == "Female" for row in rows]),
        scores={k: np.array([float(row[k]) for row in rows]) for k in ("wfns", "ndka", "s100b")},
        expected=json.loads((folder / "expected.json").read_text(encoding="utf-8")),
    )
