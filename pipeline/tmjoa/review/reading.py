"""The job Read, and the readers' disagreements."""

from dataclasses import dataclass

from tmjoa.cohort.grades import in_order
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
    coded = [*(settings.negative or ()), *settings.leave_out, *(settings.positive or ())]
    in_sheet = {joint.row.grade for joint in joints.by_token.values()} - {None}
    listed = {grade_key(str(value)) for value in coded}
    named = {grade_key(str(value)) for value in settings.grades} or in_sheet
    cut_from_grade = bool(
        settings.positive and (listed & named or (settings.negative and not named))
    )
    grades = in_order(
        (named | listed if cut_from_grade else named) or USUAL_GRADES, settings.grades
    )
    return Form(() if settings.rule or cut_from_grade else DIAGNOSES, grades, settings.findings)


def to_read(joints: Joints, reader: str) -> list[ToRead]:
    """In a random order of this reader's own, which is the same at each start."""
    answers, name = joints.reviews.answers(), reader_key(reader)
    shuffled = sorted(_readable(joints), key=lambda joint: hash_values(name, joint.key))
    return [ToRead(joint.token, answers.get(joint.key, {}).get(name)) for joint in shuffled]


def disagreements(joints: Joints) -> list[Disagreement]:
    answers = joints.reviews.answers()
    return [
        Disagreement(
            joint.token,
            joint.case.caption,
            {name: each for name, each in own.items() if name != CONSENSUS},
            own.get(CONSENSUS),
        )
        for joint in _readable(joints)
        if disagree(own := answers.get(joint.key, {}))
    ]


def record_answer(joints: Joints, form: Form, sent: SentAnswer, who: str, reader: str) -> None:
    joint, answer = joints[sent.token], sent.answer
    if answer.unreadable:
        answer = Answer(unreadable=True)
    elif answer.diagnosis not in (form.diagnoses or [None]):
        raise UserError("Say whether the joint is positive or negative.")
    elif answer.grade not in (tuple(form.grades) or (None,)):
        raise UserError("Choose a grade.")
    elif set(answer.findings) != set(form.findings) or not set(answer.findings.values()) <= {0, 1}:
        raise UserError("The study's findings have changed. Load the page again.")
    if answer != joints.reviews.answers().get(joint.key, {}).get(reader_key(reader)):
        cells = {"entry": sent.entry, "who": who, "reader": reader, **answer.cells}
        joints.reviews.readings.add(cells | joint.cells)


def _readable(joints: Joints) -> list[Joint]:
    verdicts = joints.reviews.verdicts()
    return [
        j for j in joints.by_token.values() if j.key not in verdicts or not verdicts[j.key].reason
    ]
