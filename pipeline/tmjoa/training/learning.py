"""One fit of any head, and its scores. With the head's module, this is the code in a fit's key."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load_file

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device, device_name
from tmjoa.nets.network import Network
from tmjoa.nets.readouts import Readout
from tmjoa.training.bags import Bags
from tmjoa.training.head import HEADS, FitInput, TargetInput
from tmjoa.training.loop import over_bags, predict_logits, probabilities
from tmjoa.training.records import FitRecord

if TYPE_CHECKING:
    from tmjoa.params import ExperimentSettings

FAMILIAR_BAGS = 100  # enough for a mean and a spread per feature
# torch has one random stream per process, and fits may run in several threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Learner:
    """Makes, fits and scores the networks of one experiment."""

    settings: "ExperimentSettings"
    planes: int
    bags: Bags
    load_backbone: Callable[[], Backbone]  # only a fine-tune calls it
    frozen_means: dict[int, torch.Tensor]  # by case: without a tail, all fits see the same ones

    def learn(self, given: FitInput, start: Path | None) -> tuple[Network, FitRecord]:
        """`start` holds the weights of a frozen head to begin with."""
        head = HEADS[self.settings.pool]
        with ExitStack() as alone:
            alone.enter_context(_ONE_AT_A_TIME)
            torch.manual_seed(given.seed)
            network = self._new_network(given.train.cases[0])
            if start:
                network.load_state_dict(load_file(start), strict=False)  # it has no tail
            if head.side_by_side:
                given = replace(given, draws=torch.default_generator.clone_state())
                alone.close()
            learned = head.fit(network, given)
        val_scores = self._probabilities(network, given.val.cases)
        network.familiarity.fit(
            *(self._means(network, part.cases[:FAMILIAR_BAGS]) for part in (given.train, given.val))
        )
        parameters = sum(parameter.numel() for parameter in network.parameters())
        return network, FitRecord(network.head.spec, parameters, val_scores, learned, device_name())

    def score(self, weights: Path, cases: Sequence[int]) -> list[float]:
        """Raw probabilities, in exact arithmetic however the network was trained."""
        return self._probabilities(self._fitted(weights, cases[0]), cases)

    def learn_targets(
        self, weights: Path, given: TargetInput, scored: Sequence[int]
    ) -> tuple[Readout, list[list[float]]]:
        """The readout of the network with those `weights`, and its logits for `scored`."""
        network, head = self._fitted(weights, scored[0]).eval(), HEADS[self.settings.pool]
        readout = head.readout(network.head, len(given.values)).to(device())
        head.fit_readout(readout, network, given)
        logits = over_bags(
            lambda x: readout(readout.inputs(network.head, network.vectors(x))), self.bags, scored
        )
        return readout, logits.tolist()

    def _means(self, network: Network, cases: Sequence[int]) -> torch.Tensor:
        def means(features: torch.Tensor) -> torch.Tensor:
            # Bag by bag, so that no digit depends on which fit came first.
            return torch.cat([network.bag_means(each[None]) for each in network.vectors(features)])

        known = {} if network.tail else self.frozen_means
        if new := [case for case in cases if case not in known]:
            known.update(zip(new, over_bags(means, self.bags, new), strict=True))
        return torch.stack([known[case] for case in cases])

    def _fitted(self, weights: Path, any_case: int) -> Network:
        with _ONE_AT_A_TIME:
            network = self._new_network(any_case)
        network.load_state_dict(load_file(weights))
        return network

    def _probabilities(self, network: Network, cases: Sequence[int]) -> list[float]:
        return [float(p) for p in probabilities(predict_logits(network, self.bags, cases))]

    def _new_network(self, any_case: int) -> Network:
        bag, tail = self.bags.plain([any_case])[0], None
        if finetune := self.settings.finetune:
            backbone = self.load_backbone()
            tail = backbone.trainable_tail(finetune.blocks)
            width = backbone.shared_tail(finetune.blocks)(bag).shape[-1]
        else:
            width = bag.shape[-1]
        head, planes = HEADS[self.settings.pool], min(len(bag), self.planes)  # a 2D scan has one
        return Network(head.classifier(head.spec(self.settings, width, planes)), tail).to(device())
