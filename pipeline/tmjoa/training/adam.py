"""torch's own AdamW step, without its optimiser classes, which take seconds to import."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Adam:
    """`state` is all that it remembers: three tensors for each weight."""

    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float = 0) -> None:
        self.weights, self.rate, self.weight_decay = list(weights), rate, weight_decay
        self.state = [
            {"mean": torch.zeros_like(w), "square": torch.zeros_like(w), "steps": w.new_zeros(())}
            for w in self.weights
        ]

    @torch.no_grad()
    def step(self, share: float = 1) -> None:
        """Move each weight that has a gradient, at that `share` of the rate."""
        moved = [
            (weight, weight.grad, state["mean"], state["square"], state["steps"])
            for weight, state in zip(self.weights, self.state, strict=True)
            if weight.grad is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
        adamw(
            *(weights, gradients, means, squares, [], steps),
            lr=share * self.rate,
            weight_decay=self.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            fused=True,
            amsgrad=False,
            maximize=False,
        )
