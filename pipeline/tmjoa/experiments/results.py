"""The runs of a study as calibrated models. The stages `evaluate` and `report` share this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmjoa.cohort.rows import Row
from tmjoa.experiments.cases import as_cases
from tmjoa.experiments.runs import Fit, read_run
from tmjoa.features.boxes import read_origin
from tmjoa.imaging.prepared import Origin
from tmjoa.params import AUTO, UPTAKE_RATIO, Params
from tmjoa.stats.analysis import Analysis, analyse
from tmjoa.stats.decisions import blend, decide, select_weights
from tmjoa.stats.roc import Floats
from tmjoa.store.case_folder import CaseFolder
from tmjoa.study.cohort import Cohort
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study


@dataclass(frozen=True)
class Results:
    folds: Folds
    cohort: Cohort
    boxes: CaseFolder
    origins: list[Origin]  # per case
    runs: dict[str, list[Fit]]  # per experiment: each fold and seed
    shares: dict[str, dict[str, Floats]]  # per model: each member's share in each fold
    analysis: Analysis

    @cached_property
    def rows(self) -> list[Row]:
        return self.cohort.included


def load_results(study: Study, params: Params) -> Results:
    folds, boxes, settings = Folds.read(study), CaseFolder.open(study.volumes), params.evaluate
    cohort = Cohort.read(study)
    origins = [read_origin(boxes, case) for case in folds.cases]
    cases = as_cases(cohort.included, origins)
    roles, count = folds.roles, len(folds.roles)

    runs = {name: read_run(study, name) for name in params.experiments}
    scores = {
        name: np.reshape(
            [[fit.scores.get(case, np.nan) for case in folds.cases] for fit in fits],
            (count, -1, len(cases)),
        )
        for name, fits in runs.items()
    }
    if all(origin.uptake_ratio for origin in origins):
        ratios = np.array([origin.uptake_ratio for origin in origins])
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
    return Results(folds, cohort, boxes, origins, runs, shares, analysis)
