"""A fitted classifier's further outputs: one for each target beside the label.

They share all that the classifier does before its last step, so a target costs little.
"""

import copy
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from tmjoa.nets.classifiers import Classifier
from tmjoa.nets.patches import DETECTORS, DetectorClassifier, log_mean_exp


class Readout(nn.Module, ABC):
    @abstractmethod
    def inputs(self, classifier: Classifier, vectors: Tensor) -> Tensor:
        """The classifier's part of the work. `forward` turns it into logits: (bags, outputs)."""

    @abstractmethod
    def replacements(self, output: int) -> dict[str, Tensor]:
        """The weights with which the classifier itself would give that output."""

    def as_classifier(self, classifier: Classifier, output: int) -> Classifier:
        """A copy of `classifier` for one output, which explains it as it would the label."""
        own = copy.deepcopy(classifier)
        own.load_state_dict(self.replacements(output), strict=False)
        return own


class LinearReadout(Readout):
    def __init__(self, classifier: Classifier, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Buffer(torch.zeros(outputs, classifier.output.in_features))
        self.bias = nn.Buffer(torch.zeros(outputs))

    def inputs(self, classifier: Classifier, vectors: Tensor) -> Tensor:
        features: Tensor = classifier.hidden(classifier.pooled(vectors, "float32"))
        return features

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight.T + self.bias

    def replacements(self, output: int) -> dict[str, Tensor]:
        return {"output.weight": self.weight[output, None], "output.bias": self.bias[output, None]}


class DetectorReadout(Readout):
    """Each output has detectors of its own."""

    def __init__(self, classifier: Classifier, outputs: int) -> None:
        super().__init__()
        assert isinstance(classifier, DetectorClassifier)
        self.weights = nn.Buffer(torch.zeros(outputs, *classifier.detectors.weight.shape))
        self.biases = nn.Buffer(torch.zeros(outputs, DETECTORS))
        self.offsets = nn.Buffer(torch.zeros(outputs))

    def inputs(self, classifier: Classifier, vectors: Tensor) -> Tensor:
        assert isinstance(classifier, DetectorClassifier)
        return classifier.projected(vectors)

    def forward(self, inputs: Tensor) -> Tensor:
        scores = self.weights @ inputs[:, None].mT + self.biases[..., None]
        return log_mean_exp(scores).mean(-1) + self.offsets

    def replacements(self, output: int) -> dict[str, Tensor]:
        return {
            "detectors.weight": self.weights[output],
            "detectors.bias": self.biases[output],
            "output.bias": self.offsets[output, None],
        }
