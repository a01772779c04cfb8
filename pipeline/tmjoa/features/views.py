"""What the frozen part of a backbone gives for each case and view, through the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.features.backbones import StoredBackbone, stored_backbone
from tmjoa.features.slices import bag_shape, read_bag
from tmjoa.parallel import map_tasks
from tmjoa.params import AugmentSettings, BackboneSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study

CaseView = tuple[str, int]  # a case, and 0 for its plain images or the number of an augmented copy
Halves = NDArray[np.float16]


@dataclass(frozen=True)
class FeatureSpec:
    """All that decides what the frozen part of a backbone gives an experiment."""

    slice_set: str
    backbone: tuple[str, BackboneSettings]  # its name in params.yaml, and its settings
    views: int
    augment: AugmentSettings | None  # None where there is no view to augment
    feature: str  # which output a frozen head takes


@dataclass(frozen=True)
class Views:
    """With `tail_blocks` 0, the outputs that frozen heads take; else the tail's input tokens.

    An entry holds one file of float16 values per output, and its record gives their shapes.
    """

    store: Store
    bags: CaseFolder
    backbone: StoredBackbone
    augment: AugmentSettings
    tail_blocks: int = 0
    precision: str = "float32"  # of the augmented views; the plain one is always exact

    @classmethod
    def of(
        cls, study: Study, spec: FeatureSpec, tail_blocks: int = 0, precision: str = "float32"
    ) -> "Views":
        bags = CaseFolder.open(study.slices(spec.slice_set))
        backbone, augment = stored_backbone(study, *spec.backbone), spec.augment
        return cls(
            study.store, bags, backbone, augment or AugmentSettings(), tail_blocks, precision
        )

    def key(self, case: str, view: int) -> str:
        plain = hash_code("tmjoa.nets.frozen"), self.backbone.identity, self.tail_blocks
        change = view and (
            (hash_code("tmjoa.training.augment"), view, self.augment.model_dump(), self.precision)
        )
        return hash_values(plain, self.bags.entries[case].content_hash, change)

    def find(self, wanted: Sequence[CaseView]) -> tuple[dict[CaseView, Entry], list[CaseView]]:
        found = {view: entry for view in wanted if (entry := self.store.get(self.key(*view)))}
        return found, [view for view in wanted if view not in found]

    def fill(self, missing: Sequence[CaseView]) -> dict[CaseView, Entry]:
        description = "Running the trunk" if self.tail_blocks else "Embedding"
        entries = map_tasks(self._put, missing, description, threads=False)
        return dict(zip(missing, entries, strict=True))

    def size_bytes(self, missing: Sequence[CaseView]) -> int:
        """The disk that `fill` will take, from one slice's output."""
        if not missing:
            return 0
        case, _ = missing[0]
        per_slice = sum(array.nbytes for array in self.compute(case, 0, [0]).values())
        return len(missing) * bag_shape(self.bags)[0] * per_slice

    def read(self, entry: Entry, name: str) -> Halves:
        """Mapped rather than loaded: all the tokens of a study may not fit in memory."""
        shape = tuple(entry.record[name])
        return np.memmap(self.store.path(entry, name), np.float16, "r", shape=shape)

    def compute(self, case: str, view: int, positions: Any = slice(None)) -> dict[str, Halves]:
        from tmjoa.nets.frozen import as_images, frozen_features
        from tmjoa.training.augment import augmented_view

        bag = read_bag(self.bags, case)
        images = (augmented_view(bag, view, self.augment) if view else as_images(bag))[positions]
        precision = self.precision if view else "float32"
        tensors = frozen_features(self.backbone.load(), images, self.tail_blocks, precision)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _put(self, view: CaseView) -> Entry:
        arrays = self.compute(*view)
        files = {name: array.tobytes() for name, array in arrays.items()}
        return self.store.put(self.key(*view), files, {n: a.shape for n, a in arrays.items()})
