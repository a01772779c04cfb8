"""What goes into a fit and what comes out of it, beside the network. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tmjoa.nets.head_spec import HeadSpec


@dataclass(frozen=True)
class Labelled:
    """Cases, as indices into the bags, with their labels and their patients' numbers."""

    cases: Sequence[int]
    labels: Sequence[int]
    patients: Sequence[int] = ()


@dataclass(frozen=True)
class Epoch:
    epoch: int  # counted from 1
    train_loss: float
    val_loss: float
    val_auc: float | None  # None if the validation cases are of one class


@dataclass(frozen=True)
class Learned:
    """How a fit went."""

    chosen: dict[str, float] = field(default_factory=dict)  # such as the best epoch; goes to git
    curve: Sequence[Epoch] = ()


@dataclass(frozen=True)
class FitRecord:
    """What is stored beside a fit's weights."""

    head: HeadSpec
    parameters: int  # that were trained
    val_scores: list[float]  # raw probabilities
    learned: Learned
    device: str  # that it was fitted on
