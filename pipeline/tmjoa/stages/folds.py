"""The split, as training sees it: no ids, and no label of a case that only ever tests."""

from dataclasses import dataclass

from tmjoa.stages.study import Study
from tmjoa.store.files import read_json


@dataclass(frozen=True)
class Folds:
    cases: list[str]
    labels: list[int | None]
    patients: list[int]  # numbered in order of appearance
    roles: list[list[str]]  # [fold][case]: "train", "val", "test" or "none"
    synthetic: bool

    @classmethod
    def read(cls, study: Study) -> "Folds":
        return cls(**read_json(study.folds))

    def having(self, fold: int, *roles: str) -> list[int]:
        return [index for index, role in enumerate(self.roles[fold]) if role in roles]

    def ever(self, *roles: str) -> list[int]:
        """The cases that have one of `roles` in some fold."""
        return sorted({i for fold in range(len(self.roles)) for i in self.having(fold, *roles)})

    def labels_of(self, indices: list[int]) -> list[int]:
        return [label for index in indices if (label := self.labels[index]) is not None]
