"""The networks of the heads: from a bag's features to one logit."""

from abc import ABC, abstractmethod

from torch import Tensor, cat, nn

from tmjoa.nets.arithmetic import arithmetic
from tmjoa.nets.head_spec import HeadSpec

ATTENTION_WIDTH = 128  # as in the CBCT paper


class Classifier(nn.Module, ABC):
    """Pools a bag to `pooled_width` values, then dropout, any hidden layer, and a linear output."""

    def __init__(self, spec: HeadSpec, pooled_width: int | None = None) -> None:
        super().__init__()
        self.spec, width = spec, pooled_width or spec.width
        self.dropout = nn.Dropout(spec.dropout)
        self.hidden = nn.Sequential()
        if spec.hidden:
            self.hidden.extend([nn.Linear(width, spec.hidden), nn.ReLU()])
        self.output = nn.Linear(spec.hidden or width, 1)

    @abstractmethod
    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        """(bags, slices, width) -> (bags, pooled width)."""

    def slice_weights(self, vectors: Tensor, precision: str = "float32") -> Tensor | None:
        """(bags, slices), summing to one over each bag, if the pooling learns any."""
        return None

    def forward(self, vectors: Tensor, precision: str = "float32") -> Tensor:
        """(bags, slices, width) -> (bags,)."""
        logits: Tensor = self.output(self.hidden(self.dropout(self.pooled(vectors, precision))))
        return logits.squeeze(1)


class MeanClassifier(Classifier):
    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        return vectors.mean(1)


class AttentionClassifier(Classifier):
    """Attention-based multiple instance learning (Ilse et al. 2018)."""

    def __init__(self, spec: HeadSpec) -> None:
        attention = nn.Sequential(
            nn.Linear(spec.width, ATTENTION_WIDTH, bias=False),
            nn.Tanh(),
            nn.Linear(ATTENTION_WIDTH, 1, bias=False),
        )
        super().__init__(spec)
        self.attention = attention

    def slice_weights(self, vectors: Tensor, precision: str = "float32") -> Tensor:
        with arithmetic(precision):
            scores: Tensor = self.attention(vectors)
        return scores.squeeze(2).float().softmax(1)

    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        return self.slice_weights(vectors, precision).unsqueeze(1).bmm(vectors).squeeze(1)


class PlaneClassifier(Classifier):
    """Takes the mean and the maximum over each plane's slices."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec, 2 * spec.planes * spec.width)

    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        by_plane = vectors.unflatten(1, (self.spec.planes, -1))
        return cat([by_plane.mean(2), by_plane.amax(2)], 2).flatten(1)
