"""Freeing the store."""

from tmjoa.params import load_params
from tmjoa.stages.plans import all_plans, plan_file
from tmjoa.stages.study import Study
from tmjoa.store.files import read_json


def gc(*, dry_run: bool = False) -> tuple[int, int]:
    """Delete what no current stage used when it last ran. Returns files and bytes."""
    study = Study.require()
    stages = ["inputs", *dict(all_plans(load_params(study.params)))]
    lists = [study.used_keys / plan_file(study, stage).name for stage in stages]
    unused = study.store.unused_files(k for path in lists if path.exists() for k in read_json(path))
    size_bytes = sum(path.stat().st_size for path in unused)
    if not dry_run:
        for path in unused:
            path.unlink()
    return len(unused), size_bytes
