"""What is known about each case, apart from its images and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.stats.roc import Flags, Floats, Ints, Texts

Column = Sequence[Any] | NDArray[Any]
MAX_LEVELS = 30  # beyond it a table cannot be read, and a permutation test takes minutes


@dataclass(frozen=True)
class Cases:
    """One value per case in each column. A missing value is None, NaN or empty text."""

    patient: Column
    label: Column  # 0 or 1, never missing
    visit: Column | None = None
    side: Column | None = None
    site: Column | None = None
    scanner: Column | None = None
    age: Column | None = None  # years
    sex: Column | None = None
    voxel_mm: Column | None = None  # one number per case
    field_mm: Column | None = None  # one number per case, such as the widest extent
    slice_count: Column | None = None  # as the scan was exported
    readers: Mapping[str, Column] = field(default_factory=dict)  # each reader's calls, 0 or 1
    grade: Column | None = None
    scale: Sequence[str] = ()  # all the grades that anyone gave, from the lowest
    reader_grades: Mapping[str, Column] = field(default_factory=dict)
    findings: Mapping[str, Column] = field(default_factory=dict)  # 0 or 1
    further: Mapping[str, Column] = field(default_factory=dict)  # numbers or categories, by header

    def __len__(self) -> int:
        return len(self.patient)

    @property
    def labels(self) -> Flags:
        return np.asarray(self.label, bool)

    @property
    def clusters(self) -> Ints:
        """Each case's patient as a number from 0."""
        return codes(self.text("patient"))

    def text(self, name: str) -> Texts:
        """Return a column as text, empty where a value or the whole column is missing."""
        column = getattr(self, name)
        values = [None] * len(self) if column is None else column
        return np.array(["" if value is None or value != value else str(value) for value in values])

    def grouping(self, name: str) -> Texts:
        """Return a text column with its rarest values pooled, if it has more than MAX_LEVELS."""
        column = self.text(name)
        distinct, counts = np.unique(column[column != ""], return_counts=True)
        if len(distinct) <= MAX_LEVELS:
            return column
        rare = distinct[np.argsort(-counts, kind="stable")[MAX_LEVELS - 1 :]]
        return np.where(np.isin(column, rare), f"{len(rare)} others", column)

    def number(self, name: str) -> Floats:
        """Return a column as numbers, NaN where a value or the whole column is missing."""
        column = getattr(self, name)
        return np.full(len(self), np.nan) if column is None else np.asarray(column, float)

    def age_bands(self, edges: Sequence[int]) -> tuple[Texts, list[str]]:
        """Return each case's band (empty without an age), and all bands from young to old."""
        cuts = sorted(set(edges))
        if not cuts:
            return np.full(len(self), ""), []
        inner = [f"{low} to {high - 1}" for low, high in pairwise(cuts)]
        names = [f"under {cuts[0]}", *inner, f"{cuts[-1]} and over"]
        age = self.number("age")
        return np.where(np.isnan(age), "", np.array(names)[np.digitize(age, cuts)]), names


def codes(*columns: NDArray[Any]) -> Ints:
    """Number the distinct combinations of the columns' values from 0, in sorted order."""
    combined = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        distinct, code = np.unique(column, return_inverse=True)
        combined = np.unique(combined * len(distinct) + code, return_inverse=True)[1]
    return combined


def levels(column: Texts) -> list[str]:
    """Return the distinct values that are not missing, sorted."""
    return sorted(set(column.tolist()) - {""})
