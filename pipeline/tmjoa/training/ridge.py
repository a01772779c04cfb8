"""Fitting a classifier that pools patch tokens without labels, and is linear from there on."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tmjoa.nets.network import Network
from tmjoa.nets.patches import DepthwiseClassifier, by_depth
from tmjoa.nets.readouts import LinearReadout, Readout
from tmjoa.training.loop import over_bags

if TYPE_CHECKING:
    from tmjoa.training.head import FitInput, TargetInput

SAMPLED_PATCHES = 20_000  # over a hundred for each component or word that is fitted to them
SAMPLED_BAGS = 200
# The penalty, as a share of the cases' mean squared length. With far more features than cases it
# hardly matters: from 0.1 to 1, cross-validated AUCs differed by about 0.01.
PENALTY = 0.3


def sample_patches(given: "FitInput") -> Tensor:
    """Random tokens of the training cases, as `by_depth` gives them: (count, depths, width)."""
    generator, cases = torch.Generator().manual_seed(given.seed), given.train.cases
    chosen = torch.randperm(len(cases), generator=generator)[:SAMPLED_BAGS].tolist()
    count = math.ceil(SAMPLED_PATCHES / len(chosen))

    def draw(bags: Tensor) -> Tensor:
        tokens = bags.flatten(1, -2)
        drawn = [each[torch.randperm(len(each), generator=generator)[:count]] for each in tokens]
        return by_depth(torch.stack(drawn))

    return over_bags(draw, given.bags, [cases[index] for index in chosen]).flatten(0, 1)


@torch.no_grad()
def fit_output(classifier: DepthwiseClassifier, given: "FitInput", *, reweigh: bool) -> None:
    """Set the output layer by ridge regression on the pooled training bags."""
    pooled = over_bags(lambda x: classifier.pooled(x, "float32"), given.bags, given.train.cases)
    labels = torch.tensor(given.train.labels).double()
    weights, bias = _line(pooled, labels, classifier.components, reweigh=reweigh)
    classifier.output.load_state_dict({"weight": weights[None], "bias": bias[None]})


@torch.no_grad()
def fit_linear_readout(
    readout: Readout, network: Network, given: "TargetInput", *, reweigh: bool = False
) -> None:
    """Each target is a ridge regression of its own, on the cases that have a value."""
    assert isinstance(readout, LinearReadout)
    classifier = network.head
    pooled = over_bags(
        lambda x: readout.inputs(classifier, network.vectors(x)), given.bags, given.train.cases
    )
    width, spread = 1, pooled.std(0, correction=0)
    if isinstance(classifier, DepthwiseClassifier):  # whose features have the scales they should
        width, spread = classifier.components, torch.ones_like(spread)
    spread += 1e-3 * spread.mean() + 1e-12
    for output, rows, values in given.learnable():
        targets = torch.tensor(values).double()
        weights, bias = _line(pooled[rows] / spread, targets, width, reweigh=reweigh)
        readout.weight[output], readout.bias[output] = weights / spread.cpu(), bias


def _line(pooled: Tensor, labels: Tensor, width: int, *, reweigh: bool) -> tuple[Tensor, Tensor]:
    """The weights and the bias. A case is vectors of `width` in a row; `pooled` is overwritten.

    With `reweigh` it is fitted twice. The second time, each vector is scaled by how much the first
    fit leant on it, so that the few places that show disease are not drowned by the rest.
    """
    mean = pooled.mean(0).cpu()
    groups = pooled.cpu().sub_(mean).unflatten(1, (-1, width))
    # This is the first Newton step of a logistic regression, so the result is on a logit's scale.
    targets = (labels - labels.mean()) / labels.var(correction=0)
    weights = _ridge(groups, targets)
    if reweigh:
        use = weights.square().sum(1) / torch.linalg.vector_norm(groups, dim=(0, 2)).square().add(
            1e-6
        )
        scales = (use / use.max().clamp(min=1e-30))[:, None]
        weights = scales * _ridge(groups.mul_(scales), targets)
    return weights.flatten(), -weights.flatten() @ mean


def _ridge(centred: Tensor, targets: Tensor) -> Tensor:
    """Weights shaped like one case of `centred`, solved over the cases, which are the fewer."""
    rows = centred.flatten(1)
    products = (rows @ rows.T).double()
    products.diagonal().add_(PENALTY * products.diagonal().mean() + 1e-12)
    per_case: Tensor = torch.linalg.solve(products, targets)
    return (per_case.float() @ rows).view(centred.shape[1:])
