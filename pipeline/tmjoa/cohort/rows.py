"""One case of a cohort, and what can be wrong with it."""

import datetime
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from tmjoa.imaging.placement import Placement
from tmjoa.imaging.volume import Point, Side

Sex = Literal["F", "M"]
Role = Literal["train", "val", "test"]
Value = float | str  # a number or a category
ScanInFile = tuple[Path, str | None]  # an export may hold several series


@dataclass(frozen=True)
class Row:
    """One joint at one visit; for whole-body bone scans, one patient at one visit."""

    line: int  # the row number that the user sees in their spreadsheet
    patient: str
    path: Path  # absolute
    label: int | None = None
    side: Side | None = None
    visit: str | None = None
    date: datetime.date | None = None
    site: str | None = None
    scanner: str | None = None
    age: float | None = None
    sex: Sex | None = None
    split: Role | None = None
    exclude: str | None = None  # the reason
    centre_lps: Point | None = None  # in a 2D image: pixel column, pixel row, 0
    landmarks: Path | None = None
    mask: Path | None = None
    mirrored: bool = False  # the file is a left-right mirror image of the patient
    series: str | None = None
    frame: int | None = None  # counted from 1
    readers: Mapping[str, int | None] = field(default_factory=dict, hash=False)  # by `reader_*`
    synthetic: bool = False
    caveat: str | None = None
    allow_gaps: bool = False  # slices that are missing through the joint are interpolated
    aside: bool = False  # its label is one to leave out, so it is only scored
    grade: str | None = None
    reader_grades: Mapping[str, str | None] = field(default_factory=dict, hash=False)
    findings: Mapping[str, int | None] = field(default_factory=dict, hash=False)
    # The clinical columns and those for subgroups, by their names in the settings.
    further: Mapping[str, Value | None] = field(default_factory=dict, hash=False)

    @property
    def included(self) -> bool:
        """Whether the row takes part in a study: labelled, and not excluded."""
        return self.label is not None and self.exclude is None

    @property
    def scan(self) -> ScanInFile:
        return self.path, self.series

    @property
    def placement(self) -> Placement:
        return Placement(**{each.name: getattr(self, each.name) for each in fields(Placement)})

    def to_json(self) -> dict[str, Any]:
        """The row under the sheet's column names. Optional columns appear where they are filled."""
        values = {
            name: str(value) if isinstance(value, Path | datetime.date) else value
            for name, value in vars(self).items()
            if name not in ("line", "centre_lps", "readers", "reader_grades", "findings", "further")
        }
        required = {name: values.pop(name) for name in ("patient", "side", "path", "label")}
        values |= {**dict(zip("xyz", self.centre_lps or (), strict=False)), **self.readers}
        values |= {**self.findings, **self.further}
        return required | {k: v for k, v in values.items() if v is not None and v is not False}


@dataclass(frozen=True)
class Problem:
    """Something wrong with a row or, without `line`, with the sheet. A fatal one stops a study."""

    line: int | None
    message: str
    fatal: bool = True

    def __str__(self) -> str:
        return self.message if self.line is None else f"row {self.line}: {self.message}"


def in_sheet_order(problems: Iterable[Problem]) -> list[Problem]:
    """Each problem once, those about the whole sheet first."""
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)


def group_rows[K: Hashable](rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups: dict[K, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def listing(items: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 12 more`, so that a message stays readable."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
