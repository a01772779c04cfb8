"""Passing a step's gradient back through a few of each bag's slices, and not through all.

The way back costs twice the way forward, and attention gives most slices little of the gradient.
Every slice still takes part in the loss. This is stochastic backpropagation (Cheng et al. 2022),
with the slices drawn by the size of their gradient.
"""

import torch
from torch import Tensor


def draw_slices(
    features: Tensor, gradient: Tensor, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The features of a few slices, and gradients for their vectors that are exact on average.

    `gradient` is that of the vectors of `features`: (bags, slices, width).
    """
    weights = draw_weights(gradient.norm(dim=-1).cpu(), count, generator)
    drawn = weights.nonzero(as_tuple=True)
    return features[drawn], gradient[drawn] * weights[drawn][:, None].to(gradient.device)


def draw_weights(sizes: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """For `sizes` (bags, slices): weights that are 1 on average, at most `count` a bag above 0.

    The slices lie in a row, each as long as its size, and `count` evenly spaced marks fall on the
    row. Neighbouring slices are alike, so this is steadier than independent draws.
    """
    sizes = sizes.double().nan_to_num(0, 0).clamp(min=1e-30)
    lengths = count * sizes / sizes.sum(1, keepdim=True)
    first_mark = torch.rand(len(sizes), 1, generator=generator, dtype=torch.float64)
    marks_so_far = (lengths.cumsum(1) - first_mark).ceil().clamp(0, count)
    marks = marks_so_far.diff(prepend=torch.zeros_like(first_mark))
    return ((marks > 0) / lengths.clamp(max=1)).float()  # one over the chance of being drawn
