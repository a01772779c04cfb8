"""How the models did on the targets beside the label."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from tmjoa.cohort.values import NUMBER
from tmjoa.stats.cases import Cases, Column
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.delong import delong
from tmjoa.stats.estimate import Estimate, Figures
from tmjoa.stats.kappa import GradeAgreement, grade_agreement
from tmjoa.stats.parts import Part, gather
from tmjoa.stats.performance import rates
from tmjoa.stats.roc import Ints, Texts


@dataclass(frozen=True)
class TargetScores:
    """Whatever each model predicts beside the label."""

    findings: Mapping[str, Mapping[str, Outcome]] = field(default_factory=dict)  # by finding, model
    grades: Mapping[str, Texts] = field(default_factory=dict)  # by model: [fold, case]


@dataclass(frozen=True)
class FindingResult:
    counts: dict[str, int]
    models: dict[str, dict[str, Estimate]]  # by model: "auc", "sensitivity" and "specificity"


@dataclass(frozen=True)
class TargetAnalysis:
    """Only the roles in `parts` are judged, so a sealed test set stays so.

    A case without a value is left out of that target alone.
    """

    cases: Cases
    roles: Texts
    parts: Mapping[str, Part]
    scores: TargetScores

    @cached_property
    def findings(self) -> dict[str, dict[str, FindingResult]]:
        """By role, then by finding."""
        return {
            role: {
                name: found for name in self.scores.findings if (found := self._finding(name, role))
            }
            for role in self.parts
        }

    @cached_property
    def grades(self) -> dict[str, dict[str, GradeAgreement]]:
        """By role, then by model: the sheet's grades against the model's."""
        truth = self.cases.text("grade")
        return {
            role: {
                model: found
                for model, calls in self.scores.grades.items()
                if (
                    found := self._agreement(
                        truth[part.case], calls[part.fold, part.case], part.case
                    )
                )
            }
            for role, part in self.parts.items()
        }

    @cached_property
    def between_readers(self) -> dict[tuple[str, str], GradeAgreement]:
        """Over all the cases that both graded."""
        read, everyone = self.cases.reader_grades, np.arange(len(self.cases))
        pairs = {
            (a, b): self._agreement(read[a], read[b], everyone) for a, b in combinations(read, 2)
        }
        return {pair: found for pair, found in pairs.items() if found}

    def against_readers(self, model: str, role: str) -> dict[str, GradeAgreement]:
        part = self.parts[role]
        calls = self.scores.grades[model][part.fold, part.case]
        return {
            reader: found
            for reader, read in self.cases.reader_grades.items()
            if (found := self._agreement(np.array(read, object)[part.case], calls, part.case))
        }

    def figures(self, model: str, role: str) -> Figures:
        """Totals for git, under `grade` and `findings` where the model has them."""
        figures: Figures = {}
        if grade := self.grades[role].get(model):
            figures["grade"] = {"kappa": grade.kappa, "mean_absolute_error": grade.error}
            figures["grade"] |= {"cases": grade.cases}
        if findings := {
            name: found.models[model] | found.counts
            for name, found in self.findings[role].items()
            if model in found.models
        }:
            figures["findings"] = findings
        return figures

    def _finding(self, name: str, role: str) -> FindingResult | None:
        values, outcomes = np.array(self.cases.findings[name], float), self.scores.findings[name]
        roles = np.where(np.isnan(values), "none", self.roles)
        if role not in roles:
            return None
        part = gather(replace(self.cases, label=values == 1), roles, list(outcomes.values()), role)
        areas, models = delong(part.labels, part.scores, part.clusters), {}
        for index, model in enumerate(outcomes):
            shares = rates(part, part.calls[index])
            models[model] = {"auc": areas.estimate(index)}
            models[model] |= {rate: shares[rate] for rate in ("sensitivity", "specificity")}
        return FindingResult(part.counts, models)

    def _agreement(self, first: Column, second: Column, cases: Ints) -> GradeAgreement | None:
        scale = {grade: place for place, grade in enumerate(self.cases.scale)}
        places = np.array([[scale.get(grade, -1) for grade in each] for each in (first, second)])
        if not (both := (places >= 0).all(axis=0)).any():
            return None
        own, other = places[:, both]
        numeric = all(map(NUMBER.fullmatch, scale))
        values = [float(grade) if numeric else place for grade, place in scale.items()]
        return grade_agreement(own, other, self.cases.clusters[cases[both]], values)
