"""A frozen experiment's input: every case's vectors, in memory and as HDF5."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from tmjoa.stages.plans import Features
from tmjoa.stages.views import Array, Views
from tmjoa.store.hashing import hash_values


@dataclass(frozen=True)
class Embeddings:
    cases: list[str]
    digests: list[str]  # per case: a hash of its vectors
    vectors: Array  # (cases, views, slices, width)

    @classmethod
    def gather(cls, views: Views, features: Features) -> "Embeddings":
        """From the store, computing what it lacks."""
        cases, numbers = sorted(views.shelf.entries), range(features.views)
        entries, missing = views.find([(case, view) for case in cases for view in numbers])
        views.store.require_space(2 * views.size_bytes(missing), "The embeddings")
        entries |= views.fill(missing)
        name = "summary" if features.summary else "vector"
        vectors = np.empty(
            (len(cases), len(numbers), *entries[cases[0], 0].facts[name]), np.float16
        )
        for row, case in zip(vectors, cases, strict=True):
            row[:] = [views.read(entries[case, view], name) for view in numbers]
        digests = [
            hash_values([entries[c, view].checksums[name] for view in numbers]) for c in cases
        ]
        return cls(cases, digests, vectors)

    @classmethod
    def read(cls, path: Path) -> "Embeddings":
        with h5py.File(path, locking=False) as file:
            cases, digests = (file[name][()].astype(str).tolist() for name in ("cases", "digests"))
            return cls(cases, digests, file["vectors"][()])

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w", locking=False) as file:
            for name in ("cases", "digests"):
                hashes = np.array(getattr(self, name), "S")
                file.create_dataset(name, data=hashes, track_times=False)
            file.create_dataset("vectors", data=self.vectors, track_times=False, fletcher32=True)
