"""What the page can ask for. A reader's server has only the routes that tell nothing of a case."""

import getpass
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tmjoa.cohort.reviews import CONSENSUS
from tmjoa.errors import UserError
from tmjoa.params import Params
from tmjoa.review.checking import SentCheck, record_check, to_check
from tmjoa.review.entering import Sent, undo
from tmjoa.review.inspecting import Inspection
from tmjoa.review.joints import Joints
from tmjoa.review.reading import SentAnswer, disagreements, form_of, record_answer, to_read
from tmjoa.review.volumes import Shown, box_of, whole_scan
from tmjoa.study.layout import Study

Query = Mapping[str, str]


@dataclass
class Routes:
    """Each by its path."""

    lists: dict[str, Callable[[], object]] = field(default_factory=dict)
    volumes: dict[str, Callable[[Query], Shown]] = field(default_factory=dict)
    entries: dict[str, Callable[[bytes], object]] = field(default_factory=dict)


def routes_of(study: Study, params: Params, joints: Joints, reader: str | None) -> Routes:
    routes, form, who = Routes(), form_of(joints, params.cohort), reader or getpass.getuser()
    answering, reviews = reader or CONSENSUS, joints.reviews
    routes.lists["study"] = lambda: {
        "reader": reader,
        "form": form,
        "centres": bool(joints.modality.whole),
        "synthetic": any(joint.row.synthetic for joint in joints.by_token.values()),
    }
    routes.volumes["box"] = lambda query: box_of(joints, joints[query.get("token", "")])
    routes.entries["answer"] = lambda body: record_answer(
        joints, form, SentAnswer.model_validate_json(body), who, answering
    )
    routes.entries["undo-answer"] = lambda body: undo(
        joints, reviews.readings, Sent.model_validate_json(body), who, answering
    )
    if reader:
        routes.lists["read"] = lambda: to_read(joints, form, reader)
        return routes

    routes.lists["check"] = lambda: to_check(joints)
    routes.lists["disagreements"] = lambda: disagreements(joints, form)
    routes.volumes["whole"] = lambda query: whole_scan(joints, joints[query.get("token", "")])
    routes.entries["verdict"] = lambda body: record_check(
        joints, SentCheck.model_validate_json(body), who
    )
    routes.entries["undo-verdict"] = lambda body: undo(
        joints, reviews.checks, Sent.model_validate_json(body), who
    )
    latest: list[Inspection] = []

    def inspect() -> object:
        latest.clear()
        latest.append(found := Inspection(study, joints))
        about = found.bundle.model_dump(include={"name", "threshold", "positive_means"})
        return about | {"targets": found.targets, "joints": found.scored}

    def heat(query: Query) -> Shown:
        if not latest:
            raise UserError("Open Inspect again.")
        return latest[0].heat(joints[query.get("token", "")], query.get("target") or None)

    routes.lists["inspect"], routes.volumes["heat"] = inspect, heat
    return routes
