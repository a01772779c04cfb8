"""The columns that a study names itself, as groups of cases for its tables."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tmjoa.stats.cases import MAX_LEVELS, Cases, Column
from tmjoa.stats.roc import Floats, Ints, Texts

MOST_NUMBERS = 6  # with more distinct values than this, a numeric column is cut into thirds
FEWEST_PATIENTS = 3  # a rarer category may point to a person, and is pooled
RARE = "rarer values"


@dataclass(frozen=True)
class Grouping:
    values: Texts  # empty where missing
    levels: list[str]  # in the order in which to show them
    numbers: Floats | None = None  # if the values are bands of a measurement


def targets(cases: Cases) -> dict[str, Grouping]:
    """The findings by their names, after any grade under the key "grade"."""
    found = {"grade": Grouping(cases.text("grade"), list(cases.scale))} if cases.scale else {}
    for name, column in cases.findings.items():
        values = np.array([{0: "absent", 1: "present"}.get(value, "") for value in column])
        found[name] = Grouping(values, ["absent", "present"])
    return found


def further(cases: Cases) -> dict[str, Grouping]:
    return {name: _grouping(column, cases.clusters) for name, column in cases.further.items()}


def _grouping(column: Column, patients: Ints) -> Grouping:
    if any(isinstance(value, str) for value in column):
        counts = Counter(value for value, _ in set(zip(column, patients, strict=True)) if value)
        ranked = sorted(counts, key=lambda value: (-counts[value], value))[: MAX_LEVELS - 1]
        kept = sorted(value for value in ranked if counts[value] >= FEWEST_PATIENTS)
        values = [value if value in kept else RARE if value else "" for value in column]
        return Grouping(np.array(values), [*kept, RARE])
    numbers = np.array(column, float)
    known = ~np.isnan(numbers)
    if len(distinct := np.unique(numbers[known])) <= MOST_NUMBERS:
        texts = np.where(known, [f"{number:g}" for number in numbers], "")
        return Grouping(texts, [f"{number:g}" for number in distinct])
    thirds = np.quantile(numbers[known], [1 / 3, 2 / 3])
    cuts = sorted({float(f"{max(cut, distinct[1]):.3g}") for cut in thirds})
    middle = [f"{low:g} to under {high:g}" for low, high in pairwise(cuts)]
    names = [f"under {cuts[0]:g}", *middle, f"{cuts[-1]:g} and over"]
    return Grouping(
        np.where(known, np.array(names)[np.digitize(numbers, cuts)], ""), names, numbers
    )
