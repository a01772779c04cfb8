"""The split, as training sees it: no ids, and no label of a case that only ever tests."""

from dataclasses import dataclass, field, replace

from tmjoa.errors import UserError
from tmjoa.params import ExperimentSettings
from tmjoa.store.files import read_json
from tmjoa.study.layout import Study
from tmjoa.training.records import Labelled


@dataclass(frozen=True)
class Folds:
    """See `Split` for `roles`, `inner` and `cross_validated`."""

    cases: list[str]
    labels: list[int | None]
    patients: list[int]  # numbered in order of appearance
    roles: list[list[str]]  # [fold][case]: "train", "val", "test" or "none"
    inner: list[list[int | None]]  # [fold][case]
    cross_validated: bool
    synthetic: bool
    aside: list[str] = field(default_factory=list)  # cases without a label, which every fit scores
    scale: list[str] = field(default_factory=list)  # the grades from the lowest, if they are learnt
    grades: list[int | None] = field(default_factory=list)  # as places on that scale
    findings: dict[str, list[int | None]] = field(default_factory=dict)  # those that are learnt

    @classmethod
    def read(cls, study: Study) -> Folds:
        return cls(**read_json(study.folds))

    def of(self, settings: ExperimentSettings) -> Folds:
        """As one experiment sees them.

        Fitted once in a cross-validated study, it validates on the first inner fold that has both
        classes, trains on the others, and learns the label alone.
        """
        if not (settings.fitted_once and self.cross_validated):
            return self
        roles = [list(each) for each in self.roles]
        for fold, own in enumerate(roles):
            fits = (self.parts(fold, held_out) for held_out in self.held_out(fold))
            if not (train := next((t for t, val in fits if len(set(val.labels)) > 1), None)):
                raise UserError(
                    "No inner fold has both classes, which a fine-tune with `cross_validate: "
                    "false` needs to validate on. Lower split.inner_folds."
                )
            for case in train.cases:
                own[case] = "train"
        return replace(self, roles=roles, cross_validated=False, scale=[], grades=[], findings={})

    @property
    def all_cases(self) -> list[str]:
        return [*self.cases, *self.aside]

    @property
    def targets(self) -> list[list[int | None]]:
        """The values of each of a readout's outputs: of any grade, and then of each finding."""
        return [*[self.grades] * bool(self.scale), *self.findings.values()]

    def scored(self, fold: int) -> list[int]:
        """The places in `all_cases` that a fit scores, beside its validation cases."""
        return [*self.having(fold, "test"), *range(len(self.cases), len(self.all_cases))]

    def having(self, fold: int, *roles: str) -> list[int]:
        return [index for index, role in enumerate(self.roles[fold]) if role in roles]

    def ever(self, *roles: str) -> list[int]:
        """The cases that have one of `roles` in some fold."""
        return sorted({i for fold in range(len(self.roles)) for i in self.having(fold, *roles)})

    @property
    def ever_training(self) -> list[int]:
        return self.ever("val" if self.cross_validated else "train")

    def held_out(self, fold: int) -> list[int]:
        """The inner folds that get a fit of their own. A single validation part counts as one."""
        numbers = {number for number in self.inner[fold] if number is not None}
        return sorted(numbers) if self.cross_validated else [0]

    def parts(self, fold: int, held_out: int) -> tuple[Labelled, Labelled]:
        """The training and the validation cases of one fit."""
        train, val = self.having(fold, "train"), self.having(fold, "val")
        if self.cross_validated:
            train = [index for index in val if self.inner[fold][index] != held_out]
            val = [index for index in val if self.inner[fold][index] == held_out]
        return self._labelled(train), self._labelled(val)

    def _labelled(self, cases: list[int]) -> Labelled:
        """Patients are numbered among these cases alone, so that no other case affects a fit."""
        numbers: dict[int, int] = {}
        return Labelled(
            cases,
            [label for index in cases if (label := self.labels[index]) is not None],
            [numbers.setdefault(self.patients[index], len(numbers)) for index in cases],
        )
