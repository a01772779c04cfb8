"""All of a study's statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.errors import UserError
from tmjoa.params import AUTO, CLINICAL, COMBINED, EvaluateSettings
from tmjoa.stats.calibration import CalibrationFit, are_probabilities, assess_calibration
from tmjoa.stats.cases import Cases
from tmjoa.stats.comparisons import Comparison, compare
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.demographics import CohortTable, cohort_table
from tmjoa.stats.estimate import Estimate
from tmjoa.stats.parts import Part, by_visit, gather
from tmjoa.stats.performance import Performance, measure
from tmjoa.stats.readers import Agreement, ReaderComparison, agreements, compare_readers
from tmjoa.stats.roc import Flags, Floats, Texts, auc
from tmjoa.stats.shortcuts import aucs_within, shortcut_aucs
from tmjoa.stats.study_size import Need, patients_needed
from tmjoa.stats.subgroups import Factor, subgroups
from tmjoa.stats.targets import TargetAnalysis, TargetScores

PART_NAMES = {"train": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Analysis:
    """Made by `analyse`. Each statistic is computed when it is first read.

    Whatever relates predictions to labels is derived from `parts`, which a sealed test set never
    enters. Statistics that name no part are those of the `shown` one.
    """

    cases: Cases
    roles: Texts  # [fold, case]
    outcomes: dict[str, Outcome]  # best on validation first; every list of models has this order
    primary: str
    parts: dict[str, Part]  # "val" and "test", where they have cases and are not sealed
    settings: EvaluateSettings
    thresholds_from_shown: bool = False  # a table had no other rows to choose thresholds on
    target_scores: TargetScores = field(default_factory=TargetScores)

    @property
    def names(self) -> list[str]:
        return list(self.outcomes)

    def title(self, name: str) -> str:
        """What the report calls a model or a reader."""
        return self.settings.names.get(name, name)

    def gives_probabilities(self, name: str) -> bool:
        return are_probabilities(self.part.scores[self.names.index(name)])

    @property
    def shown(self) -> str:
        """The role that results are reported on: "test", unless that is sealed or empty."""
        return "test" if "test" in self.parts else "val"

    @property
    def part(self) -> Part:
        return self.parts[self.shown]

    @property
    def tied_on_validation(self) -> list[str]:
        """The models that share the best validation AUC; none if there is no such AUC."""
        if "val" not in self.parts:
            return []
        val = self.parts["val"]
        aucs = [auc(val.labels, scores) for scores in val.scores]
        return [name for name, area in zip(self.names, aucs, strict=True) if area == aucs[0]]

    @property
    def partly_validated(self) -> dict[str, int]:
        """The models that scored only some of the validation cases, and how many."""
        if "val" not in self.parts:
            return {}
        val = self.parts["val"]
        partial = [model for model in range(len(self.names)) if model not in val.complete]
        return {self.names[model]: val.scored_by(model).counts["cases"] for model in partial}

    @property
    def primary_reason(self) -> Literal["named", "default", "validation", "alphabet"]:
        if self.settings.primary:
            return "named"
        if self.primary == AUTO:
            return "default"
        return "validation" if self.tied_on_validation else "alphabet"

    @cached_property
    def primary_part(self) -> Part:
        return self.part.of_models([self.names.index(self.primary)])

    @cached_property
    def performance(self) -> dict[str, dict[str, Performance]]:
        """By role, then by model."""
        return {role: self._measure(part) for role, part in self.parts.items()}

    @cached_property
    def targets(self) -> TargetAnalysis:
        return TargetAnalysis(self.cases, self.roles, self.parts, self.target_scores)

    @property
    def target_model(self) -> str | None:
        """Whose grade and findings the report leads with: the primary model's, if it has any."""
        scores = self.target_scores
        having = {*scores.grades, *(model for each in scores.findings.values() for model in each)}
        return next((name for name in (self.primary, *self.names) if name in having), None)

    @cached_property
    def image_adds(self) -> Comparison | None:
        """The model of images and clinical columns, against that of those columns alone."""
        if not {CLINICAL, COMBINED} <= set(self.names):
            return None
        pair = self.names.index(COMBINED), self.names.index(CLINICAL)
        return compare(self.part, self.names, [pair])[0]

    @cached_property
    def calibration(self) -> dict[str, CalibrationFit]:
        """By model."""
        part = self.part
        return {
            name: assess_calibration(part.labels, scores, part.clusters)
            for name, scores in zip(self.names, part.scores, strict=True)
        }

    @cached_property
    def visits(self) -> Part:
        return by_visit(self.part, self.cases)

    @cached_property
    def patient_level(self) -> dict[str, Performance]:
        """By model; empty where no visit has several cases, since it would repeat the above."""
        return self._measure(self.visits) if len(self.visits) < len(self.part) else {}

    @cached_property
    def differences(self) -> dict[str, Comparison]:
        """Each other model against the primary one."""
        primary = self.names.index(self.primary)
        pairs = [(other, primary) for other in range(len(self.names)) if other != primary]
        return {found.a: found for found in compare(self.part, self.names, pairs)}

    @cached_property
    def pairs(self) -> list[Comparison]:
        return compare(self.part, self.names, list(combinations(range(len(self.names)), 2)))

    @cached_property
    def seed_aucs(self) -> dict[str, list[float]]:
        """The AUC of each seed alone, for the models that have several."""
        part = self.part
        return {
            name: [auc(part.labels, seed) for seed in outcome.by_seed[part.fold, :, part.case].T]
            for name, outcome in self.outcomes.items()
            if outcome.by_seed.shape[1] > 1
        }

    @cached_property
    def fold_aucs(self) -> dict[str, list[float]]:
        """Each model's AUC in each fold; empty for a single split."""
        folds = [self.part.fold == fold for fold in range(len(self.roles))]
        return {
            name: [auc(self.part.labels[rows], scores[rows]) for rows in folds]
            for name, scores in zip(self.names, self.part.scores, strict=True)
            if len(folds) > 1
        }

    @cached_property
    def subgroups(self) -> list[Factor]:
        """For the primary model."""
        return subgroups(self.primary_part, self.cases, self.settings)

    @cached_property
    def readers(self) -> list[ReaderComparison]:
        """Against the primary model."""
        return compare_readers(self.primary_part, self.cases, self.settings)

    @cached_property
    def agreements(self) -> list[Agreement]:
        return agreements(self.cases, self.settings)

    @cached_property
    def shortcuts(self) -> dict[str, Estimate]:
        known = np.isin(self.roles[0], ["train", "val"] if self.shown == "test" else ["train"])
        # Folds that each leave a site out would always find the site useless, so they are not used.
        fit_on = known if len(self.roles) == 1 and known.any() else None
        return shortcut_aucs(self.part, self.cases, fit_on, self.settings.seed)

    @cached_property
    def scanner_aucs(self) -> dict[str, list[Estimate]]:
        """By scanner, then in the order of the models."""
        return aucs_within(self.part, self.cases.grouping("scanner"))

    @cached_property
    def test_size(self) -> dict[str, Need]:
        """The patients that the primary model's intervals need, planned from validation cases."""
        if "val" not in self.parts:
            return {}
        part = self.parts["val"].scored_by(self.names.index(self.primary))
        return patients_needed(part, self.settings.interval_width)

    @cached_property
    def cohort(self) -> CohortTable:
        """By diagnosis: a patient is positive if any of their cases is."""
        used = (self.roles != "none").any(axis=0)
        ill = self._patient_is_positive
        groups = {"Positive": used & ill, "Negative": used & ~ill}
        return cohort_table(self.cases, groups, self.settings)

    @cached_property
    def cohort_by_part(self) -> CohortTable | None:
        """By part of a single split; None for folds, where a patient plays several roles."""
        groups = {name.title(): self.roles[0] == role for role, name in PART_NAMES.items()}
        if len(self.roles) > 1 or sum(rows.any() for rows in groups.values()) < 2:
            return None
        label = np.where(self._patient_is_positive, "positive", "negative")
        return cohort_table(self.cases, groups, self.settings, {"Label": label})

    @property
    def _patient_is_positive(self) -> Flags:
        patient, used = self.cases.clusters, (self.roles != "none").any(axis=0)
        return np.isin(patient, patient[self.cases.labels & used])

    def _measure(self, part: Part) -> dict[str, Performance]:
        complete = part.complete
        found = dict(zip(complete, measure(part.of_models(complete), self.settings), strict=True))
        return {
            name: found.get(model) or measure(part.scored_by(model), self.settings)[0]
            for model, name in enumerate(self.names)
        }


