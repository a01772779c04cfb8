"""The split, as training sees it: no ids, and no label of a case that only ever tests."""

from dataclasses import dataclass

from tmjoa.store.files import read_json
from tmjoa.study.layout import Study
from tmjoa.training.records import Labelled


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

    def labelled(self, fold: int, role: str) -> Labelled:
        """Patients are numbered among these cases alone, so that no other case affects a fit."""
        cases, numbers = self.having(fold, role), dict[int, int]()
        return Labelled(
            cases,
            [label for index in cases if (label := self.labels[index]) is not None],
            [numbers.setdefault(self.patients[index], len(numbers)) for index in cases],
        )
