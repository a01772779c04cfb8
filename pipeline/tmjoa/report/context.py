"""What the study report says beyond the statistics. No text in it may hold an id, path or date."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tmjoa.experiments.training_size import SizePoint

# One training run: per epoch, "epoch", "train_loss", "val_loss" and "val_auc" (None if unknown).
Run = Sequence[Mapping[str, float | None]]


@dataclass(frozen=True)
class CaseFlow:
    """What became of the sheet's cases before the analysis. One row may hold both joints."""

    rows: int
    excluded: Sequence[tuple[int | None, str | None]] = ()  # (label, scanner) of each excluded row
    unlabelled: int = 0
    left_out: int = 0  # by the split, such as visits on the wrong side of a date
    aside: int = 0  # by their labels


@dataclass(frozen=True)
class Picture:
    image: NDArray[np.uint8]  # grey or colour
    caption: str
    case: int | None = None  # if given, the case's pseudonym heads the caption


@dataclass(frozen=True)
class Gallery:
    title: str
    pictures: Sequence[Picture]
    note: str = ""


@dataclass(frozen=True)
class Context:
    title: str
    synthetic: bool
    flow: CaseFlow
    identity: str = ""  # of the run and its models, for the foot of the page
    positive_means: str = ""
    aside_scores: Sequence[float] = ()  # the primary model's, of the cases left out by their labels
    unit: str = "joint"  # or "case"
    cross_validated: bool = False  # the validation cases also trained, each in other inner folds
    caveats: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)  # one line per model
    curves: Mapping[str, Sequence[Run]] = field(default_factory=dict)  # by model
    training_sizes: Mapping[str, Sequence[SizePoint]] = field(default_factory=dict)  # by model
    methods: Mapping[str, Sequence[str]] = field(default_factory=dict)  # sentences, by heading
    libraries: Sequence[str] = ("torch", "transformers", "SimpleITK")  # whose versions to state
    picture: Callable[[int], NDArray[np.uint8]] | None = None  # of a case, by its index
    extra: Sequence[Gallery] = ()
    how_to_show_pictures: str = ""  # given if they are withheld, since they may hold printed text
