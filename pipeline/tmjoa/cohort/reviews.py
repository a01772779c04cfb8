"""What people entered in `tmjoa review`, and what that makes of a sheet's rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.columns import FINDING, header_key
from tmjoa.cohort.grades import strays
from tmjoa.cohort.logbook import Logbook, Logged
from tmjoa.cohort.rows import Row
from tmjoa.cohort.values import ASIDE, label_meanings
from tmjoa.errors import UserError
from tmjoa.imaging.volume import Point
from tmjoa.params import CohortSettings
from tmjoa.store.hashing import hash_values

CONSENSUS = "consensus"  # stands where a reader's name would


@dataclass(frozen=True)
class Verdict:
    """Where a joint stands after its checks."""

    action: str = ""  # the last: "accept", "centre" or "exclude"
    centre_lps: Point | None = None
    reason: str | None = None  # for excluding it

    def after(self, entry: Logged) -> Verdict:
        match entry["action"]:
            case "accept":
                return Verdict("accept", self.centre_lps)
            case "exclude":
                return Verdict("exclude", self.centre_lps, entry["reason"])
            case "centre":
                x, y, z = (float(entry[axis].replace(",", ".")) for axis in "xyz")
                return Verdict("centre", (x, y, z))
        raise KeyError(entry["action"])

    def applied_to(self, row: Row) -> Row:
        centre_lps = self.centre_lps or row.centre_lps
        return replace(row, centre_lps=centre_lps, exclude=row.exclude or self.reason)


@dataclass(frozen=True)
class Answer:
    """One reader's, of one joint."""

    unreadable: bool = False
    diagnosis: str | None = None  # in a word, where it follows from neither grade nor findings
    grade: str | None = None
    findings: Mapping[str, int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Logged) -> Self:
        findings = {
            n.removeprefix(FINDING): int(v) for n, v in entry.items() if n.startswith(FINDING)
        }
        return cls(
            entry["action"] == "unreadable", entry.get("diagnosis"), entry.get("grade"), findings
        )

    @property
    def cells(self) -> dict[str, str]:
        given = {"diagnosis": self.diagnosis or "", "grade": self.grade or ""}
        findings = {FINDING + name: str(present) for name, present in self.findings.items()}
        return {"action": "unreadable" if self.unreadable else "read", **given, **findings}

    def label(self, settings: CohortSettings) -> int | None:
        """1, 0, `ASIDE` or None."""
        word = self.diagnosis or self.grade
        if settings.rule and self.findings:
            word = dc_tmd.diagnosis({name: self.findings.get(name) for name in settings.findings})
        return label_meanings(settings).get(word or "")


class Reviews:
    """The two files beside a sheet. They are not named after it, so that it can be renamed."""

    def __init__(self, sheet: Path) -> None:
        self.checks = Logbook(sheet.with_name("review-checks.csv"))
        self.readings = Logbook(sheet.with_name("review-readings.csv"))

    def verdicts(self) -> dict[str, Verdict]:
        """By `joint_key`."""
        found: dict[str, Verdict] = {}
        for entry in self.checks.standing():
            try:
                found[entry["joint"]] = found.get(entry["joint"], Verdict()).after(entry)
            except KeyError, ValueError:
                raise _damaged(self.checks, entry) from None
        return found

    def answers(self) -> dict[str, dict[str, Answer]]:
        """By `joint_key`, and then by `reader_key`: the latest."""
        found: dict[str, dict[str, Answer]] = {}
        for entry in self.readings.standing():
            try:
                found.setdefault(entry["joint"], {})[reader_key(entry["reader"])] = Answer.of(entry)
            except KeyError, ValueError:
                raise _damaged(self.readings, entry) from None
        return found


def joint_key(row: Row, scan_hash: str) -> str:
    """It outlives new ids and paths, but not a new scan. The letter keeps it text in Excel."""
    return f"j{hash_values(scan_hash, row.series, row.side, row.frame, row.mirrored)}"


def reader_key(name: str) -> str:
    return header_key(name)


def agreed(answers: Mapping[str, Answer], settings: CohortSettings) -> tuple[int | None, Answer]:
    """The label and the rest of a recorded consensus or else, item by item, of what all said.

    A consensus lapses once the readers have come to agree.
    """
    given = [each for name, each in answers.items() if name != CONSENSUS]
    if CONSENSUS in answers and (disagree(answers) or not given):
        given = [answers[CONSENSUS]]

    def common[T](values: Iterable[T]) -> T | None:
        distinct = set(values)
        return distinct.pop() if len(distinct) == 1 else None

    findings = {n: common(each.findings.get(n) for each in given) for n in settings.findings}
    unreadable = bool(common(each.unreadable for each in given))
    answer = Answer(unreadable, None, common(each.grade for each in given), findings)
    return common(each.label(settings) for each in given), answer


def disagree(answers: Mapping[str, Answer]) -> bool:
    first, *others = [each for name, each in answers.items() if name != CONSENSUS] or [Answer()]
    return any(other != first for other in others)


def with_answers(
    row: Row,
    answers: Mapping[str, Answer],
    readers: Sequence[str],
    source: str | None,
    settings: CohortSettings,
) -> Row:
    """Each of `readers` becomes a reader's column. `source` names whose answers are the labels."""
    answers = {name: _on_scale(each, settings) for name, each in answers.items()}
    calls, grades = dict(row.readers), dict(row.reader_grades)
    for reader in readers:
        answer, name = answers.get(reader), f"reader_{reader}"
        label = answer.label(settings) if answer else calls.get(name)
        calls[name] = None if label == ASIDE else label
        if settings.grade:
            grades[name] = answer.grade if answer and label != ASIDE else grades.get(name)
    row = replace(row, readers=calls, reader_grades=grades)
    if source is None:
        return row
    chosen = {name: each for name, each in answers.items() if source in (name, CONSENSUS)}
    label, answer = agreed(chosen, settings)
    return replace(
        row,
        label=None if label == ASIDE else label,
        aside=label == ASIDE,
        grade=answer.grade if settings.grade and label != ASIDE else None,
        findings=answer.findings,
        exclude=row.exclude or ("unreadable" if answer.unreadable else None),
    )


def _on_scale(answer: Answer, settings: CohortSettings) -> Answer:
    """A grade that was given before the study changed its scale is none."""
    off = answer.grade and settings.grades and strays([answer.grade], settings.grades)
    return replace(answer, grade=None) if off else answer


def _damaged(book: Logbook, entry: Logged) -> UserError:
    return UserError(f"The entry {entry['entry']} in {book.path} is damaged. Restore its row.")
