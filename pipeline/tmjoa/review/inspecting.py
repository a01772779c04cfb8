"""The job Inspect: the primary model's scores and heat maps. A sealed test set has none here."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tmjoa.cohort.scores import OF
from tmjoa.cohort.table import read_table
from tmjoa.errors import UserError
from tmjoa.experiments.cases import as_cases
from tmjoa.experiments.predictions import listed_cases
from tmjoa.imaging.volume import Volume
from tmjoa.inference.bundle import Bundle, read_bundle
from tmjoa.inference.heat_volume import heat_on
from tmjoa.review.joints import Joint, Joints
from tmjoa.review.volumes import Looks, Shown, shown
from tmjoa.stats import groupings
from tmjoa.stats.analysis import PART_NAMES
from tmjoa.store.files import read_json
from tmjoa.study.cohort import Cohort
from tmjoa.study.folds import Folds
from tmjoa.study.freshness import current_bundle
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params

if TYPE_CHECKING:
    from tmjoa.inference.model import Model

HEAT_VOXELS = 64  # a side, at most


@dataclass(frozen=True)
class ScoredJoint:
    token: str
    caption: str
    label: int | None
    score: float
    outcome: str  # such as "false alarm"
    targets: dict[str, tuple[str, str]]  # what the sheet and the model say of each further one
    groups: list[str]  # such as "sex: F"


class Inspection:
    """Raises UserError unless the study's results are those of its present state."""

    def __init__(self, study: Study, joints: Joints) -> None:
        predictions, evaluated = (
            study.predictions,
            study.metrics / "evaluate.json",
        )
        if not (predictions.is_file() and evaluated.is_file()):
            raise UserError("There is no trained model yet. Run `dvc repro`.")
        self.bundle: Bundle = current_bundle(study, read_json(evaluated)["primary"])
        self.study, self.joints, self._lock = study, joints, threading.Lock()
        table, cohort, folds = read_table(predictions), Cohort.read(study), Folds.read(study)
        lines = [dict(zip(table.header, row, strict=True)) for row in table.rows]
        by_row = {(joint.row.line, joint.row.side): joint for joint in joints.by_token.values()}
        places = listed_cases(
            folds, dict.fromkeys(line["split"] for line in lines if line["split"])
        )
        aside = [("", 0, len(folds.cases) + place) for place in range(len(folds.aside))]
        cases, groups = cohort.scored, _groups(study, cohort)
        self.scored: list[ScoredJoint] = []
        self._folds: dict[str, int | None] = {}  # by token: the fold that scored it
        for line, (role, fold, place) in zip(lines, [*places, *aside], strict=True):
            row = cases[place].row
            joint = by_row.get((row.line, row.side))
            if (
                joint
                and joint.case.scan_hash == cases[place].scan_hash
                and joint.token not in self._folds
            ):
                self.scored.append(self._scored(joint, row.label, line, groups[place]))
                self._folds[joint.token] = fold if role else None

    @property
    def targets(self) -> list[str]:
        return [*([self.bundle.grade.column] if self.bundle.grade else []), *self.bundle.findings]

    def heat(self, joint: Joint, target: str | None) -> Shown:
        from tmjoa.inference.explain import explain

        if joint.token not in self._folds or target not in (None, *self.targets):
            raise UserError("There is no heat map of that.")
        verdicts = self.joints.reviews.verdicts()
        if isinstance(
            entry := self.joints.outcome(joint.checked(verdicts.get(joint.key)), verdicts), str
        ):
            raise UserError(entry)
        box = self.joints.cutter.box(entry)
        with self._lock:
            explanations = explain(self._model, box, self._folds[joint.token], target)
        if not explanations:
            raise UserError(f"The model {self.bundle.name} has no heat map.")
        steps = np.maximum(1, np.array(box.voxels.shape[::-1]) // HEAT_VOXELS)
        grid = box.affine @ np.diag([*steps, 1])
        shape = tuple(np.ceil(box.voxels.shape / steps[::-1]).astype(int).tolist())
        return shown(Volume(heat_on(grid, shape, explanations), grid), Looks())

    @cached_property
    def _model(self) -> Model:
        from tmjoa.inference.model import Model

        folder = self.study.bundles / self.bundle.name
        return Model(folder, read_bundle(folder))

    def _scored(
        self, joint: Joint, label: int | None, line: dict[str, str], groups: list[str]
    ) -> ScoredJoint:
        model, grade = self.bundle.name, self.bundle.grade
        score = float(line[model])
        outcomes = {0: ("right", "false alarm"), 1: ("missed", "right"), None: ("left out",) * 2}
        outcome = outcomes[label][score >= self.bundle.threshold]
        targets = {grade.column: (line["grade"], line[f"{model}{OF}grade"])} if grade else {}
        for name in self.bundle.findings:
            given, called = (
                {"0": "absent", "1": "present"}.get(line[name], ""),
                line[f"{model}{OF}{name}"],
            )
            targets[name] = given, called and f"{float(called):.2f}"
        part = [f"part: {PART_NAMES[line['split']]}"] if line["split"] else []
        return ScoredJoint(
            joint.token, joint.case.caption, label, score, outcome, targets, part + groups
        )


def _groups(study: Study, cohort: Cohort) -> list[list[str]]:
    """Of each scored case."""
    params, rows = load_params(study.params), [case.row for case in cohort.scored]
    cases = as_cases(rows, (), params.cohort.grades, params.evaluate.subgroups)
    columns = {name: cases.grouping(name) for name in ("side", "sex", "site", "scanner")}
    columns["age"] = cases.age_bands(params.evaluate.age_bands)[0]
    named = groupings.targets(cases) | groupings.further(cases)
    columns |= {name: grouping.values for name, grouping in named.items()}
    return [
        [f"{n}: {c[index]}" for n, c in columns.items() if c[index]] for index in range(len(rows))
    ]
