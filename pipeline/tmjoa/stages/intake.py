"""A sheet's rows as cases: checked, and named by the content of their scans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tmjoa.cohort.checks import cross_check
from tmjoa.cohort.rows import Problem, Row, in_sheet_order
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.imaging.files import scan_files
from tmjoa.imaging.header import Header, read_header
from tmjoa.parallel import map_tasks
from tmjoa.params import JAW_MODALITIES, CohortSettings
from tmjoa.store.digests import remembered_hashes
from tmjoa.store.entries import Store
from tmjoa.store.hashing import hash_code, hash_values


@dataclass(frozen=True)
class Intake:
    rows: list[Row]
    problems: list[Problem]
    cases: list[str | None]  # per row; None if it is excluded, unlabelled or incomplete
    contents: dict[str, dict[str, Any]]  # per case: all that decides its box, and no path or label

    @property
    def places(self) -> dict[str, dict[str, Any]]:
        """Per case: where its files lie, and how the user knows it."""
        names = ("line", "patient", "visit", "side", "synthetic", "path", "landmarks", "mask")
        return {
            case: to_jsonable_python({name: getattr(row, name) for name in names})
            for case, row in zip(self.cases, self.rows, strict=True)
            if case
        }


def take_in(sheet: Path, settings: CohortSettings, store: Store, scans: Path | None) -> Intake:
    read = read_sheet(sheet, settings, scans=scans)
    problems = list(read.problems)
    files: dict[Path, list[Path]] = {}
    for row in read.rows:
        try:
            files |= {p: scan_files(p) for p in _paths(row) if p not in files and p.exists()}
        except UserError as error:
            problems.append(Problem(row.line, str(error), fatal=row.included))
    digests = remembered_hashes(store, files)
    headers = _headers(store, [row for row in read.rows if row.path in digests], digests)
    rows = [
        replace(row, scanner=headers[row.path].scanner)
        if not row.scanner and row.path in headers
        else row
        for row in read.rows
    ]
    contents = [
        _content(row, digests) if _is_case(row, settings, digests) else None for row in rows
    ]
    problems += cross_check(rows, digests, headers)
    cases = [hash_values(content) if content else None for content in contents]
    named = {
        case: content for case, content in zip(cases, contents, strict=True) if case and content
    }
    return Intake(rows, problems, cases, dict(sorted(named.items())))


def stop_on(problems: Iterable[Problem], where: str) -> None:
    if fatal := in_sheet_order(problem for problem in problems if problem.fatal):
        raise UserError("\n  ".join([f"{where} needs correcting:", *map(str, fatal)]))


def _is_case(row: Row, settings: CohortSettings, digests: dict[Path, str]) -> bool:
    sided = row.side or settings.modality not in JAW_MODALITIES
    return bool(row.included and sided and digests.keys() >= set(_paths(row)))


def _paths(row: Row) -> list[Path]:
    return [path for path in (row.path, row.landmarks, row.mask) if path]


def _content(row: Row, digests: dict[Path, str]) -> dict[str, Any]:
    names = ("series", "frame", "side", "centre_lps", "mirrored")
    files = {name: getattr(row, name) for name in ("path", "landmarks", "mask")}
    return {name: getattr(row, name) for name in names} | {
        name: path and digests[path] for name, path in files.items()
    }


def _headers(store: Store, rows: Sequence[Row], digests: dict[Path, str]) -> dict[Path, Header]:
    code = hash_code("tmjoa.imaging.header")
    keys = {(r.path, r.series): hash_values(code, digests[r.path], r.series) for r in rows}
    facts = {scan: entry.facts for scan, key in keys.items() if (entry := store.get(key))}

    def read(scan: tuple[Path, str | None]) -> dict[str, Any]:
        try:
            header = vars(read_header(*scan))
        except UserError:
            header = {}  # reading the voxels will meet the same fault, and name it
        return store.put(keys[scan], {}, to_jsonable_python(header)).facts

    new = [scan for scan in keys if scan not in facts]
    facts |= dict(zip(new, map_tasks(read, new, "Reading headers"), strict=True))
    adapter = TypeAdapter(Header)
    return {path: adapter.validate_python(found) for (path, _), found in facts.items()}
