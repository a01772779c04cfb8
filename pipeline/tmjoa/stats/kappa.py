"""Agreement on an ordered scale, with intervals from the jackknife over patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tmjoa.stats.cases import codes
from tmjoa.stats.estimate import TAIL, Estimate, unless_flat
from tmjoa.stats.roc import Floats, Ints


@dataclass(frozen=True)
class GradeAgreement:
    confusion: Ints  # [first grade, second grade]
    kappa: Estimate  # Cohen's, with quadratic weights
    error: Estimate  # the mean absolute difference, of the grades' values

    @property
    def cases(self) -> int:
        return int(self.confusion.sum())


def grade_agreement(
    first: Ints, second: Ints, patients: Ints, values: Sequence[float]
) -> GradeAgreement:
    """`first` and `second` are places on a scale whose grades have those `values`.

    As in scikit-learn, kappa goes by the places. The error goes by the values.
    """
    patient, grades = codes(patients), len(values)
    own = np.zeros((patient.max() + 1, grades, grades), np.intp)
    np.add.at(own, (patient, first, second), 1)
    whole = own.sum(axis=0)
    tables = np.concatenate([whole[None], whole - own])  # and then without each patient in turn
    apart = np.abs(np.subtract.outer(np.arange(grades), np.arange(grades)))
    cases = tables.sum(axis=(1, 2))
    by_chance = np.einsum("ti,ij,tj->t", tables.sum(axis=2), apart**2, tables.sum(axis=1))
    with np.errstate(invalid="ignore", divide="ignore"):
        kappas = 1 - cases * (tables * apart**2).sum(axis=(1, 2)) / by_chance
        errors = (tables * np.abs(np.subtract.outer(values, values))).sum(axis=(1, 2)) / cases
        # Each interval is formed on a scale that keeps it within the figure's range.
        kappa_ends = np.tanh(np.arctanh(kappas[0]) + _margins(kappas) / (1 - kappas[0] ** 2))
        error_ends = errors[0] * np.exp(_margins(errors) / errors[0])
    kappa = unless_flat(Estimate(float(kappas[0]), *kappa_ends.tolist()))
    return GradeAgreement(
        whole, kappa, unless_flat(Estimate(float(errors[0]), *error_ends.tolist()))
    )


def _margins(values: Floats) -> Floats:
    """`values` are a figure, and then that figure without each patient."""
    freedom = len(values) - 2
    error = math.sqrt(freedom * values[1:].var()) if freedom else math.nan
    return np.asarray(stdtrit(freedom, [TAIL, 1 - TAIL]) * error)