def analyse(
    cases: Cases,
    roles: ArrayLike,
    outcomes: Mapping[str, Outcome],
    settings: EvaluateSettings,
    targets: TargetScores | None = None,
) -> Analysis:
    """Order the models by validation AUC, name the primary one, and pool the folds.

    `roles` [fold, case] are "train", "val", "test" or "none". Unless the settings name the primary
    model, it is `auto`, or else the best on validation. A tie, or having no validation cases, is
    settled by the alphabet: neither the test set nor the order of a table's columns may choose.

    A model that lacks validation scores cannot be ranked by them. It comes last, and is left out
    where there is no test part to show.
    """
    assigned = np.asarray(roles, str)
    if settings.primary is not None and settings.primary not in outcomes:
        raise UserError(
            f"The primary model is set to {settings.primary!r}, but there is no such model. "
            f"Choose one of: {', '.join(outcomes)}."
        )
    _check_names(settings.names, [*outcomes, *cases.readers])
    if ((assigned == "test").sum(axis=0) > 1).any():
        raise ValueError("A case is tested in more than one fold.")
    parts = {
        role: gather(cases, assigned, list(outcomes.values()), role)
        for role in (["val"] if settings.sealed else ["val", "test"])
        if (assigned == role).any()
    }
    if not parts:
        raise UserError(
            "There is nothing to evaluate: no case validates, and the test set is empty or "
            "sealed. Check the split, or set evaluate.sealed to false."
        )
    names = list(outcomes)
    val = parts.get("val")
    merit = {
        name: validation_merit(val.labels, val.scores[model]) if val else 0
        for model, name in enumerate(names)
    }
    shown = parts["test" if "test" in parts else "val"].complete
    order = sorted(shown, key=lambda model: -merit[names[model]])
    best = min(names, key=lambda name: (-merit[name], name.casefold(), name))
    ordered = {names[model]: outcomes[names[model]] for model in order}
    primary = settings.primary or (AUTO if AUTO in names else best)
    parts = {role: part.of_models(order) for role, part in parts.items()}
    return Analysis(
        cases, assigned, ordered, primary, parts, settings, False, targets or TargetScores()
    )


def validation_merit(labels: Flags, scores: Floats) -> float:
    """What models are ranked by: the AUC, and below any AUC for a model that lacks scores."""
    return -1 if np.isnan(scores).any() else float(np.nan_to_num(auc(labels, scores)))


def _check_names(titles: Mapping[str, str], known: list[str]) -> None:
    if unknown := [name for name in titles if name not in known]:
        raise UserError(
            f"A display name is given for {unknown[0]!r}, which is no model or reader here. "
            f"Choose from: {', '.join(known)}."
        )
    shown = [titles.get(name, name) for name in known]
    if twice := [title for title in titles.values() if shown.count(title) > 1]:
        raise UserError(f"Two models or readers would both be called {twice[0]!r}. Rename one.")
