"""The CBCT paper's head: a learned weight for each slice."""

from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.training.loop_head import LoopHead

if TYPE_CHECKING:
    from tmjoa.nets.classifiers import Classifier


class AttentionHead(LoopHead):
    words = "attention pooling"
    uses_bfloat16 = True

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.classifiers import AttentionClassifier

        return AttentionClassifier(spec)


HEAD = AttentionHead()
