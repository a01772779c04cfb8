"""AdamW and ReduceLROnPlateau, on torch's functional interface.

torch's optimiser classes import its compiler, which takes longer than a head takes to train.
"""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, module: nn.Module, lr: float) -> None:
        self.parameters: list[Tensor] = list(module.parameters())
        self.lr = lr
        self.state = {
            "mean": [torch.zeros_like(p) for p in self.parameters],
            "square": [torch.zeros_like(p) for p in self.parameters],
            "steps": [p.new_zeros(()) for p in self.parameters],
        }

    def step(self, rate_factor: float, weight_decay: float) -> None:
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        step_together([self], gradients, rate_factor, weight_decay)

    def tensors(self) -> dict[str, Tensor]:
        return {f"{name}.{i}": t for name, kind in self.state.items() for i, t in enumerate(kind)}


@torch.no_grad()
def step_together(
    optimizers: Sequence[AdamW], gradients: list[Tensor], rate_factor: float, weight_decay: float
) -> None:
    """One call for optimisers that have one `lr`. `gradients` follow their parameters in order."""
    mean, square, steps = (
        [tensor for each in optimizers for tensor in each.state[name]]
        for name in optimizers[0].state
    )
    adamw(
        [parameter for each in optimizers for parameter in each.parameters],
        gradients,
        mean,
        square,
        [],
        steps,
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=optimizers[0].lr * rate_factor,
        weight_decay=weight_decay,
        eps=1e-8,
        maximize=False,
    )


def plateaus(losses: Iterable[float], patience: int) -> int:
    """How often the loss has gone more than `patience` epochs without a new low."""
    count, waited, lowest = 0, 0, math.inf
    for loss in losses:
        lowest, waited = (loss, 0) if loss < lowest * (1 - 1e-4) else (lowest, waited + 1)
        if waited > patience:
            count, waited = count + 1, 0
    return count
