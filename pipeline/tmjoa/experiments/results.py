"""The runs of a study as analysed models. The stages `evaluate` and `report` share this."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tmjoa.cohort.rows import Row
from tmjoa.experiments.cases import as_cases
from tmjoa.experiments.models import Blend, Blender
from tmjoa.experiments.runs import Fit, read_run
from tmjoa.features.boxes import read_origin
from tmjoa.imaging.prepared import Origin
from tmjoa.params import AUTO, CLINICAL, COMBINED, UPTAKE_RATIO, Params
from tmjoa.stats.analysis import Analysis, analyse, validation_merit
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.ordinal import Graded
from tmjoa.stats.roc import Floats
from tmjoa.stats.targets import TargetScores
from tmjoa.store.case_folder import CaseFolder
from tmjoa.study.cohort import Cohort
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study

if TYPE_CHECKING:
    from tmjoa.experiments.clinical import ClinicalModels


@dataclass(frozen=True)
class Results:
    """The blends' arrays also hold the cases that are set aside, after the others."""

    folds: Folds
    cohort: Cohort
    boxes: CaseFolder
    origins: list[Origin]  # per case
    runs: dict[str, list[Fit]]  # per experiment: each fold and seed
    models: dict[str, Blend[Outcome]]
    findings: dict[str, dict[str, Blend[Outcome]]]  # by finding, then by model
    grades: dict[str, Blend[Graded]]
    clinical: ClinicalModels | None
    analysis: Analysis

    @cached_property
    def rows(self) -> list[Row]:
        return self.cohort.included

    def of_aside(self, model: str) -> Floats:
        """The probabilities of the cases that are set aside, as the model's bundle gives them."""
        return np.asarray(
            self.models[model].outcome.probabilities[:, len(self.rows) :].mean(axis=0)
        )

    @property
    def not_shown(self) -> list[str]:
        """The experiments that were fitted once, while the results are those of validation."""
        return [name for name in self.runs if name not in self.models]

    @property
    def without_uptake_ratio(self) -> list[Row]:
        """The cases that cost the study that model, since models are compared on the same cases."""
        pairs = zip(self.rows, self.origins, strict=True)
        lacking = [row for row, origin in pairs if not origin.uptake_ratio]
        return lacking if len(lacking) < len(self.rows) else []


def load_results(study: Study, params: Params) -> Results:
    folds, boxes, cohort = Folds.read(study), CaseFolder.open(study.volumes), Cohort.read(study)
    origins, count = [read_origin(boxes, case) for case in folds.all_cases], len(folds.cases)
    runs = {name: read_run(study, name) for name in params.experiments}
    blender, untrained = Blender(params, folds, runs), {}
    if all(origin.uptake_ratio for origin in origins[:count]):
        ratios = np.array([origin.uptake_ratio for origin in origins], float)
        untrained[UPTAKE_RATIO] = np.tile(ratios / (1 + ratios), (len(folds.roles), 1, 1))
    models, findings, grades = blender.labels(untrained), blender.findings(), blender.grades()

    clinical = None
    if params.cohort.clinical:
        from tmjoa.experiments.clinical import clinical_models  # which needs scikit-learn

        image = _image_model(blender, models)
        rows = [case.row for case in cohort.scored]
        clinical = clinical_models(blender, rows, image, models[image].outcome)
        models[CLINICAL] = Blend(clinical.clinical, [])
        models[COMBINED] = Blend(clinical.combined, models[image].members)
        for by_model in findings.values():
            by_model[COMBINED] = by_model[image]
        grades |= {COMBINED: grades[image]} if grades else {}

    def of_cases(blends: dict[str, Blend[Outcome]]) -> dict[str, Outcome]:
        return {name: each.outcome.of_first(count) for name, each in blends.items()}

    targets = TargetScores(
        {name: of_cases(by_model) for name, by_model in findings.items()},
        {
            name: np.array(folds.scale)[each.outcome.calls[:, :count]]
            for name, each in grades.items()
        },
    )
    origins, settings = origins[:count], params.evaluate
    cases = as_cases(cohort.included, origins, params.cohort.grades, settings.subgroups)
    analysis = analyse(cases, folds.roles, of_cases(models), settings, targets)
    models = {name: blend for name, blend in models.items() if name in analysis.names}
    return Results(
        folds, cohort, boxes, origins, runs, models, findings, grades, clinical, analysis
    )


def _image_model(blender: Blender, models: dict[str, Blend[Outcome]]) -> str:
    """`auto` or else, of those with a network and all validation scores, the best on them."""
    folds, cases = np.nonzero(blender.roles() == "val")
    labels = blender.numbers(blender.folds.labels)[cases] == 1

    def merit(name: str) -> float:
        return validation_merit(labels, models[name].outcome.probabilities[folds, cases])

    return AUTO if AUTO in models else max(sorted(models.keys() - {UPTAKE_RATIO}), key=merit)
