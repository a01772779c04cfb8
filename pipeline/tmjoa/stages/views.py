"""What the frozen part of a backbone gives for each case and view, through the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.parallel import map_tasks
from tmjoa.params import AugmentSettings
from tmjoa.stages.backbones import StoredBackbone, stored_backbone
from tmjoa.stages.plans import Features
from tmjoa.stages.slice_sets import read_bag
from tmjoa.stages.study import Study
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_code, hash_values
from tmjoa.store.shelf import Shelf

View = tuple[str, int]  # a case, and 0 for its plain images or the number of an augmented copy
Array = NDArray[np.float16]


@dataclass(frozen=True)
class Views:
    """With `tail_blocks` 0, each slice's vector and summary; else the tail's input tokens."""

    store: Store
    shelf: Shelf
    backbone: StoredBackbone
    augment: AugmentSettings
    tail_blocks: int = 0
    precision: str = "float32"  # of the augmented views; the plain one is always exact

    @classmethod
    def of(
        cls, study: Study, features: Features, tail_blocks: int = 0, precision: str = "float32"
    ) -> "Views":
        shelf = Shelf.open(study.slices(features.slice_set))
        backbone, augment = (
            stored_backbone(study, *features.backbone),
            features.augment or AugmentSettings(),
        )
        return cls(study.store, shelf, backbone, augment, tail_blocks, precision)

    @cached_property
    def recipe(self) -> str:
        return hash_values(hash_code(__name__), self.backbone.identity, self.tail_blocks)

    def key(self, case: str, view: int) -> str:
        change = view and (view, self.augment.model_dump(), self.precision)
        return hash_values(self.recipe, self.shelf.entries[case].digest, change)

    def find(self, wanted: Sequence[View]) -> tuple[dict[View, Entry], list[View]]:
        found = {view: entry for view in wanted if (entry := self.store.get(self.key(*view)))}
        return found, [view for view in wanted if view not in found]

    def fill(self, missing: Sequence[View]) -> dict[View, Entry]:
        description = "Running the trunk" if self.tail_blocks else "Embedding"
        entries = map_tasks(self._put, missing, description, threads=False)
        return dict(zip(missing, entries, strict=True))

    def size_bytes(self, missing: Sequence[View]) -> int:
        """The disk that `fill` will take, from one slice's output."""
        if not missing:
            return 0
        case, _ = missing[0]
        per_slice = sum(array.nbytes for array in self.compute(case, 0, [0]).values())
        return int(len(missing) * self.shelf.entries[case].facts["shape"][0] * per_slice)

    def read(self, entry: Entry, name: str) -> Array:
        """Mapped rather than loaded: all the tokens of a study may not fit in memory."""
        shape = entry.facts[name]
        return np.memmap(self.store.path(entry, name), np.float16, "r", shape=tuple(shape))

    def compute(self, case: str, view: int, positions: Any = slice(None)) -> dict[str, Array]:
        from tmjoa.training.augment import Augmentation
        from tmjoa.training.features import frozen_features, view_of

        limits = Augmentation(**self.augment.model_dump())
        images = view_of(read_bag(self.shelf, case), view, limits)[positions]
        precision = self.precision if view else "float32"
        tensors = frozen_features(self.backbone.load(), images, self.tail_blocks, precision)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _put(self, view: View) -> Entry:
        arrays = self.compute(*view)
        files = {name: array.tobytes() for name, array in arrays.items()}
        return self.store.put(self.key(*view), files, {n: a.shape for n, a in arrays.items()})
