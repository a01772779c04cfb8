"""The runs of a study as calibrated models. The stages `evaluate` and `report` share this."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tmjoa.cohort.rows import Row
from tmjoa.params import AUTO, UPTAKE_RATIO, Params
from tmjoa.stages.cases import as_cases
from tmjoa.stages.folds import Folds
from tmjoa.stages.rows import read_rows
from tmjoa.stages.study import Study
from tmjoa.stats.analysis import Analysis, analyse
from tmjoa.stats.decisions import blend, decide, select_weights
from tmjoa.stats.roc import Floats
from tmjoa.store.files import read_json
from tmjoa.store.shelf import Shelf


@dataclass(frozen=True)
class Results:
    folds: Folds
    rows: list[Row]  # per case
    left_out: list[Row]
    volumes: Shelf
    runs: dict[str, list[dict[str, Any]]]  # per experiment: each fold and seed
    shares: dict[str, dict[str, Floats]]  # per model: each member's share in each fold
    analysis: Analysis

    @property
    def facts(self) -> list[dict[str, Any]]:
        return [self.volumes.entries[case].facts for case in self.folds.cases]


def load_results(study: Study, params: Params) -> Results:
    folds, volumes, settings = Folds.read(study), Shelf.open(study.volumes), params.evaluate
    included, left_out = read_rows(study)
    rows = [row for _, row in included]
    facts = [volumes.entries[case].facts for case in folds.cases]
    cases = as_cases(rows, facts)
    roles, count = folds.roles, len(folds.roles)

    runs = {name: read_json(study.run(name) / "run.json") for name in params.experiments}
    scores = {
        name: np.reshape(
            [[fit["scores"].get(case, np.nan) for case in folds.cases] for fit in fits],
            (count, -1, len(rows)),
        )
        for name, fits in runs.items()
    }
    if all(each.get("uptake_ratio") for each in facts):
        ratios = np.array([each["uptake_ratio"] for each in facts])
        scores[UPTAKE_RATIO] = np.tile(ratios / (1 + ratios), (count, 1, 1))
    outcomes = {name: decide(raw, roles, cases.labels, settings) for name, raw in scores.items()}
    shares = {name: {name: np.ones(count)} for name in outcomes}

    def add_blend(name: str, members: list[str], weights: Floats) -> None:
        outcomes[name] = blend(
            [outcomes[m] for m in members], weights, roles, cases.labels, settings
        )
        shares[name] = {m: w for m, w in zip(members, weights.T, strict=True) if w.any()}

    for name, named in params.ensembles.items():
        members = list(dict.fromkeys(named))
        add_blend(name, members, np.full((count, len(members)), 1 / len(members)))
    if params.auto:
        candidates = [outcomes[name] for name in runs]
        add_blend(AUTO, list(runs), select_weights(candidates, roles, cases.labels))
    analysis = analyse(cases, roles, outcomes, settings)
    return Results(folds, rows, left_out, volumes, runs, shares, analysis)
