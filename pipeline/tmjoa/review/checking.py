"""The job Check: is each box where its joint is?"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from tmjoa.cohort.causes import row_list
from tmjoa.cohort.reviews import Verdict
from tmjoa.errors import UserError
from tmjoa.imaging.prepared import Origin
from tmjoa.imaging.volume import Point
from tmjoa.review.entering import Sent
from tmjoa.review.joints import Joint, Joints

DOUBTFUL_CONFIDENCE = 0.5


class SentCheck(Sent):
    token: str
    action: Literal["accept", "centre", "exclude"]
    centre: Point | None = None
    reason: Annotated[str, Field(max_length=500)] = ""


@dataclass(frozen=True)
class ToCheck:
    token: str
    caption: str
    state: Literal["not found", "flagged", "doubtful", "found", "waiting"]
    confidence: float
    source: str
    notes: tuple[str, ...]
    verdict: Verdict


def to_check(joints: Joints) -> list[ToCheck]:
    """The likeliest to be wrong come first."""
    verdicts, order = (
        joints.reviews.verdicts(),
        ("not found", "flagged", "doubtful", "found", "waiting"),
    )
    found = [_to_check(joints, each, verdicts.get(each.key)) for each in joints.by_token.values()]
    return sorted(found, key=lambda each: (order.index(each.state), each.confidence))


def _to_check(joints: Joints, joint: Joint, verdict: Verdict | None) -> ToCheck:
    outcome, about = joints.known(joint.checked(verdict)), (joint.token, joint.case.caption)
    verdict = verdict or Verdict()
    if outcome is None:
        return ToCheck(*about, "waiting", 0, "", (), verdict)
    if isinstance(outcome, str):
        return ToCheck(*about, "not found", 0, "", (outcome,), verdict)
    origin = outcome.record_as(Origin)
    doubtful = origin.confidence < DOUBTFUL_CONFIDENCE
    state: Literal["flagged", "doubtful", "found"] = (
        "flagged" if origin.notes else "doubtful" if doubtful else "found"
    )
    return ToCheck(*about, state, origin.confidence, origin.source, origin.notes, verdict)


def record_check(joints: Joints, sent: SentCheck, who: str) -> None:
    """A centre is saved only if a box can be cut there."""
    joint, verdicts, cells = (
        joints[sent.token],
        joints.reviews.verdicts(),
        {"action": str(sent.action)},
    )
    if sent.action == "exclude":
        cells["reason"] = " ".join(sent.reason.split())
        if not cells["reason"]:
            raise UserError("Give a reason for excluding it.")
        same = [each.row.line for each in joints.by_token.values() if each.key == joint.key]
        if len(same) > 1:  # an entry belongs to the scan's bytes, and would exclude them all
            raise UserError(
                f"Not saved: {row_list(same)} are copies of one scan. Exclude all but one of "
                "them in the sheet, and start `tmjoa review` again."
            )
    if sent.action == "centre":
        if not (sent.centre and joints.modality.whole):
            raise UserError("There is no centre to save.")
        cells |= {axis: f"{value:z.2f}" for axis, value in zip("xyz", sent.centre, strict=True)}
    before = verdicts.get(joint.key, Verdict())
    after = before.after(cells)
    if sent.action != "exclude" and isinstance(
        reason := joints.outcome(joint.checked(after), verdicts), str
    ):
        raise UserError(f"Not saved: {reason}")
    if after != before:
        joints.reviews.checks.add({"entry": sent.entry, "who": who, **cells, **joint.cells})
