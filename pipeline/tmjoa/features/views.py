"""What the frozen part of a backbone gives for each case and view, through the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tmjoa.features.backbones import StoredBackbone, stored_backbone
from tmjoa.features.boxes import read_box
from tmjoa.features.slices import bag_shape, read_bag
from tmjoa.imaging.bags import bag_of
from tmjoa.nets.head_spec import PATCHES
from tmjoa.parallel import map_here, map_tasks
from tmjoa.params import AugmentSettings, BackboneSettings, SliceSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study

if TYPE_CHECKING:
    from tmjoa.training.augment import Unmoved

CaseView = tuple[str, int]  # a case, and 0 for its plain images or the number of an augmented copy
Stored = NDArray[np.float16 | np.int8]


@dataclass(frozen=True)
class FeatureSpec:
    """All that decides what the frozen part of a backbone gives an experiment."""

    slice_set: str
    slices: SliceSettings
    backbone: tuple[str, BackboneSettings]  # its name in params.yaml, and its settings
    views: int
    augment: AugmentSettings | None  # None where there is no view to augment
    feature: str  # which output a frozen head takes


@dataclass(frozen=True)
class Views:
    """With `tail_blocks` 0, the outputs that frozen heads take; else the tail's input tokens.

    An entry holds one file per output, and its record gives their shapes. Patch tokens are large
    and not always wanted, so they have an entry of their own.
    """

    store: Store
    boxes: CaseFolder
    bags: CaseFolder
    slices: SliceSettings
    backbone: StoredBackbone
    augment: AugmentSettings
    tail_blocks: int = 0
    precision: str = "float32"  # of the augmented views; the plain one is always exact
    feature: str = "vector"  # with no tail, the output that is wanted
    also: tuple[str, ...] = ()  # what other heads want of the plain views, stored on the same pass

    @classmethod
    def of(
        cls, study: Study, spec: FeatureSpec, tail_blocks: int = 0, precision: str = "float32"
    ) -> Views:
        bags = CaseFolder.open(study.slices(spec.slice_set))
        backbone, augment = stored_backbone(study, *spec.backbone), spec.augment
        return cls(
            study.store,
            CaseFolder.open(study.volumes),
            bags,
            spec.slices,
            backbone,
            augment or AugmentSettings(),
            tail_blocks,
            precision,
            spec.feature,
        )

    def key(self, case: str, view: int) -> str:
        plain = hash_code("tmjoa.nets.frozen"), self.backbone.identity, self.tail_blocks
        change = view and (
            (
                hash_code("tmjoa.training.augment"),
                view,
                self.augment.model_dump(),
                self.precision,
                self.boxes.entries[case].content_hash,
                self.slices.model_dump(),
            )
        )
        return hash_values(
            plain, self.feature == PATCHES, self.bags.entries[case].content_hash, change
        )

    def find(self, wanted: Sequence[CaseView]) -> tuple[dict[CaseView, Entry], list[CaseView]]:
        # Side by side, since each file is hashed and together they may hold gigabytes.
        entries = map_here(self.store.get, [self.key(*view) for view in wanted], None, 0)
        found = {view: entry for view, entry in zip(wanted, entries, strict=True) if entry}
        return found, [view for view in wanted if view not in found]

    def complete(self, wanted: Sequence[CaseView]) -> dict[CaseView, Entry]:
        """Every entry, after computing those that the store lacks."""
        entries, missing = self.find(wanted)
        self.store.require_space(2 * self.size_bytes(missing), "The embeddings")
        return entries | self.fill(missing)

    def fill(self, missing: Sequence[CaseView]) -> dict[CaseView, Entry]:
        if not missing:
            return {}
        from tmjoa.nets.device import announce_device, cores_shared

        announce_device()
        description = "Running the trunk" if self.tail_blocks else "Embedding"
        with cores_shared(len(missing)) as threads:
            entries = map_tasks(self._put, missing, description, threads=threads)
        return dict(zip(missing, entries, strict=True))

    def size_bytes(self, missing: Sequence[CaseView]) -> int:
        """The disk that `fill` will take, from one slice's output."""
        if not missing:
            return 0
        case, _ = missing[0]
        per_slice = sum(array.nbytes for array in self.compute(case, 0, [0]).values())
        return len(missing) * bag_shape(self.bags)[0] * per_slice

    def read(self, entry: Entry, name: str) -> Stored:
        """Mapped rather than loaded: all the tokens of a study may not fit in memory."""
        shape, kind = tuple(entry.record[name]), np.int8 if name == PATCHES else np.float16
        return np.memmap(self.store.path(entry, name), kind, "r", shape=shape)

    def unmoved(self, case: str) -> Unmoved:
        """What this case's augmented views are made from."""
        from tmjoa.training.augment import SlicedBox

        if self.augment.moves == "box" and len((box := read_box(self.boxes, case)).voxels) > 1:
            bag = bag_of(box, self.slices)
            to_box = np.linalg.solve(box.affine, bag.affines).astype(np.float64)
            return SlicedBox(box.voxels, to_box, bag.images.shape[1])
        return read_bag(self.bags, case)

    def compute(self, case: str, view: int, positions: Any = slice(None)) -> dict[str, Stored]:
        from tmjoa.nets.frozen import as_images, frozen_features
        from tmjoa.training.augment import augmented_view

        if view:
            images = augmented_view(self.unmoved(case), view, self.augment)[positions]
        else:
            images = as_images(read_bag(self.bags, case))[positions]
        precision = self.precision if view else "float32"
        features = [self.feature] if view else [self.feature, *self.also]
        tensors = frozen_features(
            self.backbone.load(), images, self.tail_blocks, precision, features
        )
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _put(self, view: CaseView) -> Entry:
        arrays = self.compute(*view)
        by_key: dict[str, dict[str, Stored]] = {}
        for name, array in arrays.items():
            by_key.setdefault(replace(self, feature=name).key(*view), {})[name] = array
        entries = {
            key: self.store.put(
                key,
                {name: array.tobytes() for name, array in group.items()},
                {name: array.shape for name, array in group.items()},
            )
            for key, group in by_key.items()
        }
        return entries[self.key(*view)]
