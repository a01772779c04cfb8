"""A frozen experiment's input: every case's vectors, in memory and as HDF5."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from tmjoa.features.views import FeatureSpec, Halves, Views
from tmjoa.store.hashing import hash_values

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags


@dataclass(frozen=True)
class Embeddings:
    cases: list[str]
    hashes: list[str]  # per case: a hash of its vectors
    vectors: Halves  # (cases, views, slices, width)

    @classmethod
    def gather(cls, views: Views, features: FeatureSpec) -> "Embeddings":
        """From the store, computing what it lacks."""
        cases, numbers = sorted(views.bags.entries), range(features.views)
        entries, missing = views.find([(case, view) for case in cases for view in numbers])
        views.store.require_space(2 * views.size_bytes(missing), "The embeddings")
        entries |= views.fill(missing)
        name = features.feature
        vectors = np.empty(
            (len(cases), len(numbers), *entries[cases[0], 0].record[name]), np.float16
        )
        for row, case in zip(vectors, cases, strict=True):
            row[:] = [views.read(entries[case, view], name) for view in numbers]
        hashes = [
            hash_values([entries[c, view].checksums[name] for view in numbers]) for c in cases
        ]
        return cls(cases, hashes, vectors)

    @classmethod
    def read(cls, path: Path) -> "Embeddings":
        with h5py.File(path, locking=False) as file:
            cases, hashes = (file[name][()].astype(str).tolist() for name in ("cases", "hashes"))
            return cls(cases, hashes, file["vectors"][()])

    def rows_of(self, cases: list[str]) -> list[int]:
        row_of = {case: row for row, case in enumerate(self.cases)}
        return [row_of[case] for case in cases]

    def bags(self, rows: list[int]) -> "Bags":
        import torch

        from tmjoa.nets.device import device
        from tmjoa.training.bags import HeldBags

        return HeldBags(torch.from_numpy(self.vectors[rows]).to(device()))

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w", locking=False) as file:
            for name in ("cases", "hashes"):
                hashes = np.array(getattr(self, name), "S")
                file.create_dataset(name, data=hashes, track_times=False)
            file.create_dataset("vectors", data=self.vectors, track_times=False, fletcher32=True)
