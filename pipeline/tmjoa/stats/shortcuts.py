"""How well the label can be guessed without looking at the anatomy."""

import numpy as np

from tmjoa.stats.cases import Cases, codes, levels
from tmjoa.stats.delong import delong
from tmjoa.stats.estimate import Estimate
from tmjoa.stats.parts import Part
from tmjoa.stats.roc import Flags, Floats, Ints, Texts, has_both_classes

NAMES = {
    "site": "Site",
    "scanner": "Scanner",
    "voxel_mm": "Voxel size",
    "field_mm": "Field of view",
    "slice_count": "Slice count",
    "age": "Age",
    "sex": "Sex",
}
NUMERIC = ("voxel_mm", "field_mm", "slice_count", "age")
TOGETHER = "All together"
RIDGE = 5.0  # in cases: a level seen that often is trusted halfway
INNER_FOLDS = 5


def shortcut_aucs(part: Part, cases: Cases, fit_on: Flags | None, seed: int) -> dict[str, Estimate]:
    """Return the AUC on `part` of a linear model on each column that varies, and on all of them.

    `fit_on` marks the cases to learn from. Without it, the part's patients are cross-validated.
    """
    if fit_on is not None:
        fold, fit_on = np.zeros(len(part), int), fit_on[None]
    else:
        ill = np.bincount(part.clusters, part.labels) > 0
        order = np.lexsort((np.random.default_rng(seed).random(len(ill)), ill))
        fold = (np.argsort(order) % INNER_FOLDS)[part.clusters]
        fit_on = np.zeros((INNER_FOLDS, len(cases)), bool)
        fit_on[:, part.case] = fold != np.arange(INNER_FOLDS)[:, None]
    designs = {title: _design(cases, name) for name, title in NAMES.items()}
    designs = {title: design for title, design in designs.items() if np.ptp(design, axis=0).any()}
    if len(designs) > 1:
        designs[TOGETHER] = np.hstack(list(designs.values()))
    scores = np.zeros((len(designs), len(part)))
    for row, design in zip(scores, designs.values(), strict=True):
        for index, known in enumerate(fit_on):
            row[fold == index] = _ridge_scores(design, cases.labels, known)[
                part.case[fold == index]
            ]
    areas = delong(part.labels, scores, part.clusters)
    return {title: areas.estimate(index) for index, title in enumerate(designs)}


def _design(cases: Cases, name: str) -> Floats:
    """Encode a column, without reading labels, as [case, feature]. Missing is a level too."""
    if name not in NUMERIC:
        return _one_hot(codes(cases.grouping(name)))
    values = cases.number(name).round(3)  # one scanner's spacings differ in the last digits
    known = ~np.isnan(values)
    distinct = np.unique(values[known])
    if len(distinct) < 2:
        return _one_hot(codes(known))
    # Quintiles beside the straight line, because a middle voxel size can be the telling one.
    edges = distinct if len(distinct) <= 5 else np.percentile(values[known], [20, 40, 60, 80])
    line = np.where(known, (values - values[known].mean()) / values[known].std(), 0)
    return np.column_stack([line, _one_hot(codes(known, np.digitize(values, edges)))])


def _one_hot(level: Ints) -> Floats:
    return np.eye(int(level.max()) + 1)[level]


def _ridge_scores(design: Floats, labels: Flags, known: Flags) -> Floats:
    """Score all cases by a ridge regression fitted on the known ones."""
    truth = labels[known]
    if not has_both_classes(truth):
        return np.zeros(len(design))
    # With the classes balanced, "no idea" is 0 in every fold, so that the folds can be pooled.
    weight = np.where(truth, 0.5 / truth.mean(), 0.5 / (1 - truth.mean()))
    centred = design - np.average(design[known], axis=0, weights=weight)
    weighted = centred[known].T * weight
    gram = weighted @ centred[known] + RIDGE * np.eye(design.shape[1])
    return np.asarray(centred @ np.linalg.solve(gram, weighted @ (truth - 0.5))).round(9)


def aucs_within(part: Part, column: Texts) -> dict[str, list[Estimate]]:
    """Return each model's AUC within each level of a per-case column that varies in the study."""
    results = {}
    if len(levels(column)) > 1:
        for level in levels(column[part.case]):
            inside = part.where(column[part.case] == level)
            areas = delong(inside.labels, inside.scores, inside.clusters)
            results[level] = [areas.estimate(model) for model in range(len(part.scores))]
    return results
