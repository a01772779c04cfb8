"""The job Read, and the readers' disagreements."""

from dataclasses import dataclass

from tmjoa.cohort.grades import cuts_the_label, in_order, strays
from tmjoa.cohort.reviews import CONSENSUS, Answer, disagree, reader_key
from tmjoa.cohort.values import INDETERMINATE, grade_key
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings
from tmjoa.review.entering import Sent
from tmjoa.review.joints import Joint, Joints
from tmjoa.store.hashing import hash_values

USUAL_GRADES = ("none", "mild", "moderate", "severe")
DIAGNOSES = ("positive", "negative", INDETERMINATE)


class SentAnswer(Sent):
    token: str
    answer: Answer


@dataclass(frozen=True)
class Form:
    """What a reader is asked."""

    diagnoses: tuple[str, ...]  # none where the grade or the findings settle it
    grades: list[str]
    findings: tuple[str, ...]

    def lacking(self, answer: Answer) -> str | None:
        """What to tell a reader whose answer does not fit."""
        if answer.unreadable:
            return None
        if self.diagnoses and answer.diagnosis not in self.diagnoses:
            return "Say whether the joint is positive or negative."
        if self.grades and answer.grade not in self.grades:
            return "Choose a grade."
        if any(answer.findings.get(name) not in (0, 1) for name in self.findings):
            return "The study's findings have changed. Load the page again."
        return None

    def complete(self, answer: Answer | None) -> Answer | None:
        """A joint is open again once the study asks for more than its answer gives."""
        return answer if answer and not self.lacking(answer) else None


@dataclass(frozen=True)
class ToRead:
    token: str
    answer: Answer | None  # this reader's own


@dataclass(frozen=True)
class Disagreement:
    token: str
    caption: str
    answers: dict[str, Answer]  # by reader
    answer: Answer | None  # the consensus


def form_of(joints: Joints, settings: CohortSettings) -> Form:
    if not settings.grade:
        return Form(() if settings.rule else DIAGNOSES, [], settings.findings)
    coded = {grade_key(str(v)) for v in (*(settings.negative or ()), *(settings.positive or ()))}
    in_sheet = set(filter(None, (joint.row.grade for joint in joints.by_token.values())))
    known = {grade_key(str(value)) for value in settings.grades} or in_sheet
    cut_from_grade = cuts_the_label(known or (coded if settings.negative else ()), settings)
    if cut_from_grade:
        known |= coded | {grade_key(str(value)) for value in settings.leave_out}
    grades = in_order(known - strays(known, settings.grades) or USUAL_GRADES, settings.grades)
    return Form(() if settings.rule or cut_from_grade else DIAGNOSES, grades, settings.findings)


def to_read(joints: Joints, form: Form, reader: str) -> list[ToRead]:
    """In a random order of this reader's own, which is the same at each start."""
    answers, name = joints.reviews.answers(), reader_key(reader)
    shuffled = sorted(_readable(joints), key=lambda joint: hash_values(name, joint.key))
    return [
        ToRead(joint.token, form.complete(answers.get(joint.key, {}).get(name)))
        for joint in shuffled
    ]


def disagreements(joints: Joints, form: Form) -> list[Disagreement]:
    answers = joints.reviews.answers()
    return [
        Disagreement(
            joint.token,
            joint.case.caption,
            {name: each for name, each in own.items() if name != CONSENSUS},
            form.complete(own.get(CONSENSUS)),
        )
        for joint in _readable(joints)
        if disagree(own := answers.get(joint.key, {}))
    ]


def record_answer(joints: Joints, form: Form, sent: SentAnswer, who: str, reader: str) -> None:
    joint, answer = joints[sent.token], sent.answer
    if lacking := form.lacking(answer):
        raise UserError(lacking)
    answer = Answer(unreadable=True) if answer.unreadable else answer
    if answer != joints.reviews.answers().get(joint.key, {}).get(reader_key(reader)):
        cells = {"entry": sent.entry, "who": who, "reader": reader, **answer.cells}
        joints.reviews.readings.add(cells | joint.cells)


def _readable(joints: Joints) -> list[Joint]:
    verdicts = joints.reviews.verdicts()
    return [
        j for j in joints.by_token.values() if j.key not in verdicts or not verdicts[j.key].reason
    ]
