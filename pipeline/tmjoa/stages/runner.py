"""Running one stage on its plan."""

import importlib

from tmjoa.errors import UserError
from tmjoa.stages.plans import Plan, all_plans, file_name, module_of, plan_file
from tmjoa.store.code import hash_code_now, parsed_code_kept_in
from tmjoa.store.files import read_json, write_json
from tmjoa.study.layout import Study
from tmjoa.study.settings import load_params


def run_stage(study: Study, stage: str) -> None:
    keys = study.used_keys / file_name(stage)
    try:
        with parsed_code_kept_in(study.store.root / "code.json"):
            _run(study, stage)
    except BaseException:
        # So that `tmjoa gc` spares what the next attempt will need.
        study.store.used.update(read_json(keys) if keys.exists() else ())
        raise
    finally:
        write_json(keys, sorted(study.store.used))


def _run(study: Study, stage: str) -> None:
    if stage == "inputs":
        importlib.import_module(module_of(stage)).run(study, load_params(study.params))
        return
    plan = _unchanged_plan(study, stage, "since the stage `inputs` last ran")
    importlib.import_module(module_of(stage)).run(study, **plan.arguments)
    # DVC would record the edited settings against the output of the old ones.
    _unchanged_plan(study, stage, "while it ran")


def _unchanged_plan(study: Study, stage: str, when: str) -> Plan:
    plan = next((p for p in all_plans(load_params(study.params)) if p.stage == stage), None)
    if plan is None or plan.as_json(hash_code_now) != read_json(plan_file(study, stage)):
        raise UserError(
            f"The settings or the code of {stage} changed {when}. Run `dvc repro` again; "
            "finished work is kept."
        )
    return plan
