"""The one training loop, for heads and fine-tunes of every backbone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tmjoa.errors import UserError
from tmjoa.nets.device import device, to_device
from tmjoa.nets.heads import Network
from tmjoa.stats.roc import auc
from tmjoa.training.bags import Bags
from tmjoa.training.optimizer import AdamW, plateaus

# Feature values in one forward pass. Larger batches are accumulated, to the same gradient.
VALUES_AT_ONCE = {"cpu": 2_500_000, "mps": 10_000_000, "cuda": 40_000_000}


class DivergedError(UserError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Recipe:
    lr: float = 5e-4
    backbone_lr: float = 5e-5
    weight_decay: float = 0.01
    epochs: int = 30
    batch_size: int = 8
    patience: int = 10
    plateau_patience: int = 5
    plateau_factor: float = 0.5
    label_smoothing: float = 0
    focal_gamma: float = 0
    precision: str = "auto"
    token_share: float = 1


@dataclass(frozen=True)
class Part:
    """Cases, as indices into the bags, with their labels."""

    cases: Sequence[int]
    labels: Sequence[int]


@dataclass
class Trainer:
    """Trains `network` on `train`, and keeps the weights of the best epoch on `val`.

    Each epoch draws from its own seed, so a run resumed from `snapshot` ends as an unbroken one.
    """

    network: Network
    bags: Bags
    train: Part
    val: Part
    recipe: Recipe
    seed: int
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.network.to(device())
        self.optimizers = {"head": AdamW(self.network.head, self.recipe.lr)}
        if self.network.tail:
            self.optimizers["tail"] = AdamW(self.network.tail, self.recipe.backbone_lr)
        self.rate_factor = 1.0
        positives = sum(self.train.labels)
        self.positive_weight = (len(self.train.labels) - positives) / positives
        self.at_once = bags_at_once(self.bags, self.train.cases[0])

    @property
    def best_epoch(self) -> int:
        """By validation AUC, then by validation loss."""
        return int(max(self.curve, key=lambda e: (e["val_auc"], -e["val_loss"]))["epoch"])

    @property
    def done(self) -> bool:
        count = len(self.curve)
        return count > 0 and (
            count >= self.recipe.epochs or count - self.best_epoch >= self.recipe.patience
        )

    def epochs(self) -> Iterator[dict[str, float]]:
        """Train until done, yielding after each epoch. `network` ends with the best weights."""
        while not self.done:
            generator = epoch_generator(self.seed, len(self.curve) + 1)
            cases, labels = (
                each.split(self.recipe.batch_size) for each in self.shuffled(generator)
            )
            self.network.train()
            steps = (
                self.step(c.tolist(), y, generator) for c, y in zip(cases, labels, strict=True)
            )
            yield self.end_epoch(float(sum(steps)))
        self.network.load_state_dict(self.best)

    def shuffled(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The training cases and their labels."""
        order = torch.randperm(len(self.train.cases), generator=generator)
        return torch.tensor(self.train.cases)[order], torch.tensor(self.train.labels).float()[order]

    def step(self, cases: Sequence[int], labels: Tensor, generator: torch.Generator) -> Tensor:
        """One update. Returns the summed loss."""
        self.network.zero_grad()
        total = torch.zeros((), device=device())
        for chunk in _chunks(len(cases), self.at_once):
            features = self.bags.augmented(cases[chunk], generator)
            if self.network.tail and self.recipe.token_share < 1:
                features = self.network.tail.thinned(features, self.recipe.token_share, generator)
            loss = self._losses(self._logits(features), to_device(labels[chunk])).sum()
            (loss / len(cases)).backward()
            total += loss.detach()
        for optimizer in self.optimizers.values():
            optimizer.step(self.rate_factor, self.recipe.weight_decay)
        return total

    def end_epoch(self, summed_loss: float) -> dict[str, float]:
        """Validate, and keep the weights if they are the best so far."""
        epoch = len(self.curve) + 1
        self.network.eval()
        logits = over_bags(self._logits, self.bags, self.val.cases).cpu()
        val_loss = float(self._losses(logits, torch.tensor(self.val.labels).float()).mean())
        if not math.isfinite(val_loss):
            raise DivergedError(f"Training diverged in epoch {epoch}. Lower `lr` or `backbone_lr`.")
        record = {
            "epoch": epoch,
            "train_loss": summed_loss / len(self.train.cases),
            "val_loss": val_loss,
            "val_auc": float(auc(np.array(self.val.labels), logits.numpy())),
        }
        self.curve.append(record)
        self._follow_plateau()
        if self.best_epoch == epoch:
            self.best = {name: t.detach().clone() for name, t in self.network.state_dict().items()}
        return record

    def snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Everything that the next epoch needs, as tensors and JSON."""
        groups = self._live_tensors() | {"best": self.best}
        tensors = {f"{g}/{name}": t for g, group in groups.items() for name, t in group.items()}
        return tensors, {"curve": self.curve}

    def resume(self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        for group, live in self._live_tensors().items():
            for name, tensor in live.items():
                tensor.copy_(tensors[f"{group}/{name}"])
        self.best = {name: tensors[f"best/{name}"].clone() for name in self.network.state_dict()}
        self.curve = list(facts["curve"])
        self._follow_plateau()

    def _live_tensors(self) -> dict[str, dict[str, Tensor]]:
        moments = {name: optimizer.tensors() for name, optimizer in self.optimizers.items()}
        return {"now": self.network.state_dict(), **moments}

    def _follow_plateau(self) -> None:
        falls = plateaus((epoch["val_loss"] for epoch in self.curve), self.recipe.plateau_patience)
        self.rate_factor = self.recipe.plateau_factor**falls

    def _logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.network(features, self.recipe.precision)
        return logits

    def _losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses(logits, labels, self.positive_weight, self.recipe)


def epoch_generator(seed: int, epoch: int) -> torch.Generator:
    """Seed the epoch's dropout, and return the source of its other draws."""
    mixed = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
    torch.manual_seed(mixed)
    return torch.Generator().manual_seed(mixed + 1)


def losses(
    logits: Tensor, labels: Tensor, positive_weight: float | Tensor, recipe: Recipe
) -> Tensor:
    smoothing = recipe.label_smoothing
    each = functional.binary_cross_entropy_with_logits(
        logits,
        labels * (1 - smoothing) + smoothing / 2,
        weight=1 + labels * (positive_weight - 1),
        reduction="none",
    )
    if recipe.focal_gamma:
        each = each * (labels - logits.sigmoid()).abs().clamp(min=1e-6) ** recipe.focal_gamma
    return each


def bags_at_once(bags: Bags, case: int) -> int:
    return max(1, VALUES_AT_ONCE[device().type] // bags.plain([case]).numel())


@torch.no_grad()
def over_bags(run: Callable[[Tensor], Tensor], bags: Bags, cases: Sequence[int]) -> Tensor:
    """`run` on the unaugmented features of `cases`, a few bags at a time."""
    chunks = _chunks(len(cases), bags_at_once(bags, cases[0]))
    return torch.cat([run(bags.plain(cases[chunk])).float() for chunk in chunks])


def predict_logits(network: Network, bags: Bags, cases: Sequence[int]) -> Tensor:
    return over_bags(network.eval(), bags, cases).cpu()


def probabilities(logits: Tensor) -> NDArray[np.float64]:
    """In float64, where confident scores do not tie at 1."""
    return logits.detach().cpu().double().sigmoid().numpy()


def _chunks(count: int, most: int) -> Iterator[slice]:
    """Near-equal pieces, so that batch norm never sees a stray remainder."""
    pieces = math.ceil(count / most)
    return (slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces))
