"""`python -m tmjoa.stages STAGE`: what dvc.yaml runs."""

import importlib
import sys
from typing import Any

from tmjoa.errors import UserError, without_traceback
from tmjoa.params import load_params
from tmjoa.stages.plans import all_plans, module_of, plan_file, plan_record
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json, write_json
from tmjoa.store.hashing import hash_code_now


def run_stage(study: Study, stage: str) -> None:
    keys = study.used_keys / plan_file(study, stage).name
    try:
        if stage == "inputs":
            importlib.import_module(module_of(stage)).run(study, load_params(study.params))
        else:
            arguments = _unchanged_plan(study, stage, "since the stage `inputs` last ran")
            importlib.import_module(module_of(stage)).run(study, **arguments)
            # DVC would record the edited settings against the output of the old ones.
            _unchanged_plan(study, stage, "while it ran")
    except BaseException:
        # So that `tmjoa gc` spares what the next attempt will need.
        study.store.used.update(read_json(keys) if keys.exists() else ())
        raise
    finally:
        write_json(keys, sorted(study.store.used))


def _unchanged_plan(study: Study, stage: str, when: str) -> dict[str, Any]:
    arguments = dict(all_plans(load_params(study.params))).get(stage)
    record = plan_record(hash_code_now(module_of(stage)), arguments)
    if arguments is None or record != read_json(plan_file(study, stage)):
        raise UserError(
            f"The settings or the code of {stage} changed {when}. Run `dvc repro` again; "
            "finished work is kept."
        )
    return arguments


if __name__ == "__main__":
    with without_traceback():
        run_stage(Study.of_stage(), sys.argv[1])
