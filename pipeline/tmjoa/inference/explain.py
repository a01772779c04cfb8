"""Why a model gave its score: a weight for each slice, and where in it the evidence lies."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.slices import Slices
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Member, NetworkRecord
from tmjoa.inference.model import Model
from tmjoa.nets.backbone import Backbone
from tmjoa.nets.heads import Network
from tmjoa.training.features import as_images, unrounded_features

Maps = NDArray[np.float32]


@dataclass(frozen=True)
class Explanation:
    """Of one member of a bundle, averaged over its folds and seeds."""

    name: str
    share: float
    record: NetworkRecord
    slices: Slices
    attention: Maps | None  # per slice, summing to one; None if the pooling has none
    heat: Maps  # like `slices.images`: the evidence for a positive, 1 at its strongest
    activations: Maps | None  # a convolutional network's last maps, for the first slice

    @property
    def top_slices(self) -> list[int]:
        return [int(index) for index in np.argsort(-self.heat.max((1, 2)), kind="stable")]

    @property
    def sparsity(self) -> float | None:
        """The share of zeros in the activation maps."""
        return None if self.activations is None else float((self.activations == 0).mean())


def explain(model: Model, box: Volume) -> list[Explanation]:
    """One explanation per network member, the weightiest first."""
    found = [explain_member(model, m, box) for m in model.bundle.members if m.network]
    return sorted(found, key=lambda explanation: -explanation.share)


def explain_member(model: Model, member: Member, box: Volume) -> Explanation:
    record = member.network
    assert record
    slices = bag_of(box, record.slices)
    images, backbone = as_images(slices.images), model.backbone(record)
    networks = [model.networks[seed] for fold in member.folds for seed in fold.seeds]
    evidence, attention, outputs = zip(
        *(_trace(backbone, network, record, images) for network in networks), strict=True
    )
    coarse = torch.stack(evidence).mean(0)[:, None].cpu()
    heat = functional.interpolate(coarse, images.shape[1:], mode="bicubic")[:, 0].relu()
    weights = torch.stack(attention).mean(0).cpu().numpy()
    return Explanation(
        member.name,
        float(np.mean([fold.share for fold in member.folds])),
        record,
        slices,
        weights if record.head["pool"] == "attention" else None,
        (heat / heat.max().clamp(min=1e-30)).numpy(),
        outputs[0].cpu().numpy() if outputs[0].ndim == 3 else None,
    )


@torch.enable_grad()
def _trace(
    backbone: Backbone, network: Network, record: NetworkRecord, images: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The evidence, the slices' weights, and the last explained layer's output for one slice."""
    outputs: list[Tensor] = []
    # The graph starts at the first hooked layer, so what lies before it costs no memory.
    hooks = [
        layer.register_forward_hook(lambda _, __, out: outputs.append(out.requires_grad_()))
        for layer in backbone.explained_layers(network.tail)
    ]
    try:
        features = unrounded_features(backbone, images, record.tail_blocks)[record.feature]
        vectors = network.vectors(features[None])
        gradients = torch.autograd.grad(network.head(vectors).sum(), outputs)
    finally:
        for hook in hooks:
            hook.remove()
    with torch.no_grad():
        evidence = torch.stack(list(map(backbone.evidence, outputs, gradients))).sum(0)
        return evidence, network.head.slice_weights(vectors)[0], outputs[-1][0].detach()
