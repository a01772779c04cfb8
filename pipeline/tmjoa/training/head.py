"""What a head tells the rest of the program. Each is one module in `heads/`, which names it `HEAD`.

Every run reads the heads, so this module and those that ship import torch only when they work.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.registry import Registry
from tmjoa.training.records import Labelled, Learned

if TYPE_CHECKING:
    from torch import Generator, Tensor

    from tmjoa.nets.backbone import Backbone
    from tmjoa.nets.classifiers import Classifier
    from tmjoa.nets.gradient_maps import Evidence
    from tmjoa.nets.network import Network
    from tmjoa.nets.readouts import Readout
    from tmjoa.params import ExperimentSettings
    from tmjoa.training.bags import Bags
    from tmjoa.training.loop import Trainer


@dataclass(frozen=True)
class FitInput:
    """All that one fit may learn from."""

    bags: "Bags"
    train: Labelled
    val: Labelled
    settings: "ExperimentSettings"
    seed: int
    # Under cross-validation, `val` is to be scored as unseen, and may only be watched.
    val_may_choose: bool
    run_epochs: Callable[["Trainer"], None]  # with progress, and resuming after a stop
    draws: "Generator | None" = None  # for a head whose fits run side by side; `Learner` sets it


@dataclass(frozen=True)
class TargetInput:
    """All that the targets beside the label may learn from, in one fit."""

    bags: "Bags"
    train: Labelled
    values: Sequence[Sequence[int | None]]  # [output][training case]: 0 or 1, or a grade's place
    seed: int

    def learnable(
        self, among: Sequence[int] | None = None
    ) -> Iterator[tuple[int, list[int], list[float]]]:
        """Each output whose values differ, the rows that have one, and those values from 0 to 1.

        With `among`, only those training rows take part, and rows are counted within them.
        """
        for output, column in enumerate(self.values):
            cells = column if among is None else [column[row] for row in among]
            known = {row: value for row, value in enumerate(cells) if value is not None}
            if len(levels := sorted(set(known.values()))) > 1:
                shares = [levels.index(value) / (len(levels) - 1) for value in known.values()]
                yield output, list(known), shares


class Head(ABC):
    words: str  # in a model's one-line description, such as "mean pooling"
    feature = "vector"  # which output of the frozen backbone it takes; see `frozen_features`
    only_pools = True  # it does nothing to a bag of one image, and the report then omits `words`
    uses_loop = False  # it takes the training settings and views, and can sit on a trained tail
    side_by_side = False  # its fits may run in threads, since none uses torch's own random stream

    def spec(self, settings: "ExperimentSettings", width: int, planes: int) -> HeadSpec:
        return HeadSpec(settings.pool, width, planes)

    @abstractmethod
    def classifier(self, spec: HeadSpec) -> "Classifier":
        """Its network, with first weights."""

    @abstractmethod
    def fit(self, network: "Network", given: FitInput) -> Learned:
        """Set the weights of `network`, whose `head` is that classifier."""

    def readout(self, classifier: "Classifier", outputs: int) -> "Readout":
        """Its outputs for a grade and for findings, with first weights."""
        from tmjoa.nets.readouts import LinearReadout

        return LinearReadout(classifier, outputs)

    def fit_readout(self, readout: "Readout", network: "Network", given: TargetInput) -> None:
        """Set the weights of `readout`. `network` has been fitted to the label, and stays so."""
        from tmjoa.training.ridge import fit_linear_readout

        fit_linear_readout(readout, network, given)

    @abstractmethod
    def method(self, settings: "ExperimentSettings") -> str:
        """Completes "The model ... was" in the report's Methods."""

    def details(self, settings: "ExperimentSettings") -> list[str]:
        """Each completes "The model ... had". The Methods say once what several models share."""
        return []

    def evidence(
        self, backbone: "Backbone", network: "Network", features: Callable[[], "Tensor"]
    ) -> "Evidence":
        """Its heat map for one bag. `features` runs the backbone, and returns `feature`."""
        from tmjoa.nets.gradient_maps import gradient_evidence

        return gradient_evidence(backbone, network, features)


HEADS = Registry[Head]("tmjoa.heads", "HEAD")
