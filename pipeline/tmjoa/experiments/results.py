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
from tmjoa.stats.blends import blend, chosen_blend
from tmjoa.stats.decisions import Outcome, decide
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

    @property
    def without_uptake_ratio(self) -> list[Row]:
        """The cases that cost the study that model, since models are compared on the same cases."""
        pairs = zip(self.rows, self.origins, strict=True)
        lacking = [row for row, origin in pairs if not origin.uptake_ratio]
        return lacking if len(lacking) < len(self.rows) else []


def load_results(study: Study, params: Params) -> Results:
    folds, boxes, settings = Folds.read(study), CaseFolder.open(study.volumes), params.evaluate
    cohort = Cohort.read(study)
    origins = [read_origin(boxes, case) for case in folds.cases]
    cases = as_cases(cohort.included, origins)
    roles, count = folds.roles, len(folds.roles)

    runs = {name: read_run(study, name) for name in params.experiments}
    scores = {name: _raw_scores(fits, folds) for name, fits in runs.items()}
    if all(origin.uptake_ratio for origin in origins):
        ratios = np.array([origin.uptake_ratio for origin in origins])
        scores[UPTAKE_RATIO] = np.tile(ratios / (1 + ratios), (count, 1, 1))
    outcomes = {name: decide(raw, roles, cases.labels, settings) for name, raw in scores.items()}
    shares = {name: {name: np.ones(count)} for name in outcomes}

    def add_blend(name: str, members: list[str], outcome: Outcome, weights: Floats) -> None:
        outcomes[name] = outcome
        shares[name] = {m: w for m, w in zip(members, weights.T, strict=True) if w.any()}

    for name, named in params.ensembles.items():
        members = list(dict.fromkeys(named))
        equal = np.full((count, len(members)), 1 / len(members))
        mean = blend([outcomes[member] for member in members], equal, roles, cases.labels, settings)
        add_blend(name, members, mean, equal)
    if members := params.auto_candidates:
        candidates = [outcomes[member] for member in members]
        inner = np.array(folds.inner, float)
        add_blend(AUTO, members, *chosen_blend(candidates, roles, inner, cases.labels, settings))
    analysis = analyse(cases, roles, outcomes, settings)
    return Results(folds, cohort, boxes, origins, runs, shares, analysis)


def _raw_scores(fits: list[Fit], folds: Folds) -> Floats:
    """[fold, seed, case]: the mean over the fits that did not train on the case, or else NaN."""
    seeds = sorted({fit.seed for fit in fits})
    sums, counts = np.zeros((2, len(folds.roles), len(seeds), len(folds.cases)))
    for fit in fits:
        sums[fit.fold, seeds.index(fit.seed)] += [fit.scores.get(case, 0) for case in folds.cases]
        counts[fit.fold, seeds.index(fit.seed)] += [case in fit.scores for case in folds.cases]
    return np.asarray(sums / np.where(counts, counts, np.nan))
