"""All that an experiment trains: a head's classifier and, in a fine-tune, the tail under it."""

from torch import Tensor, nn, ones, zeros

from tmjoa.nets.arithmetic import arithmetic
from tmjoa.nets.backbone import Tail
from tmjoa.nets.classifiers import Classifier


class Familiarity(nn.Module):
    """How far a bag lies from the training bags in feature space; above 1 is unusually far."""

    MARGIN = 1.25  # on the 99th percentile of the validation bags
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", zeros(width))
        self.register_buffer("scale", ones(width))

    def fit(self, train: Tensor, val: Tensor) -> None:
        """Both are (bags, width): each bag's mean vector."""
        spread = train.std(0, correction=0)
        # The floor keeps a feature that never varied in training from deciding alone.
        self.mean, self.scale = train.mean(0), spread + 0.5 * spread.mean() + 1e-6
        self.scale = self.scale * (self.MARGIN * self(val).quantile(0.99)).clamp(min=1e-6)

    def forward(self, means: Tensor) -> Tensor:
        return ((means - self.mean) / self.scale).square().mean(1).sqrt()


class Network(nn.Module):
    """Stored features (bags, slices, ...) -> logits (bags,)."""

    def __init__(self, head: Classifier, tail: Tail | None = None) -> None:
        super().__init__()
        self.head, self.tail = head, tail
        self.familiarity = Familiarity(head.spec.width)

    def vectors(self, features: Tensor, precision: str = "float32") -> Tensor:
        if self.tail is None:
            return features
        with arithmetic(precision):
            vectors: Tensor = self.tail(features.flatten(0, 1))
        return vectors.float().reshape(*features.shape[:2], -1)

    @staticmethod
    def bag_means(vectors: Tensor) -> Tensor:
        """What `familiarity` takes: the mean over each bag's slices, and over any patches."""
        return vectors.flatten(1, -2).mean(1)

    def forward(self, features: Tensor, precision: str = "float32") -> Tensor:
        logits: Tensor = self.head(self.vectors(features, precision), precision)
        return logits
