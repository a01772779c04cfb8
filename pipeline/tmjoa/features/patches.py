"""A patch head's input: every case's patch tokens, which stay in the store.

A picture can be rebuilt from its patch tokens, so the file that `dvc push` sends holds only their
hashes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tmjoa.features.embeddings import Embedded, Embeddings
from tmjoa.features.slices import bag_shape
from tmjoa.features.views import FeatureSpec, Stored, Views
from tmjoa.nets.head_spec import PATCHES
from tmjoa.store.entries import Entry

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags


@dataclass(frozen=True)
class StoredPatches(Embedded):
    views: Views
    entries: list[Entry]  # per case

    @classmethod
    def gather(cls, views: Views) -> StoredPatches:
        """From the store, computing what it lacks."""
        cases = sorted(views.bags.entries)
        found = views.complete([(case, 0) for case in cases])
        entries = [found[case, 0] for case in cases]
        return cls(cases, [entry.content_hash for entry in entries], views, entries)

    @property
    def shape(self) -> tuple[int, ...]:
        slices, *_, width = self.entries[0].record[PATCHES]
        return len(self.cases), 1, slices, width

    def bags(self, rows: list[int], mix_views: bool) -> Bags:
        from tmjoa.training.bags import StoredBags

        def read(index: int, view: int, positions: Any) -> Stored:
            chosen: Stored = self.views.read(self.entries[rows[index]], PATCHES)[positions]
            return chosen

        return StoredBags(read, 1, bag_shape(self.views.bags)[0])


def gather_embedded(views: Views, features: FeatureSpec) -> Embedded:
    """What a frozen head takes, of either kind."""
    if features.feature == PATCHES:
        return StoredPatches.gather(views)
    return Embeddings.gather(views, features)
