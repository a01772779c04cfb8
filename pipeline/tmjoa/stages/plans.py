"""What each stage is told. A stage sees no other setting, so none can leave it stale.

`inputs` writes each plan to a file, with a hash of the stage's code, and the stage depends on that
file. This covers what DVC cannot see: defaults, the shared `training` section, and code.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_jsonable_python

from tmjoa.experiments.experiment import experiment_of
from tmjoa.imaging.modality import MODALITIES
from tmjoa.nets.checkpoints import BACKBONES
from tmjoa.nets.head_spec import PATCHES
from tmjoa.params import Params
from tmjoa.store.code import hash_code
from tmjoa.store.files import write_json
from tmjoa.study.layout import Study
from tmjoa.training.head import HEADS


@dataclass(frozen=True)
class Plan:
    stage: str  # its name in dvc.yaml
    arguments: Mapping[str, object]  # of its module's `run`
    kinds: Sequence[str] = ()  # the modules that it reaches through a registry

    def as_json(self, hash_modules: Callable[..., str] = hash_code) -> object:
        code = hash_modules(module_of(self.stage), *self.kinds)
        return {"code": code, "settings": to_jsonable_python(self.arguments)}


def all_plans(params: Params) -> Iterator[Plan]:
    modality = params.cohort.modality
    heads = {name: HEADS.module(each.pool) for name, each in params.experiments.items()}
    yield Plan("split", {"settings": params.split, "grades": params.cohort.grades})
    for stage in ("resample", "contact"):
        arguments = {"modality": modality, "settings": params.resample}
        yield Plan(stage, arguments, [MODALITIES.module(modality)])
    for name, slices in params.slices.items():
        yield Plan(f"slice@{name}", {"name": name, "settings": slices})
    for name in params.experiments:
        experiment = experiment_of(params, name)
        if name in params.heads:
            also = _also_embedded(params, name)
            yield Plan(
                f"embed@{name}", {"name": name, "features": experiment.features, "also": also}
            )
        stage = "train" if name in params.heads else "finetune"
        yield Plan(f"{stage}@{name}", {"experiment": experiment}, [heads[name]])
    yield Plan("evaluate", {"params": params})
    drawn = [MODALITIES.module(modality), *heads.values(), *map(BACKBONES.module, BACKBONES)]
    yield Plan("report", {"params": params}, drawn)


def _also_embedded(params: Params, name: str) -> list[str]:
    """What other heads take from these slices and this backbone, if it is stored apart."""
    own = params.heads[name]
    taken = {
        HEADS[each.pool].feature
        for each in params.heads.values()
        if (each.slices, each.backbone) == (own.slices, own.backbone)
    }
    apart = taken - {PATCHES} if HEADS[own.pool].feature == PATCHES else taken & {PATCHES}
    return sorted(apart)


def write_plans(study: Study, params: Params) -> None:
    current = {file_name("inputs")}
    for plan in all_plans(params):
        write_json(plan_file(study, plan.stage), plan.as_json())
        current.add(file_name(plan.stage))
    # So that `tmjoa gc` frees what only a stage that is gone had used.
    for keys in study.used_keys.glob("*.json"):
        if keys.name not in current:
            keys.unlink()


def module_of(stage: str) -> str:
    return f"tmjoa.stages.{stage.partition('@')[0]}"


def file_name(stage: str) -> str:
    return f"{stage.replace('@', '-')}.json"


def plan_file(study: Study, stage: str) -> Path:
    return study.inputs / "plans" / file_name(stage)
