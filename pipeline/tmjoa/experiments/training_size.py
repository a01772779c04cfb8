"""How a quick head's AUC grows with the number of training patients. No test case takes part."""

from dataclasses import dataclass, replace

import numpy as np

from tmjoa.experiments.fitting import Fitter, Repeat
from tmjoa.stats.delong import delong
from tmjoa.store.files import from_json, read_json, write_json
from tmjoa.study.folds import Folds
from tmjoa.study.layout import Study
from tmjoa.training.head import HEADS
from tmjoa.training.records import FitRecord

SIZES_FILE = "sizes.json"
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # the first three cost about as much as the last, which is stored
DRAWS = 3  # of patients, where there are no inner folds to give each its own
FEWEST_OF_A_CLASS = 3  # patients; with fewer, a head cannot hold any out to choose its penalty


@dataclass(frozen=True)
class SizePoint:
    patients: int  # that trained one fit, on average
    auc: float  # of the fits' validation scores, pooled
    interval: tuple[float, float] | None


def read_sizes(study: Study, name: str) -> list[SizePoint]:
    path = study.run(name) / SIZES_FILE
    return from_json(list[SizePoint], read_json(path)) if path.exists() else []


def write_sizes(fitter: Fitter) -> None:
    """Add the curve to the run folder, from the first fold and seed.

    Heads that train by epochs would take too long.
    """
    if not HEADS[fitter.experiment.settings.pool].uses_loop:
        points = [point for share in SHARES if (point := _point(fitter, share))]
        path = fitter.study.run(fitter.experiment.name) / SIZES_FILE
        write_json(path, points if len(points) > 1 else [])


def _point(fitter: Fitter, share: float) -> SizePoint | None:
    folds = fitter.folds
    held_out = folds.held_out(0) if folds.cross_validated else [0] * DRAWS
    thinned = [_thinned(folds, inner, share, draw) for draw, inner in enumerate(held_out)]
    if None in thinned:
        return None
    sizes, cases, scores = [], list[int](), list[float]()
    for inner, fewer in zip(held_out, filter(None, thinned), strict=True):
        fit = replace(fitter, folds=fewer).fit(Repeat(0, fitter.experiment.settings.seed, inner))
        train, val = fewer.parts(0, inner)
        sizes.append(len(set(train.patients)))
        cases += val.cases
        scores += fit.record_as(FitRecord).val_scores
    labels, patients = np.array(folds.labels)[cases] == 1, np.array(folds.patients)[cases]
    auc = delong(labels, np.array([scores]), patients).estimate()
    return SizePoint(round(np.mean(sizes)), auc.value, auc.interval)


def _thinned(folds: Folds, held_out: int, share: float, draw: int) -> Folds | None:
    """The first fold with that share of one fit's positive and of its negative training patients.

    Within a draw, each share holds the patients of the smaller ones.
    """
    train, _ = folds.parts(0, held_out)
    ill = np.bincount(train.patients, train.labels) > 0
    random, dropped = np.random.default_rng(draw), set()
    for patients in (np.flatnonzero(ill), np.flatnonzero(~ill)):
        if (kept := round(share * len(patients))) < FEWEST_OF_A_CLASS:
            return None
        dropped |= set(random.permutation(patients)[kept:].tolist())
    roles = list(folds.roles[0])
    for case, patient in zip(train.cases, train.patients, strict=True):
        if patient in dropped:
            roles[case] = "none"
    return replace(folds, roles=[roles])
