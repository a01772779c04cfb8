"""Clinical columns that no model should be given."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tmjoa.cohort.rows import Problem, Row, Value
from tmjoa.stats.cases import codes
from tmjoa.stats.roc import Flags, Floats, Ints, Texts, auc

# No examination finding comes near this; a copy of the diagnosis with a few slips does.
TELLING_AUC = 0.985
BY_CHANCE = (
    1e-4  # with so few patients that a column could separate them this often, none is judged
)
MOST_CATEGORIES = 30


def check_clinical(rows: Sequence[Row], names: Sequence[str]) -> Iterator[Problem]:
    """`rows` are the included ones."""
    labels = np.array([row.label == 1 for row in rows])
    patients = codes(np.array([row.patient for row in rows]))
    for name in names if rows else ():
        values = [row.further[name] for row in rows]
        categories = Counter(value for value in values if isinstance(value, str))
        if all(value is None for value in values):
            yield Problem(
                None, f"The clinical column {name!r} is empty. Take it out of `clinical`."
            )
        elif len(categories) > MOST_CATEGORIES:
            yield Problem(
                None,
                f"The clinical column {name!r} is text with {len(categories)} different values. "
                f"Sort them into at most {MOST_CATEGORIES} categories, or take it out.",
            )
        elif how := _gives_away(values, labels, patients):
            yield Problem(
                None,
                f"The clinical column {name!r} gives the label away: {how}. It was probably filled "
                "in from the diagnosis. Take it out of `clinical`.",
            )


def _gives_away(values: Sequence[Value | None], labels: Flags, patients: Ints) -> str | None:
    known = np.array([value is not None for value in values])
    texts = np.array([str(value) for value in values])
    numbers = np.array([value if isinstance(value, float) else np.nan for value in values])
    any_joint = np.isin(patients, patients[labels])
    for truth, whose in ((labels, "cases"), (any_joint, "patients")):
        everyone = np.ones_like(known)
        tries = {
            "whether it is filled in": (everyone, [known * 1.0, ~known * 1.0]),
            "its value alone": (known, [numbers, -numbers, _shares(texts, truth, patients)]),
        }
        for what, (rows, guesses) in tries.items():
            ill, well = (len(set(patients[rows & (truth == label)])) for label in (True, False))
            if math.comb(ill + well, ill) * BY_CHANCE > 1 and any(
                auc(truth[rows], guess[rows]) >= TELLING_AUC for guess in guesses
            ):
                return f"{what} tells the positive {whose} from the negative ones"
    return None


def _shares(texts: Texts, labels: Flags, patients: Ints) -> Floats:
    """The share of positives among the other patients' cases with the same value."""
    level, own = codes(texts), codes(texts, patients)
    positives = np.bincount(level, labels)[level] - np.bincount(own, labels)[own]
    others = np.bincount(level)[level] - np.bincount(own)[own]
    return np.asarray((positives + labels.mean()) / (others + 1))
