"""The mean of the slices' vectors."""

from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.training.loop_head import LoopHead

if TYPE_CHECKING:
    from tmjoa.nets.classifiers import Classifier


class MeanHead(LoopHead):
    words = "mean pooling"

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.classifiers import MeanClassifier

        return MeanClassifier(spec)


HEAD = MeanHead()
