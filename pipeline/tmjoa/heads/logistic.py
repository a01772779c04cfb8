"""A logistic regression on each plane's mean and maximum of a summary from several depths."""

from typing import TYPE_CHECKING

import numpy as np

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.params import ExperimentSettings
from tmjoa.training.head import FitInput, Head
from tmjoa.training.records import Learned

if TYPE_CHECKING:
    from tmjoa.nets.classifiers import Classifier
    from tmjoa.nets.network import Network


class LogisticHead(Head):
    words = "logistic regression on features from four depths"
    feature = "summary"
    only_pools = False

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.classifiers import PlaneClassifier

        return PlaneClassifier(spec)

    def fit(self, network: "Network", given: FitInput) -> Learned:
        import torch

        from tmjoa.stats.logistic import fit_logistic
        from tmjoa.training.loop import over_bags

        train = given.train
        pooled = over_bags(lambda x: network.head.pooled(x, "float32"), given.bags, train.cases)
        labels, patients = np.array(train.labels), np.array(train.patients)
        line = fit_logistic(pooled.cpu().numpy(), labels, patients, given.seed)
        network.head.output.load_state_dict(
            {"weight": torch.tensor(line.weights[None]), "bias": torch.tensor([line.intercept])}
        )
        return Learned({"strength": line.strength})

    def method(self, settings: ExperimentSettings) -> str:
        return (
            "class-weighted, with its L2 penalty chosen by cross-validation over the training "
            "patients"
        )


HEAD = LogisticHead()
