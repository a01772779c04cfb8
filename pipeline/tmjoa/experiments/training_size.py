"""How a quick head's AUC grows with the number of training patients. No test case takes part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tmjoa.experiments.fitting import Fitter, Repeat
from tmjoa.stats.delong import delong
from tmjoa.store.entries import Entry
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


def missing_fits(fitter: Fitter) -> list[Callable[[], Entry]]:
    """What `write_sizes` would have to fit, beyond the experiment's own fits."""
    return [
        partial(fewer.fit, repeat)
        for share in SHARES[:-1]
        for fewer, repeat in _fits(fitter, share)
        if not fitter.study.store.get(fewer.key(repeat))
    ]


def write_sizes(fitter: Fitter) -> None:
    """Add the curve to the run folder, from the first fold and seed."""
    if points := [_point(fits) for share in SHARES if (fits := _fits(fitter, share))]:
        path = fitter.study.run(fitter.experiment.name) / SIZES_FILE
        write_json(path, points if len(points) > 1 else [])


def _fits(fitter: Fitter, share: float) -> list[tuple[Fitter, Repeat]]:
    """Empty for too few patients, or for a head that trains by epochs and would take too long."""
    folds, settings = fitter.folds, fitter.experiment.settings
    if HEADS[settings.pool].uses_loop:
        return []
    held_out = folds.held_out(0) if folds.cross_validated else [0] * DRAWS
    thinned = [_thinned(folds, inner, share, draw) for draw, inner in enumerate(held_out)]
    if None in thinned:
        return []
    return [
        (replace(fitter, folds=fewer), Repeat(0, settings.seed, inner))
        for inner, fewer in zip(held_out, filter(None, thinned), strict=True)
    ]


def _point(fits: Sequence[tuple[Fitter, Repeat]]) -> SizePoint:
    sizes, cases, scores = [], list[int](), list[float]()
    for fitter, repeat in fits:
        train, val = fitter.folds.parts(0, repeat.held_out)
        sizes.append(len(set(train.patients)))
        cases += val.cases
        scores += fitter.fit(repeat).record_as(FitRecord).val_scores
    folds = fitter.folds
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
