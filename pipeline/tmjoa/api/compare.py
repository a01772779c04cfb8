"""Two runs of a study against each other, on the same cases."""

import json
from dataclasses import dataclass

import numpy as np

from tmjoa.errors import UserError
from tmjoa.experiments.saved_scores import SavedScores
from tmjoa.stats.analysis import PART_NAMES
from tmjoa.stats.delong import delong, holm
from tmjoa.stats.estimate import Estimate
from tmjoa.store.files import from_json
from tmjoa.store.hashing import hash_bytes, hash_file
from tmjoa.study.freshness import RESTORE, current_run
from tmjoa.study.layout import SCORES_FILE, Study
from tmjoa.study.run_identity import RunIdentity, settings_hash
from tmjoa.study.settings import load_params

WORKSPACE = "workspace"


@dataclass(frozen=True)
class ModelChange:
    model_a: str
    model_b: str
    auc_a: Estimate
    auc_b: Estimate
    difference: Estimate  # B minus A; the interval is not adjusted
    p: float
    p_holm: float


@dataclass(frozen=True)
class RunComparison:
    a: str
    b: str
    part: str  # "test", or "val" where the test set is sealed
    patients: int
    synthetic: bool
    models: list[ModelChange]  # the two primary models first, then each name that both runs have


def compare(a: str, b: str | None = None) -> RunComparison:
    """Test the change in each model's AUC between two runs of the study.

    If either run or the present params.yaml seals the test set, the validation cases are compared.

    Args:
        a: A git revision, or a DVC experiment's name.
        b: Another; by default, the present results.

    Example:
        >>> tmjoa.compare("main").models[0].difference.interval
    """
    study, b = Study.require(), b or WORKSPACE
    first, second = _scores_at(study, a), _scores_at(study, b)
    unsealed = "test" in first.parts and "test" in second.parts
    role = "test" if unsealed and not load_params(study.params).evaluate.sealed else "val"
    old, new = first.parts[role], second.parts[role]
    if old.cases_hash != new.cases_hash:
        raise UserError(
            f"{a} and {b} have different {PART_NAMES[role]} sets: their cases, labels or patients "
            "differ, so their AUCs cannot be compared. Give both the same sheet and `split` "
            "settings, and run `dvc repro` on each."
        )
    shared = [(name, name) for name in old.scores if name in new.scores]
    pairs = list(dict.fromkeys([(first.primary, second.primary), *shared]))
    labels, patients = np.array(old.labels), np.array(old.patients)
    areas = [delong(labels, np.array([new.scores[y], old.scores[x]]), patients) for x, y in pairs]
    tests = [each.paired_test(0, 1) for each in areas]
    adjusted = holm([p for _, _, p in tests])
    models = [
        ModelChange(*pair, each.estimate(1), each.estimate(0), difference, p, p_holm)
        for pair, each, (difference, _, p), p_holm in zip(
            pairs, areas, tests, adjusted, strict=True
        )
    ]
    return RunComparison(a, b, role, len(set(old.patients)), first.synthetic, models)


def _scores_at(study: Study, revision: str) -> SavedScores:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from dvc.scm import RevError

    if revision == WORKSPACE:
        run, path = current_run(study), study.root / SCORES_FILE
        if not (run and path.is_file() and hash_file(path) == run.scores):
            raise UserError(f"{SCORES_FILE} is missing, or is that of another run. {RESTORE}")
        return from_json(SavedScores, json.loads(path.read_bytes()))
    try:
        files = DVCFileSystem(str(study.root), rev=revision)
        identity = study.run_identity.relative_to(study.root).as_posix()
        run = from_json(RunIdentity, json.loads(files.read_bytes(f"/{identity}")))
        if run.inputs.settings != settings_hash(files.read_bytes(f"/{study.params.name}")):
            raise UserError(
                f"{revision} was committed with settings that had not been run, so its results "
                "are those of earlier ones. Run `dvc repro` on it and commit."
            )
        scores = files.read_bytes(f"/{SCORES_FILE}")
        if hash_bytes(scores) != run.scores:
            raise UserError(
                f"{revision} was committed with the dvc.lock of another run. Run `dvc repro` on "
                "it, and commit dvc.lock with the metrics."
            )
        return from_json(SavedScores, json.loads(scores))
    except RevError:
        raise UserError(
            f"{revision!r} is no branch, tag, commit or DVC experiment here. `git branch` and "
            "`dvc exp list --all-commits` name them."
        ) from None
    except DvcException, OSError:
        raise UserError(
            f"The scores of {revision} are not here. If it was run elsewhere, `dvc fetch` them; if "
            "it was committed without results, or by tmjoa 0.1, run `dvc repro` on it and commit."
        ) from None
