"""A study's joints, labelled or not, and their boxes, which are cut while people look."""

import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tmjoa.cohort.named import Use
from tmjoa.cohort.reviews import Reviews, Verdict, joint_key
from tmjoa.cohort.rows import Problem, Row
from tmjoa.cohort.sheet import read_sheet
from tmjoa.errors import UserError
from tmjoa.features.boxes import Cutter
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import Params
from tmjoa.store.entries import Entry
from tmjoa.study.cohort import Case, case_of
from tmjoa.study.layout import Study
from tmjoa.study.reviewed import hash_files
from tmjoa.study.source import find_source


@dataclass(frozen=True)
class Joint:
    token: str  # what the page calls it; random, so that it tells a reader nothing
    key: str  # what entries call it
    case: Case  # as the sheet gives it

    @property
    def row(self) -> Row:
        return self.case.row

    def checked(self, verdict: Verdict | None) -> Case:
        """As its checks have left it."""
        return replace(self.case, row=verdict.applied_to(self.row)) if verdict else self.case

    @property
    def cells(self) -> dict[str, str]:
        """How an entry names it, for programs and then for people."""
        named = {
            name: str(getattr(self.row, name) or "")
            for name in ("patient", "visit", "side", "path")
        }
        return {"joint": self.key, **named}


class Joints:
    """Those that the sheet excludes, or whose files or side are missing, are not among them."""

    def __init__(self, study: Study, params: Params) -> None:
        source = find_source(study, params)
        use = Use.of_study(params)
        sheet = read_sheet(source.sheet, params.cohort, use, scans=source.scans)
        rows = [row for row in sheet.rows if not row.exclude]
        hashes, faults = hash_files(rows, study.store)
        self.problems = [*sheet.problems, *(Problem(row.line, why) for row, why in faults)]
        self.modality, self.reviews = MODALITIES[params.cohort.modality], Reviews(source.sheet)
        self.cutter = Cutter(study.store, params.cohort.modality, params.resample)
        cases = (case_of(row, hashes) for row in rows if row.side or not self.modality.per_joint)
        found = (Joint(secrets.token_hex(8), joint_key(c.row, c.scan_hash), c) for c in cases if c)
        self.by_token = {joint.token: joint for joint in found}
        self._of_scan: dict[str, list[Joint]] = {}
        for joint in self.by_token.values():
            self._of_scan.setdefault(joint.case.scan_hash, []).append(joint)
        self._locks = {scan: threading.Lock() for scan in self._of_scan}
        self._outcomes: dict[str, Entry | str] = {}  # by the case's key

    def __getitem__(self, token: str) -> Joint:
        if token not in self.by_token:
            raise UserError("This page is from an earlier start of `tmjoa review`. Load it again.")
        return self.by_token[token]

    def known(self, case: Case) -> Entry | str | None:
        """Its box or the reason why it has none, if that takes no work to tell."""
        if case.key not in self._outcomes and (last := self.cutter.last_outcome(case)):
            self._outcomes[case.key] = last
        return self._outcomes.get(case.key)

    def outcome(self, case: Case, verdicts: Mapping[str, Verdict]) -> Entry | str:
        """The other joints of its scan are cut along with it, since one search finds both."""
        with self._locks[case.scan_hash]:
            if isinstance(reason := self._outcomes.get(case.key), str):
                return reason
            if entry := self.cutter.store.get(self.cutter.key(case)):
                return entry
            others = (j.checked(verdicts.get(j.key)) for j in self._of_scan[case.scan_hash])
            due = [
                o for o in others if o.row.series == case.row.series and o.row.side != case.row.side
            ]
            cases = [case, *(other for other in due if not self.known(other))]
            self._outcomes |= dict(
                zip((c.key for c in cases), self.cutter.cut_scan(cases), strict=True)
            )
            return self._outcomes[case.key]

    def cut_all(self) -> None:
        verdicts = self.reviews.verdicts()
        for joint in self.by_token.values():
            if self.known(case := joint.checked(verdicts.get(joint.key))) is None:
                self.outcome(case, verdicts)
