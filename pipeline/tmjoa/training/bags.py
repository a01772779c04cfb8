"""Where the training loop gets its batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.device import spare_bytes, to_device
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.training.augment import Unmoved, augmented_bag

if TYPE_CHECKING:
    from tmjoa.params import AugmentSettings


class Bags(Protocol):
    def plain(self, cases: Sequence[int]) -> Tensor:
        """The features of `cases` as they are: float32 (bags, slices, ...) on the device."""

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        """The same, augmented."""


@dataclass
class StoredBags:
    """Features of fixed views. `read(case, view, positions)` gives those of the chosen slices.

    What is read stays on the device while `room_bytes` lasts.
    """

    read: Callable[[int, int, Any], NDArray[Any]]
    views: int
    slices: int
    mix_views: bool = False  # each slice draws its own view, rather than each bag
    room_bytes: int = field(default_factory=spare_bytes)
    resident: dict[tuple[int, int], Tensor] = field(default_factory=dict)

    def plain(self, cases: Sequence[int]) -> Tensor:
        return torch.stack([self._features(case, 0, slice(None)) for case in cases]).float()

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        drawn = _draw_views(self.views, len(cases), self.slices, self.mix_views, generator).numpy()
        by_slice: dict[tuple[int, int], Tensor] = {}
        for row, (case, views) in enumerate(zip(cases, drawn, strict=True)):
            for view in set(views.tolist()):
                positions = np.flatnonzero(views == view).tolist()
                features = self._features(case, view, positions)
                by_slice |= {(row, p): each for p, each in zip(positions, features, strict=True)}
        batch = torch.stack([by_slice[key] for key in sorted(by_slice)])
        return batch.float().view(*drawn.shape, *batch.shape[1:])

    def _features(self, case: int, view: int, positions: Any) -> Tensor:
        if (case, view) not in self.resident:
            if self.room_bytes <= 0:
                return to_device(torch.tensor(self.read(case, view, positions)))
            whole = to_device(torch.tensor(self.read(case, view, slice(None))))
            self.resident[case, view] = whole
            self.room_bytes -= whole.nbytes
        return self.resident[case, view][positions]


@dataclass(frozen=True)
class HeldBags:
    """Vectors small enough to stay on the device: (cases, views, slices, width)."""

    vectors: Tensor
    mix_views: bool = False

    def plain(self, cases: Sequence[int]) -> Tensor:
        return self.vectors[:, 0].index_select(0, to_device(torch.tensor(cases))).float()

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        _, views, slices, _ = self.vectors.shape
        if views == 1:
            return self.plain(cases)
        drawn = _draw_views(views, len(cases), slices, self.mix_views, generator)
        rows = (torch.tensor(cases)[:, None] * views + drawn) * slices + torch.arange(slices)
        chosen = self.vectors.flatten(0, 2).index_select(0, to_device(rows.flatten()))
        return chosen.float().view(*drawn.shape, -1)


@dataclass(frozen=True)
class FreshBags:
    """Runs the trunk at every step, on newly augmented images."""

    images: Callable[[int], NDArray[np.uint8]]
    unmoved: Callable[[int], Unmoved]
    backbone: Backbone
    tail_blocks: int
    limits: "AugmentSettings"
    precision: str = "float32"
    stored: Bags | None = None  # the unaugmented features, which never change

    def plain(self, cases: Sequence[int]) -> Tensor:
        if self.stored:
            return self.stored.plain(cases)
        return self._tokens(self._images(cases), len(cases), "float32")

    def augmented(self, cases: Sequence[int], generator: torch.Generator) -> Tensor:
        images = torch.cat([augmented_bag(self.unmoved(c), self.limits, generator) for c in cases])
        return self._tokens(images, len(cases), self.precision)

    def _images(self, cases: Sequence[int]) -> Tensor:
        return as_images(np.concatenate([self.images(case) for case in cases]))

    def _tokens(self, images: Tensor, bags: int, precision: str) -> Tensor:
        tokens = frozen_features(self.backbone, images, self.tail_blocks, precision)["tokens"]
        return tokens.float().reshape(bags, -1, *tokens.shape[1:])


def _draw_views(
    views: int, bags: int, slices: int, mix: bool, generator: torch.Generator
) -> Tensor:
    """(bags, slices): which view each slice is taken from."""
    drawn = torch.randint(views, (bags, slices if mix else 1), generator=generator)
    return drawn.expand(bags, slices)
