"""A frozen experiment's input: every case's vectors, in memory and as HDF5."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from tmjoa.features.views import FeatureSpec, Stored, Views
from tmjoa.store.hashing import hash_values

if TYPE_CHECKING:
    from tmjoa.training.bags import Bags


@dataclass(frozen=True)
class Embedded(ABC):
    """The features of all cases, wherever they are held."""

    cases: list[str]
    hashes: list[str]  # per case: a hash of its features

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Cases, views, slices and width."""

    @abstractmethod
    def bags(self, rows: list[int], mix_views: bool) -> Bags:
        """The cases in these rows, in that order."""

    def rows_of(self, cases: list[str]) -> list[int]:
        row_of = {case: row for row, case in enumerate(self.cases)}
        return [row_of[case] for case in cases]

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w", locking=False) as file:
            for name in ("cases", "hashes"):
                hashes = np.array(getattr(self, name), "S")
                file.create_dataset(name, data=hashes, track_times=False)


@dataclass(frozen=True)
class Embeddings(Embedded):
    vectors: Stored  # (cases, views, slices, width)

    @classmethod
    def gather(cls, views: Views, features: FeatureSpec) -> Embeddings:
        """From the store, computing what it lacks."""
        cases, numbers = sorted(views.bags.entries), range(features.views)
        entries = views.complete([(case, view) for case in cases for view in numbers])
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
    def read(cls, path: Path) -> Embeddings:
        with h5py.File(path, locking=False) as file:
            cases, hashes = (file[name][()].astype(str).tolist() for name in ("cases", "hashes"))
            return cls(cases, hashes, file["vectors"][()])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def bags(self, rows: list[int], mix_views: bool) -> Bags:
        import torch

        from tmjoa.nets.device import device
        from tmjoa.training.bags import HeldBags

        return HeldBags(torch.from_numpy(self.vectors[rows]).to(device()), mix_views)

    def write(self, path: Path) -> None:
        super().write(path)
        with h5py.File(path, "a", locking=False) as file:
            file.create_dataset("vectors", data=self.vectors, track_times=False, fletcher32=True)
