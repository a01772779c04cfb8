"""From one vector per slice to one logit per bag."""

from dataclasses import dataclass

from torch import Tensor, cat, nn, ones, zeros

from tmjoa.nets.backbone import Tail
from tmjoa.nets.dense import Dense
from tmjoa.nets.device import arithmetic

ATTENTION_WIDTH = 128


@dataclass(frozen=True)
class HeadSpec:
    pool: str  # "attention", "mean" or "logistic"
    width: int  # of each slice's vector
    planes: int = 1
    hidden: int = 0
    dropout: float = 0


def plane_statistics(vectors: Tensor, planes: int) -> Tensor:
    """Mean and maximum over each plane's slices: (bags, slices, w) -> (bags, 2 * planes * w)."""
    by_plane = vectors.unflatten(1, (planes, -1))
    return cat([by_plane.mean(2), by_plane.amax(2)], 2).flatten(1)


class Head(nn.Module):
    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec = spec
        width = spec.width * (2 * spec.planes if spec.pool == "logistic" else 1)
        if spec.pool == "attention":
            self.attention = nn.Sequential(
                Dense(width, ATTENTION_WIDTH, bias=False),
                nn.Tanh(),
                nn.Linear(ATTENTION_WIDTH, 1, bias=False),
            )
        self.dropout = nn.Dropout(spec.dropout)
        self.hidden = nn.Sequential()
        if spec.hidden:
            self.hidden.extend([nn.Linear(width, spec.hidden), nn.ReLU()])
        self.output = nn.Linear(spec.hidden or width, 1)

    def slice_weights(self, vectors: Tensor, precision: str = "float32") -> Tensor:
        """(bags, slices), summing to one over each bag."""
        if self.spec.pool == "attention":
            with arithmetic(precision):
                scores: Tensor = self.attention(vectors)
            return scores.squeeze(2).float().softmax(1)
        return vectors.new_full(vectors.shape[:2], 1 / vectors.shape[1])

    def forward(self, vectors: Tensor, precision: str = "float32") -> Tensor:
        """(bags, slices, width) -> (bags,)."""
        if self.spec.pool == "logistic":
            pooled = plane_statistics(vectors, self.spec.planes)
        else:
            pooled = self.slice_weights(vectors, precision).unsqueeze(1).bmm(vectors).squeeze(1)
        logits: Tensor = self.output(self.hidden(self.dropout(pooled)))
        return logits.squeeze(1)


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
    """All that an experiment trains: stored features (bags, slices, ...) -> logits (bags,)."""

    def __init__(self, head: Head, tail: Tail | None = None) -> None:
        super().__init__()
        self.head, self.tail = head, tail
        self.familiarity = Familiarity(head.spec.width)

    def vectors(self, features: Tensor, precision: str = "float32") -> Tensor:
        if self.tail is None:
            return features
        with arithmetic(precision):
            vectors: Tensor = self.tail(features.flatten(0, 1))
        return vectors.float().reshape(*features.shape[:2], -1)

    def forward(self, features: Tensor, precision: str = "float32") -> Tensor:
        logits: Tensor = self.head(self.vectors(features, precision), precision)
        return logits
