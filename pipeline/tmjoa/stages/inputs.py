"""Stage `inputs`: everything outside DVC's sight, as small files for the other stages."""

from pydantic_core import to_jsonable_python

from tmjoa.params import Params
from tmjoa.stages.backbones import record_backbones
from tmjoa.stages.intake import stop_on, take_in
from tmjoa.stages.plans import all_plans, module_of, plan_file, plan_record
from tmjoa.stages.saved_split import split_rows
from tmjoa.stages.site_cache import keep_site_cache_inside
from tmjoa.stages.source import find_source
from tmjoa.stages.study import Study
from tmjoa.store.files import write_json
from tmjoa.store.hashing import hash_code, hash_values


def run(study: Study, params: Params) -> None:
    keep_site_cache_inside(study)
    sheet, scans = find_source(study, params)
    intake = take_in(sheet, params.cohort, study.store, scans)
    for problem in intake.problems:
        if not problem.fatal:
            print(f"Note: {problem}")
    stop_on(intake.problems, sheet.name)

    included = [row for row in intake.rows if row.included]
    split = split_rows(study, included, params.split, save=True)
    record_backbones(study, params)

    write_json(study.inputs / "split.json", hash_values(split.saved))
    rows = zip(intake.cases, intake.rows, strict=True)
    write_json(study.inputs / "rows.json", to_jsonable_python(list(rows)))
    write_json(study.inputs / "scans.json", intake.contents)
    write_json(study.inputs / "places.json", intake.places)
    for stage, arguments in all_plans(params):
        write_json(plan_file(study, stage), plan_record(hash_code(module_of(stage)), arguments))

    excluded = [row.label for row in intake.rows if row.exclude]
    facts = {
        "synthetic": any(row.synthetic for row in included),
        "rows": len(intake.rows),
        "cases": len(included),
        "positive": sum(row.label == 1 for row in included),
        "patients": len({row.patient for row in included}),
        "unlabelled": sum(row.label is None and not row.exclude for row in intake.rows),
        "excluded": {
            "positive": excluded.count(1),
            "negative": excluded.count(0),
            "unlabelled": excluded.count(None),
        },
    }
    study.write_metrics("inputs", facts)
