"""How often the intervals hold the truth, in simulated studies with two joints per patient."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr

from tmjoa.stats.calibration import assess_calibration
from tmjoa.stats.kappa import GradeAgreement, grade_agreement
from tmjoa.stats.parts import Part
from tmjoa.stats.performance import rates

STUDIES = 2000
PATIENTS = (15, 40, 150)
LABEL_CUT = 0.25  # on a standard normal scale, so 40% of the joints are positive
GRADE_CUTS = (-0.15, 0.25, 1.1, 1.9)  # on that scale too
FIGURES = ("sensitivity", "specificity", "slope", "intercept")


@dataclass(frozen=True)
class Scenario:
    """The correlations are between a patient's two joints."""

    label_correlation: float
    error_correlation: float
    separation: float  # of the classes' scores, in standard deviations
    slope: float  # the true calibration slope


SCENARIOS = {
    "auc_0.80_alike": Scenario(0.8, 0.7, 1.2, 1),
    "auc_0.80_unlike": Scenario(0.4, 0.2, 1.2, 1),
    "auc_0.96_alike": Scenario(0.8, 0.7, 2.4, 1),
    "auc_0.90_overconfident": Scenario(0.8, 0.7, 1.8, 0.6),
}


@dataclass(frozen=True)
class Coverage:
    covered: dict[str, float]  # by FIGURES, as a share of the studies that gave an interval
    without_interval: dict[str, float]  # as a share of all studies
    narrowest: float


def _pairs(random: np.random.Generator, patients: int, correlation: float) -> NDArray[np.float64]:
    shared, own = random.normal(size=patients).repeat(2), random.normal(size=2 * patients)
    return math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own


def simulate(scenario: Scenario, patients: int, studies: int, clustered: bool = True) -> Coverage:
    """`clustered=False` passes each joint off as a patient, to show that the check can fail."""
    random, rows, gap = np.random.default_rng(0), np.arange(2 * patients), scenario.separation
    clusters = rows // 2 if clustered else rows
    found = []
    for _ in range(studies):
        labels = _pairs(random, patients, scenario.label_correlation) > LABEL_CUT
        scores = gap * labels + _pairs(random, patients, scenario.error_correlation)
        true_logits = logit(ndtr(-LABEL_CUT)) + gap * (scores - gap / 2)  # Bayes's rule
        calls = scores > gap / 2
        shares = rates(Part(rows, 0 * rows, clusters, labels, scores[None], calls[None]), calls)
        slope = assess_calibration(labels, expit(true_logits / scenario.slope), clusters).slope
        intercept = assess_calibration(labels, expit(true_logits - 0.5), clusters).intercept
        found.append([shares["sensitivity"], shares["specificity"], slope, intercept])
    truth = np.array([ndtr(gap / 2), ndtr(gap / 2), scenario.slope, 0.5])
    _, low, high = np.array(found).transpose(2, 0, 1)
    given = ~np.isnan(low)
    covered = ((low <= truth) & (truth <= high)).sum(axis=0) / given.sum(axis=0)
    return Coverage(
        dict(zip(FIGURES, covered.tolist(), strict=True)),
        dict(zip(FIGURES, (1 - given.mean(axis=0)).tolist(), strict=True)),
        float(np.nanmin(high - low)),
    )


def grade_coverage(patients: int, studies: int, signal: float = 0.8) -> tuple[float, float]:
    """Of the intervals of kappa and of the mean absolute error, with five grades."""
    random = np.random.default_rng(0)

    def study(size: int) -> GradeAgreement:
        severity = _pairs(random, size, 0.7)
        seen = signal * severity + math.sqrt(1 - signal**2) * _pairs(random, size, 0.4)
        first, second = np.digitize([severity, seen], GRADE_CUTS)
        return grade_agreement(first, second, np.arange(2 * size) // 2, range(len(GRADE_CUTS) + 1))

    truth, found = study(200_000), [study(patients) for _ in range(studies)]
    kappa = np.mean([each.kappa.low <= truth.kappa.value <= each.kappa.high for each in found])
    error = np.mean([each.error.low <= truth.error.value <= each.error.high for each in found])
    return float(kappa), float(error)


def run() -> dict[str, float | str]:
    results: dict[str, float | str] = {}
    narrowest = math.inf
    for name, scenario in SCENARIOS.items():
        for patients in PATIENTS:
            found = simulate(scenario, patients, STUDIES)
            narrowest = min(narrowest, found.narrowest)
            results[f"{name}_{patients}_patients"] = ", ".join(
                f"{figure} {share:.1%}"
                + (
                    f" (none in {lacking:.1%})"
                    if (lacking := found.without_interval[figure])
                    else ""
                )
                for figure, share in found.covered.items()
            )
    for signal, patients in product((0.5, 0.8), PATIENTS):
        kappa, error = grade_coverage(patients, STUDIES, signal)
        results[f"grade_{signal}_{patients}_patients"] = f"kappa {kappa:.1%}, error {error:.1%}"
    return results | {
        "narrowest_interval": narrowest,
        "method": f"Each line is {STUDIES:,} simulated studies. Coverage should be 95%.",
    }
