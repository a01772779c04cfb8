"""The models `clinical` and `combined`, fitted within the study's folds like any experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmjoa.cohort.rows import Row
from tmjoa.experiments.models import Blender
from tmjoa.inference.bundle import ClinicalFold, ClinicalRecord
from tmjoa.stats.clinical import ClinicalFit
from tmjoa.stats.clinical_fitting import fit_clinical, fit_combination, is_numeric
from tmjoa.stats.decisions import Calibration, Outcome, decide, fold_thresholds


@dataclass(frozen=True)
class ClinicalModels:
    image_model: str  # that `combined` takes
    clinical: Outcome
    combined: Outcome
    record: ClinicalRecord


def clinical_models(
    blender: Blender, rows: Sequence[Row], image_model: str, image: Outcome
) -> ClinicalModels:
    """`rows` are those of `Folds.all_cases`."""
    folds, names, settings = blender.folds, blender.params.cohort.clinical, blender.params.evaluate
    values = [{name: row.further[name] for name in names} for row in rows]
    roles, labels = blender.roles(), blender.numbers(folds.labels) == 1
    raw = np.full(roles.shape, np.nan)
    fits: list[list[ClinicalFit]] = [[] for _ in roles]
    for fold, own in enumerate(fits):
        for train, val in (folds.parts(fold, held_out) for held_out in folds.held_out(fold)):
            cases = [values[index] for index in train.cases]
            own.append(fit_clinical(cases, np.array(train.labels), np.array(train.patients)))
            raw[fold, val.cases] = [own[-1].probability(values[index]) for index in val.cases]
        for index in folds.scored(fold):
            raw[fold, index] = np.mean([fit.probability(values[index]) for fit in own])
    clinical = decide(raw[:, None], roles, labels, settings)

    combinations, combined = [], np.empty(roles.shape)
    for fold, validating in enumerate(roles == "val"):
        both, inner = (
            np.array([image.probabilities[fold], clinical.probabilities[fold]]),
            blender.inner[fold],
        )
        combinations.append(
            fit_combination(both[0, validating], both[1, validating], labels[validating])
        )
        combined[fold] = combinations[-1].apply(*both)
        # As for `auto`, a validation case is scored with weights that the other inner folds gave.
        for group in np.unique(inner[validating]):
            unseen, others = validating & (inner == group), validating & (inner != group)
            again = fit_combination(both[0, others], both[1, others], labels[others])
            combined[fold, unseen] = again.apply(*both[:, unseen])
    thresholds = fold_thresholds(combined, roles, labels, settings)
    seen = [values[index] for index in folds.ever("train", "val")]
    return ClinicalModels(
        image_model,
        clinical,
        Outcome(combined, (Calibration(),) * len(roles), thresholds, combined[:, None]),
        ClinicalRecord(
            columns={name: "number" if is_numeric(seen, name) else "category" for name in names},
            folds=[
                ClinicalFold(fits=own, calibration=line, combination=combination)
                for own, line, combination in zip(
                    fits, clinical.calibrations, combinations, strict=True
                )
            ],
        ),
    )
