"""Heat maps from the gradient of a network's logit, which suit any head."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.network import Network


@dataclass(frozen=True)
class Evidence:
    """Why one network gave one bag its logit."""

    heat: Tensor  # (slices, rows, columns), on any coarse grid: how much each place raises it
    slice_weights: Tensor | None = None  # (slices,), where the head learns them
    activations: Tensor | None = None  # a convolutional network's last maps, for the first slice


@torch.enable_grad()
def gradient_evidence(
    backbone: Backbone, network: Network, features: Callable[[], Tensor]
) -> Evidence:
    """`features` runs `backbone` on the bag's images, and returns the network's input."""
    outputs: list[Tensor] = []
    # The graph starts at the first hooked layer, so what lies before it costs no memory.
    hooks = [
        layer.register_forward_hook(lambda _, __, out: outputs.append(out.requires_grad_()))
        for layer in backbone.explained_layers(network.tail)
    ]
    try:
        vectors = network.vectors(features()[None])
        gradients = torch.autograd.grad(network.head(vectors).sum(), outputs)
    finally:
        for hook in hooks:
            hook.remove()
    with torch.no_grad():
        weights, last = network.head.slice_weights(vectors), outputs[-1][0].detach()
        return Evidence(
            torch.stack(list(map(backbone.evidence, outputs, gradients))).sum(0),
            None if weights is None else weights[0],
            last if last.ndim == 3 else None,
        )
