"""A sheet's rows as cases: checked, and named by the content of their scans."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.columns import column_name
from tmjoa.cohort.named import A_STUDY, Use
from tmjoa.cohort.reviews import CONSENSUS
from tmjoa.cohort.rows import Problem, Row, ScanInFile
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.header import Header, header_or_blank
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings, Params
from tmjoa.stats.giveaways import check_clinical
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.files import from_json, read_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import Study
from tmjoa.study.reviewed import files_of, hash_files, with_reviews


@dataclass(frozen=True)
class Case:
    """A row that is not excluded, and whose files are all there."""

    row: Row
    file_hashes: dict[str, str | None]  # by each of `FILE_COLUMNS`

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the case's box. No path, id or label is in it."""
        # Left out while false, since the keys order the cases, and so decide a fit's draws.
        placement = {k: v for k, v in vars(self.row.placement).items() if v or k != "allow_gaps"}
        return hash_values(placement | self.file_hashes | {"series": self.row.series})

    @property
    def caption(self) -> str:
        """How the user knows it."""
        names = filter(None, (self.row.patient, self.row.visit, self.row.side))
        return f"Row {self.row.line}: {', '.join(names)}"

    @property
    def scan_hash(self) -> str:
        return str(self.file_hashes["path"])


@dataclass(frozen=True)
class Cohort:
    cases: list[Case]  # in the order of their keys, which the sheet's order does not affect
    left_out: list[Row]  # excluded, unlabelled, set aside or incomplete
    aside: list[Case] = field(default_factory=list)  # those of them that are scored all the same
    unlabelled: list[Case] = field(default_factory=list)  # and those that can only be looked at
    reviewed: bool = False  # the labels are from `tmjoa review`

    @classmethod
    def read(cls, study: Study) -> Cohort:
        """As the stage `inputs` left it."""
        return from_json(cls, read_json(study.cohort))

    @property
    def included(self) -> list[Row]:
        return [case.row for case in self.cases]

    @property
    def scored(self) -> list[Case]:
        return [*self.cases, *self.aside]

    def described(self, params: Params) -> Params:
        """`params` with the source of the labels spelled out, for the pages that state it."""
        source = params.cohort.labels_from or (CONSENSUS if self.reviewed else None)
        cohort = params.cohort.model_copy(update={"labels_from": source})
        return params.model_copy(update={"cohort": cohort})

    @property
    def shown(self) -> list[Case]:
        """On the contact sheet, in an order that no label affects."""
        return sorted([*self.scored, *self.unlabelled], key=lambda case: (case.key, case.caption))


@dataclass(frozen=True)
class CheckedSheet:
    rows: list[Row]  # all of them, in the sheet's order
    cohort: Cohort
    problems: list[Problem]


def check_sheet(
    sheet: Path, settings: CohortSettings, store: Store, scans: Path | None, use: Use = A_STUDY
) -> CheckedSheet:
    """Read the sheet, and hash its scans and read their headers, but none of their voxels."""
    read = read_sheet(sheet, settings, use, scans=scans)
    hashes, faults = hash_files(read.rows, store)
    read = with_reviews(sheet, read, hashes, settings)
    in_use = {
        row.line for row in read.rows if row.included or (read.awaits_labels and not row.exclude)
    }
    problems = read.problems + [Problem(r.line, why, r.line in in_use) for r, why in faults]
    headers = _headers(store, [row for row in read.rows if row.path in hashes], hashes)
    rows = [
        _with_scanner(row, headers[row.scan].scanner)
        if not row.scanner and row.scan in headers
        else row
        for row in read.rows
    ]
    problems += cross_check(rows, hashes, headers, settings)

    if use.required is None and not any(problem.fatal for problem in problems):
        problems += check_clinical([row for row in rows if row.included], settings.clinical)

    cohort = Cohort([], [], reviewed=read.awaits_labels)
    for row in rows:
        sided = row.side or not MODALITIES[settings.modality].per_joint
        case = case_of(row, hashes) if sided and not row.exclude else None
        if case:
            kind = cohort.aside if row.aside else cohort.unlabelled
            (cohort.cases if row.included else kind).append(case)
        if not (case and row.included):
            cohort.left_out.append(row)
    for each in (cohort.cases, cohort.aside, cohort.unlabelled):
        each.sort(key=lambda case: (case.key, case.row.patient))
    return CheckedSheet(rows, cohort, problems)


def _with_scanner(row: Row, scanner: str | None) -> Row:
    further = {n: scanner if column_name(n) == "scanner" else v for n, v in row.further.items()}
    return replace(row, scanner=scanner, further=further)


def case_of(row: Row, hashes: Mapping[Path, str]) -> Case | None:
    """None if one of its files is missing."""
    own = files_of(row)
    if not all(path in hashes for path in own.values() if path):
        return None
    return Case(row, {name: hashes[path] if path else None for name, path in own.items()})


def stop_on(problems: Iterable[Problem], where: str) -> None:
    if fatal := by_cause(problem for problem in problems if problem.fatal):
        raise UserError("\n  ".join([f"{where} needs correcting:", *map(str, fatal)]))


def _headers(
    store: Store, rows: Sequence[Row], hashes: dict[Path, str]
) -> dict[ScanInFile, Header]:
    code = hash_code("tmjoa.imaging.header")
    keys = {r.scan: hash_values(code, hashes[r.path], r.series) for r in rows}

    def read(scan: ScanInFile) -> Entry:
        return store.put(keys[scan], {}, header_or_blank(*scan))

    entries = store.get_or_compute(keys, read, "Reading headers")
    return {scan: entry.record_as(Header) for scan, entry in entries.items()}
