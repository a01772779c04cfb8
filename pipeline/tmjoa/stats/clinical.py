"""A logistic model of clinical columns, and its combination with a model of the images.

These go into bundles, so they hold totals and weights, and name a category only by its hash.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.cohort.rows import Value
from tmjoa.cohort.values import FLAGS, fold
from tmjoa.stats.decisions import expit, logit
from tmjoa.stats.roc import Floats
from tmjoa.store.hashing import hash_values

Values = Mapping[str, Value | None]  # one case's, by column

REACH = 3  # standard deviations; a value beyond it, such as a slip of the keys, counts no more


@dataclass(frozen=True)
class NumberTerm:
    mean: float
    spread: float
    weight: float = 1

    def effect(self, number: float | None) -> float:
        standard = 0 if number is None else (number - self.mean) / self.spread
        return self.weight * min(max(standard, -REACH), REACH)


@dataclass(frozen=True)
class ClinicalFit:
    """An empty cell, and a category that it did not learn from, count as the average."""

    intercept: float
    numbers: dict[str, NumberTerm]
    categories: dict[str, dict[str, float]]  # by column, then by `category_key`: the effect

    def probability(self, values: Values) -> float:
        effects = [term.effect(as_number(values[name])) for name, term in self.numbers.items()]
        effects += [own.get(category_key(values[name]), 0) for name, own in self.categories.items()]
        return float(expit(np.array(self.intercept + sum(effects))))


@dataclass(frozen=True)
class Combination:
    """A line on the logits of two calibrated models."""

    image: float
    clinical: float
    intercept: float

    def apply(self, image: ArrayLike, clinical: ArrayLike) -> Floats:
        return expit(self.image * logit(image) + self.clinical * logit(clinical) + self.intercept)


def as_number(value: Value | None) -> float | None:
    """Yes and no are 1 and 0. None for an empty cell, and for any other text."""
    number = FLAGS.get(value) if isinstance(value, str) else value
    return None if number is None else float(number)


def category_key(value: Value | None) -> str:
    text = f"{value:g}" if isinstance(value, float) else fold(value or "")
    return hash_values(text)[:16]
