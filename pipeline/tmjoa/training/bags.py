"""Where the training loop gets its batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import device
from tmjoa.training.augment import Augmentation, augment
from tmjoa.training.features import as_images, frozen_features


class Bags(Protocol):
    def plain(self, cases: Sequence[int]) -> Tensor:
        """The features of `cases` as they are: float32 (bags, slices, ...) on the device."""

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        """The same, with each slice augmented."""


@dataclass(frozen=True)
class StoredBags:
    """Features of fixed views. `read(case, view, positions)` gives those of the chosen slices."""

    read: Callable[[int, int, Any], NDArray[Any]]
    views: int
    slices: int

    def plain(self, cases: Sequence[int]) -> Tensor:
        return _to_device(np.stack([self.read(case, 0, slice(None)) for case in cases]))

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        if self.views == 1:
            return self.plain(cases)
        drawn = torch.randint(self.views, (len(cases), self.slices), generator=generator).numpy()
        batch = None
        for row, (case, views) in enumerate(zip(cases, drawn, strict=True)):
            for view in set(views.tolist()):
                positions = np.flatnonzero(views == view)
                features = self.read(case, view, positions)
                if batch is None:
                    batch = np.empty((*drawn.shape, *features.shape[1:]), features.dtype)
                batch[row, positions] = features
        assert batch is not None
        return _to_device(batch)


@dataclass(frozen=True)
class HeldBags:
    """Vectors small enough to stay on the device: (cases, views, slices, width)."""

    vectors: Tensor

    def plain(self, cases: Sequence[int]) -> Tensor:
        return self.vectors[list(cases), 0].float()

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        _, views, slices, _ = self.vectors.shape
        drawn = torch.randint(views, (len(cases), slices), generator=generator)
        rows = (torch.tensor(cases)[:, None] * views + drawn) * slices + torch.arange(slices)
        chosen = self.vectors.flatten(0, 2).index_select(0, rows.flatten().to(device()))
        return chosen.float().unflatten(0, drawn.shape)


@dataclass(frozen=True)
class FreshBags:
    """Runs the trunk at every step, on newly augmented images."""

    images: Callable[[int], NDArray[np.uint8]]
    backbone: Backbone
    tail_blocks: int
    limits: Augmentation
    precision: str = "float32"
    stored: Bags | None = None  # the unaugmented features, which never change

    def plain(self, cases: Sequence[int]) -> Tensor:
        if self.stored:
            return self.stored.plain(cases)
        return self._tokens(self._images(cases), len(cases), "float32")

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        images = augment(self._images(cases), self.limits, generator)
        return self._tokens(images, len(cases), self.precision)

    def _images(self, cases: Sequence[int]) -> Tensor:
        return as_images(np.concatenate([self.images(case) for case in cases]))

    def _tokens(self, images: Tensor, bags: int, precision: str) -> Tensor:
        tokens = frozen_features(self.backbone, images, self.tail_blocks, precision)["tokens"]
        return tokens.float().unflatten(0, (bags, -1))


def _to_device(batch: NDArray[Any]) -> Tensor:
    return torch.from_numpy(batch).to(device()).float()
