"""The one training loop, for heads and fine-tunes of every backbone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.errors import UserError
from tmjoa.nets.device import VALUES_AT_ONCE, device, to_device
from tmjoa.nets.network import Network
from tmjoa.stats.roc import auc
from tmjoa.training.adam import Adam
from tmjoa.training.bags import Bags
from tmjoa.training.records import Epoch, Labelled
from tmjoa.training.sampled_gradient import draw_slices

if TYPE_CHECKING:
    from tmjoa.params import TailSettings, TrainingSettings

CLEAR_FALL = 1e-4  # a validation loss that falls by a smaller share is on a plateau


class DivergedError(UserError):
    """The loss is no longer a number."""


@dataclass
class Trainer:
    """Trains `network` on `train`, and keeps the weights of the best epoch on `val`.

    Unless `val_may_choose`, `val` is only watched: every epoch is run, the rates fall to zero along
    half a cosine, and the last weights are kept.

    Each epoch draws from its own seed, so a run resumed from `snapshot` ends as an unbroken one.
    """

    network: Network
    bags: Bags
    train: Labelled
    val: Labelled
    settings: "TrainingSettings"
    seed: int
    tail_settings: "TailSettings | None" = None  # for a network with a tail
    val_may_choose: bool = True
    curve: list[Epoch] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.network.to(device())
        adam = partial(Adam, weight_decay=self.settings.weight_decay)
        self.optimizers = [adam(self.network.head.parameters(), self.settings.lr)]
        if (tail := self.network.tail) and self.tail_settings:
            self.optimizers.append(adam(tail.parameters(), self.tail_settings.backbone_lr))
        positives = sum(self.train.labels)
        self.positive_weight = (len(self.train.labels) - positives) / positives
        first_bag = self.bags.plain(self.train.cases[:1])
        self.at_once, slices = bags_at_once(first_bag), first_bag.shape[1]
        self.gradient_slices = self._gradient_slices(slices)
        if self.tail_settings and _trains_batch_norm(self.network):
            # The size of a pass then changes the gradient, so the machine must not decide it.
            self.at_once = max(1, self.tail_settings.norm_batch // slices)

    def _gradient_slices(self, slices: int) -> int | None:
        """Through how many of a bag's `slices` the gradient passes, or None for all of them."""
        tail, count = self.network.tail, self.tail_settings and self.tail_settings.gradient_slices
        if not tail or not count or count >= slices:
            return None
        if tail.mixes_slices or _trains_batch_norm(self.network):
            raise UserError(
                "In this backbone each slice's gradient depends on the other slices. Remove "
                "`gradient_slices` from its fine-tune."
            )
        return count

    @property
    def best_epoch(self) -> int:
        """By validation AUC, then by validation loss."""
        if not self.val_may_choose:
            return len(self.curve)
        return max(self.curve, key=lambda epoch: (epoch.val_auc or 0, -epoch.val_loss)).epoch

    @property
    def done(self) -> bool:
        count = len(self.curve)
        return count > 0 and (
            count >= self.settings.epochs or count - self.best_epoch >= self.settings.patience
        )

    @property
    def rate_share(self) -> float:
        """The share of the first learning rates at which the next epoch runs."""
        if not self.val_may_choose:
            return (1 + math.cos(math.pi * len(self.curve) / self.settings.epochs)) / 2
        share, lowest, waited = 1.0, math.inf, 0
        for epoch in self.curve:
            if epoch.val_loss < lowest * (1 - CLEAR_FALL):
                lowest, waited = epoch.val_loss, 0
            elif (waited := waited + 1) > self.settings.plateau_patience:
                share, waited = share * self.settings.plateau_factor, 0
        return share

    def epochs(self) -> Iterator[Epoch]:
        """Train until done, yielding after each epoch. `network` ends with the best weights."""
        while not self.done:
            generator = _epoch_generator(self.seed, len(self.curve) + 1)
            cases, labels = (
                each.split(self.settings.batch_size) for each in self._shuffled(generator)
            )
            self.network.train()
            steps = (
                self.step(c.tolist(), y, generator) for c, y in zip(cases, labels, strict=True)
            )
            yield self._end_epoch(float(sum(steps)))
        self.network.load_state_dict(self.best)

    def _shuffled(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The training cases and their labels."""
        order = torch.randperm(len(self.train.cases), generator=generator)
        return torch.tensor(self.train.cases)[order], torch.tensor(self.train.labels).float()[order]

    def step(self, cases: Sequence[int], labels: Tensor, generator: torch.Generator) -> Tensor:
        """One update. Returns the summed loss."""
        self.network.zero_grad()
        total, precision = torch.zeros((), device=device()), self.settings.precision
        vectors_of = partial(self.network.vectors, precision=precision)
        drawn = []
        for chunk in _chunks(len(cases), self.at_once):
            features = self.bags.augmented(cases[chunk], generator)
            if self.network.tail and self.tail_settings and self.tail_settings.token_share < 1:
                share = self.tail_settings.token_share
                features = self.network.tail.thinned(features, share, generator)
            with torch.set_grad_enabled(not self.gradient_slices):
                vectors = vectors_of(features)
            if self.gradient_slices:
                vectors.requires_grad_()
            logits = self.network.head(vectors, precision)
            loss = self._losses(logits, to_device(labels[chunk])).sum()
            (loss / len(cases)).backward()
            if self.gradient_slices:
                assert vectors.grad is not None
                # With a copy of the generator, the views are those of a run with exact gradients.
                draws = generator.clone_state()
                drawn.append(draw_slices(features, vectors.grad, self.gradient_slices, draws))
            total += loss.detach()
        if drawn:  # the slices of several bags pass back together, since each pass has a fixed cost
            slices, gradients = map(torch.cat, zip(*drawn, strict=True))
            for chunk in _chunks(len(slices), self.at_once * features.shape[1]):
                torch.autograd.backward(vectors_of(slices[None, chunk]), gradients[None, chunk])
        for optimizer in self.optimizers:
            optimizer.step(self.rate_share)
        return total

    def _end_epoch(self, summed_loss: float) -> Epoch:
        """Validate, and keep the weights if they are the best so far."""
        epoch = len(self.curve) + 1
        self.network.eval()
        run = partial(self.network, precision=self.settings.precision)
        logits = over_bags(run, self.bags, self.val.cases).cpu()
        val_loss = float(self._losses(logits, torch.tensor(self.val.labels).float()).mean())
        if not math.isfinite(val_loss):
            raise DivergedError(f"Training diverged in epoch {epoch}. Lower `lr` or `backbone_lr`.")
        val_auc = auc(self.val.labels, logits.numpy()) if len(set(self.val.labels)) > 1 else None
        record = Epoch(epoch, summed_loss / len(self.train.cases), val_loss, val_auc)
        self.curve.append(record)
        if self.best_epoch == epoch:
            self.best = {name: t.detach().clone() for name, t in self.network.state_dict().items()}
        return record

    def snapshot(self) -> dict[str, Tensor]:
        """With `curve`, all that the next epoch needs."""
        groups = {"now": self.network.state_dict(), "best": self.best}
        groups |= self._adam_states()
        return {f"{g}/{name}": t for g, group in groups.items() for name, t in group.items()}

    def resume(self, snapshot: Mapping[str, Tensor], curve: Sequence[Epoch]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for path, tensor in snapshot.items():
            group, name = path.split("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        self.network.load_state_dict(groups.pop("now"))
        self.best, self.curve = groups.pop("best"), list(curve)
        for group, state in self._adam_states().items():
            for name, tensor in state.items():
                tensor.copy_(groups[group][name])

    def _adam_states(self) -> dict[str, dict[str, Tensor]]:
        states = (state for optimizer in self.optimizers for state in optimizer.state)
        return {f"adam {number}": state for number, state in enumerate(states)}

    def _losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        smoothing, gamma = self.settings.label_smoothing, self.settings.focal_gamma
        return losses(logits, labels, self.positive_weight, smoothing, gamma)


def _trains_batch_norm(network: Network) -> bool:
    modules = network.train().modules()
    return any(module.training and "BatchNorm" in type(module).__name__ for module in modules)


def _epoch_generator(seed: int, epoch: int) -> torch.Generator:
    """Seed the epoch's dropout, and return the source of its other draws."""
    mixed = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
    torch.manual_seed(mixed)
    return torch.Generator().manual_seed(mixed + 1)


def losses(
    logits: Tensor, labels: Tensor, positive_weight: float, smoothing: float, focal_gamma: float
) -> Tensor:
    """Each case's weighted cross-entropy, or with a gamma its focal loss (Lin et al. 2017)."""
    each = functional.binary_cross_entropy_with_logits(
        logits,
        labels * (1 - smoothing) + smoothing / 2,
        weight=1 + labels * (positive_weight - 1),
        reduction="none",
    )
    if focal_gamma:
        # The floor keeps the gradient of the power finite where a case is exactly right.
        each = each * (labels - logits.sigmoid()).abs().clamp(min=1e-6) ** focal_gamma
    return each


def bags_at_once(one_bag: Tensor) -> int:
    return max(1, VALUES_AT_ONCE[device().type] // one_bag.numel())


@torch.no_grad()
def over_bags(run: Callable[[Tensor], Tensor], bags: Bags, cases: Sequence[int]) -> Tensor:
    """`run` on the unaugmented features of `cases`, a few bags at a time."""
    first, *rest = _chunks(len(cases), bags_at_once(bags.plain(cases[:1])))
    found = run(bags.plain(cases[first])).float()
    # Results kept one by one would split the free memory, so that each bag needs new pages.
    results = found.new_empty(len(cases), *found.shape[1:])
    results[first] = found
    for chunk in rest:
        results[chunk] = run(bags.plain(cases[chunk]))
    return results


def predict_logits(network: Network, bags: Bags, cases: Sequence[int]) -> Tensor:
    return over_bags(network.eval(), bags, cases).cpu()


def probabilities(logits: Tensor) -> NDArray[np.float64]:
    """In float64, where confident scores do not tie at 1."""
    return logits.detach().cpu().double().sigmoid().numpy()


def _chunks(count: int, most: int) -> Iterator[slice]:
    """Near-equal pieces, so that batch norm never sees a stray remainder."""
    pieces = math.ceil(count / most)
    return (slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces))
