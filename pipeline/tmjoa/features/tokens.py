"""A fine-tune's input: the trunk's tokens, stored as far as the disk allows."""

import os
import time
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal

from tmjoa.errors import UserError
from tmjoa.features.slices import bag_shape, read_bag
from tmjoa.features.views import CaseView, Stored, Views
from tmjoa.nets.checkpoints import UNTRAINED
from tmjoa.params import FinetuneSettings
from tmjoa.store.entries import Entry
from tmjoa.study.folds import Folds

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags

BUDGET_VARIABLE = "TMJOA_TOKEN_GB"  # the most disk that one stage's new tokens may take
SHARE_OF_FREE_DISK = 0.8
BOXES_IN_MEMORY = 500  # for fresh augmentation; 2 GB of the default boxes
# By device: a trunk that gives tokens faster than this beats reading them from a good disk.
DISK_BYTES_PER_S = {"cuda": 1e9}


def _budget_bytes() -> float:
    try:
        return 1e9 * max(0, float(os.environ.get(BUDGET_VARIABLE) or "inf"))
    except ValueError:
        raise UserError(f"{BUDGET_VARIABLE} must be a number of GB, such as 20.") from None


@dataclass
class Tokens:
    """The trunk's output: from the store while the disk allows, else computed at each use."""

    views: Views
    folds: Folds
    settings: FinetuneSettings
    entries: dict[CaseView, Entry] = field(default_factory=dict)

    @property
    def has_trunk(self) -> bool:
        return self.views.backbone.checkpoint not in UNTRAINED

    @property
    def is_fresh(self) -> bool:
        return self.settings.augmentation == "fresh"

    @property
    def wanted(self) -> list[CaseView]:
        """Plain views first: they are read most, should the disk not hold everything."""
        cases = self.folds.cases
        used = [*(cases[i] for i in self.folds.ever("train", "val", "test")), *self.folds.aside]
        plain = [(case, 0) for case in used if self.has_trunk]
        others = range(1, 1 if self.is_fresh else self.settings.views)
        return plain + [(cases[i], view) for view in others for i in self.folds.ever_training]

    def store(self) -> None:
        self.entries, missing = self.views.find(self.wanted)
        if missing and self._trunk_beats_disk(missing[-1]):
            print("The trunk is faster than a disk here, so its tokens are not stored.")
            return
        size = self.views.size_bytes(missing)
        budget = SHARE_OF_FREE_DISK * self.views.store.free_bytes()
        budget = min(budget, _budget_bytes())
        if size > budget:
            print(
                f"The trunk's tokens need {decimal(size)} and {decimal(int(budget))} may be "
                "used, so the rest are computed at every step. That is slower, with equal results."
            )
            missing = missing[: int(len(missing) * budget / size)]
        else:
            self.views.store.require_space(size, "The trunk's tokens")
        self.entries |= self.views.fill(missing)

    def _trunk_beats_disk(self, view: CaseView) -> bool:
        from tmjoa.nets.device import device

        if device().type not in DISK_BYTES_PER_S:
            return False
        self.views.compute(*view)  # loads the weights and the kernels
        start = time.perf_counter()
        size = self.views.compute(*view)["tokens"].nbytes
        return size > DISK_BYTES_PER_S[device().type] * (time.perf_counter() - start)

    def read(self, index: int, view: int, positions: Any) -> Stored:
        case = self.folds.all_cases[index]
        if entry := self.entries.get((case, view)):
            chosen: Stored = self.views.read(entry, "tokens")[positions]
            return chosen
        return self.views.compute(case, view, positions)["tokens"]

    def bags(self) -> Bags:
        from tmjoa.training.bags import FreshBags, StoredBags

        bags, cases, settings = self.views.bags, self.folds.all_cases, self.settings
        stored = StoredBags(
            self.read, settings.views, bag_shape(bags)[0], settings.moves == "slices"
        )
        if not self.is_fresh:
            return stored
        read_once = cache(partial(read_bag, bags))
        unmoved = lru_cache(BOXES_IN_MEMORY)(self.views.unmoved)
        return FreshBags(
            lambda index: read_once(cases[index]),
            lambda index: unmoved(cases[index]),
            self.views.backbone.load(),
            settings.blocks,
            settings,
            settings.precision,
            stored if self.has_trunk else None,
        )
