"""A head's folds as one batch, since a single head's step is too small to fill a processor.

Every tensor keeps its shape whatever the folds hold and whenever each stops, so nothing about one
fold can change even the rounding of another.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tmjoa.nets.device import to_device
from tmjoa.nets.heads import Head
from tmjoa.training.loop import Trainer, epoch_generator, losses
from tmjoa.training.optimizer import step_together


class Stacked(nn.Module):
    """Linear layers, each on its own share of a batch. They keep their weights, as views."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = _stack([layer.weight for layer in layers])
        self.bias = None if layers[0].bias is None else _stack([layer.bias for layer in layers])

    def forward(self, input: Tensor) -> Tensor:
        output = input.reshape(len(self.weight), -1, input.shape[-1]) @ self.weight.mT
        if self.bias is not None:
            output = output + self.bias[:, None]
        return output.reshape(*input.shape[:-1], -1)


class SharedDropout(nn.Dropout):
    """One mask for all the heads, which is the one that each would draw alone."""

    def __init__(self, p: float, heads: int) -> None:
        super().__init__(p)
        self.heads = heads

    def forward(self, input: Tensor) -> Tensor:
        by_head = input.view(self.heads, -1, input.shape[-1])
        mask: Tensor = super().forward(input.new_ones(by_head.shape[1:]))
        return (by_head * mask).flatten(0, 1)


def _stack(parameters: Sequence[Tensor]) -> nn.Parameter:
    stack = nn.Parameter(torch.stack(list(parameters)))
    for parameter, view in zip(parameters, stack.data, strict=True):
        parameter.data = view
    return stack


def epochs_in_lockstep(trainers: Sequence[Trainer]) -> Iterator[list[Trainer]]:
    """`Trainer.epochs` for heads with the same bags, recipe and seed. Yields those that trained."""
    heads = [trainer.network.head for trainer in trainers]
    stack = copy.deepcopy(heads[0]).train()
    stack.dropout = SharedDropout(stack.spec.dropout, len(heads))
    for name, module in heads[0].named_modules():
        if isinstance(module, nn.Linear):
            stack.set_submodule(name, Stacked([dict(h.named_modules())[name] for h in heads]))
    while active := [trainer for trainer in trainers if not trainer.done]:
        totals = _epoch(stack, trainers, len(active[0].curve) + 1)
        for trainer, total in zip(trainers, totals, strict=True):
            if not trainer.done:
                trainer.end_epoch(total)
        yield active
    for trainer in trainers:
        trainer.network.load_state_dict(trainer.best)


def _epoch(stack: Head, trainers: Sequence[Trainer], epoch: int) -> list[float]:
    """One pass over each trainer's cases. Returns their summed losses."""
    bags, recipe, parameters = trainers[0].bags, trainers[0].recipe, list(stack.parameters())
    cases, labels, real = _batches(trainers, epoch)
    updates, labels, real = real.any(2).tolist(), to_device(labels), to_device(real)
    shares = real / real.sum(2, keepdim=True).clamp(min=1)
    positive_weights = to_device(torch.tensor([[each.positive_weight] for each in trainers]))
    generator, seen = epoch_generator(trainers[0].seed, epoch), []
    for step, batch in enumerate(cases.flatten(1).tolist()):
        logits = stack(bags.augmented(batch, generator), recipe.precision).view(len(trainers), -1)
        loss = losses(logits, labels[step], positive_weights, recipe)
        gradients = torch.autograd.grad((loss * shares[step]).sum(), parameters)
        seen.append(loss.detach())
        _update(trainers, [gradient.contiguous().unbind() for gradient in gradients], updates[step])
    return [math.fsum(each) for each in (torch.stack(seen) * real).sum(2).T.tolist()]


def _update(
    trainers: Sequence[Trainer], gradients: Sequence[Sequence[Tensor]], wanted: list[bool]
) -> None:
    """`gradients` are [parameter][trainer]."""
    for factor in {trainer.rate_factor for trainer in compress(trainers, wanted)}:
        chosen = [i for i, each in enumerate(trainers) if wanted[i] and each.rate_factor == factor]
        step_together(
            [trainers[i].optimizers["head"] for i in chosen],
            [gradient[i] for i in chosen for gradient in gradients],
            factor,
            trainers[0].recipe.weight_decay,
        )


def _batches(trainers: Sequence[Trainer], epoch: int) -> tuple[Tensor, Tensor, Tensor]:
    """Cases, labels and which of them are not padding, each (steps, trainers, batch size)."""
    size, shuffled = trainers[0].recipe.batch_size, []
    for trainer in trainers:
        cases, labels = trainer.shuffled(epoch_generator(trainer.seed, epoch))
        rows = torch.stack([cases, labels.long(), torch.ones_like(cases)], 1)
        shuffled.append(rows[:0] if trainer.done else rows)
    table = pad_sequence(shuffled)
    table = nn.functional.pad(table, (0, 0, 0, 0, 0, -len(table) % size))
    cases, labels, real = table.unflatten(0, (-1, size)).permute(3, 0, 2, 1).contiguous()
    return cases, labels.float(), real.bool()
