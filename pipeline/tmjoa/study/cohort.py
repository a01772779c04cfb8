"""A sheet's rows as cases: checked, and named by the content of their scans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.columns import column_name
from tmjoa.cohort.named import A_STUDY, Use
from tmjoa.cohort.rows import Problem, Row, ScanInFile
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.files import scan_files
from tmjoa.imaging.header import Header, read_header
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings
from tmjoa.stats.giveaways import check_clinical
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.files import from_json, read_json
from tmjoa.store.hashing import hash_values
from tmjoa.store.user_files import remembered_hashes
from tmjoa.study.layout import Study

FILE_COLUMNS = ("path", "landmarks", "mask")


@dataclass(frozen=True)
class Case:
    """An included row, or one that is set aside, whose files are all there."""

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
    problems = list(read.problems)
    files: dict[Path, list[Path]] = {}
    for row in read.rows:
        try:
            paths = (path for path in files_of(row).values() if path and path not in files)
            files |= {path: scan_files(path) for path in paths if path.exists()}
        except UserError as error:
            problems.append(Problem(row.line, str(error), fatal=row.included))
    hashes = remembered_hashes(store, files)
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

    cases, aside, left_out = list[Case](), list[Case](), []
    for row in rows:
        sided, own = row.side or not MODALITIES[settings.modality].per_joint, files_of(row)
        complete = sided and all(path in hashes for path in own.values() if path)
        if complete and (row.included or (row.aside and not row.exclude)):
            case = Case(row, {name: hashes[p] if p else None for name, p in own.items()})
            (cases if row.included else aside).append(case)
        if not (complete and row.included):
            left_out.append(row)
    for each in (cases, aside):
        each.sort(key=lambda case: (case.key, case.row.patient))
    return CheckedSheet(rows, Cohort(cases, left_out, aside), problems)


def _with_scanner(row: Row, scanner: str | None) -> Row:
    further = {n: scanner if column_name(n) == "scanner" else v for n, v in row.further.items()}
    return replace(row, scanner=scanner, further=further)


def files_of(row: Row) -> dict[str, Path | None]:
    return {name: getattr(row, name) for name in FILE_COLUMNS}


def stop_on(problems: Iterable[Problem], where: str) -> None:
    if fatal := by_cause(problem for problem in problems if problem.fatal):
        raise UserError("\n  ".join([f"{where} needs correcting:", *map(str, fatal)]))


def _headers(
    store: Store, rows: Sequence[Row], hashes: dict[Path, str]
) -> dict[ScanInFile, Header]:
    code = hash_code("tmjoa.imaging.header")
    keys = {r.scan: hash_values(code, hashes[r.path], r.series) for r in rows}

    def read(scan: ScanInFile) -> Entry:
        try:
            header = read_header(*scan)
        except UserError:
            header = Header()  # reading the voxels will meet the same fault, and name it
        return store.put(keys[scan], {}, header)

    entries = store.get_or_compute(keys, read, "Reading headers")
    return {scan: entry.record_as(Header) for scan, entry in entries.items()}
