"""The predictions of one part of a study, validation or test, pooled over its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmjoa.stats.cases import Cases, codes
from tmjoa.stats.decisions import Outcome
from tmjoa.stats.roc import Flags, Floats, Ints, Texts


@dataclass(frozen=True)
class Part:
    """One row per prediction.

    A case that validates in several folds has a row for each. Averaging those rows would score an
    ensemble that no fold had; as rows of one patient they cannot narrow an interval either.
    """

    case: Ints  # [row], into the study's cases
    fold: Ints  # [row]
    clusters: Ints  # [row], the patient, numbered from 0 within this part
    labels: Flags  # [row]
    scores: Floats  # [model, row]
    calls: Flags  # [model, row]: the score reached its own fold's threshold

    def __len__(self) -> int:
        return len(self.case)

    @property
    def counts(self) -> dict[str, int]:
        """Distinct patients, cases and positive cases."""
        return {
            "patients": len(np.unique(self.clusters)),
            "cases": len(np.unique(self.case)),
            "positives": len(np.unique(self.case[self.labels])),
        }

    @property
    def complete(self) -> list[int]:
        """The models that scored every row. One that was fitted once lacks most validation rows."""
        return np.flatnonzero(~np.isnan(self.scores).any(axis=1)).tolist()

    def scored_by(self, model: int) -> Part:
        return self.of_models([model]).where(~np.isnan(self.scores[model]))

    def where(self, rows: Flags) -> Part:
        return Part(
            self.case[rows],
            self.fold[rows],
            codes(self.clusters[rows]),
            self.labels[rows],
            self.scores[:, rows],
            self.calls[:, rows],
        )

    def of_models(self, models: Sequence[int]) -> Part:
        scores, calls = self.scores[list(models)], self.calls[list(models)]
        return Part(self.case, self.fold, self.clusters, self.labels, scores, calls)


def gather(cases: Cases, roles: Texts, outcomes: Sequence[Outcome], role: str) -> Part:
    """Pool the predictions for the cases that have `role` in each fold."""
    fold, case = np.nonzero(roles == role)
    scores = np.array([outcome.probabilities[fold, case] for outcome in outcomes])
    thresholds = np.array([outcome.thresholds[fold] for outcome in outcomes])
    clusters = codes(cases.clusters[case])
    return Part(case, fold, clusters, cases.labels[case], scores, scores >= thresholds)


def by_visit(part: Part, cases: Cases) -> Part:
    """Merge the cases of each patient's visit: positive if any is, scored by the highest."""
    visit = codes(part.clusters, cases.text("visit")[part.case], part.fold)
    order = np.argsort(visit, kind="stable")
    starts = np.flatnonzero(np.diff(visit[order], prepend=-1))
    first = order[starts]
    return Part(
        part.case[first],
        part.fold[first],
        part.clusters[first],
        np.logical_or.reduceat(part.labels[order], starts),
        np.maximum.reduceat(part.scores[:, order], starts, axis=1),
        np.logical_or.reduceat(part.calls[:, order], starts, axis=1),
    )
