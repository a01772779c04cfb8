"""Stage `inputs`: everything outside DVC's sight, as small files for the other stages."""

from tmjoa.cohort.causes import by_cause
from tmjoa.cohort.named import Use
from tmjoa.errors import UserError
from tmjoa.experiments.duration import announce_duration
from tmjoa.features.backbones import record_backbones
from tmjoa.params import Params
from tmjoa.stages.plans import write_plans
from tmjoa.store.files import write_json
from tmjoa.study.cohort import check_sheet, stop_on
from tmjoa.study.generated import require_upgraded
from tmjoa.study.layout import Study
from tmjoa.study.leftovers import remove_leftovers
from tmjoa.study.run_identity import InputHashes
from tmjoa.study.site_cache import keep_site_cache_inside
from tmjoa.study.source import find_source, settle_source
from tmjoa.study.split_file import ensure_split_file


def run(study: Study, params: Params) -> None:
    require_upgraded(study)
    settle_source(study)
    keep_site_cache_inside(study)
    source = find_source(study, params)
    print(f"Reading {source.sheet}", flush=True)
    checked = check_sheet(
        source.sheet,
        params.cohort,
        study.store,
        source.scans,
        Use.of_study(params),
    )
    for problem in by_cause(checked.problems):
        if not problem.fatal:
            print(f"Note: {problem}")
    stop_on(checked.problems, source.sheet.name)

    cases, included = checked.cohort.cases, checked.cohort.included
    ensure_split_file(study)
    if obstacle := _obstacle(study, params, labelled=bool(cases)):
        print(f"Note: only the stage `contact` can run. {obstacle}")
    else:
        announce_duration(study, params, included)
    write_json(study.obstacle, obstacle)

    write_json(study.cohort, checked.cohort)
    # Two narrower views of the cohort, for stages that a changed label must not rerun.
    write_json(study.inputs / "scans.json", [case.key for case in checked.cohort.scored])
    places = [(case.key, case.caption, case.row.synthetic) for case in checked.cohort.shown]
    write_json(study.inputs / "places.json", places)
    write_json(study.input_hashes, InputHashes.of(study, params, checked.cohort))
    write_plans(study, params)
    remove_leftovers(study, params)

    excluded = [row.label for row in checked.rows if row.exclude]
    kept = [row for row in checked.rows if not row.exclude]
    totals = {
        "synthetic": any(row.synthetic for row in included),
        "rows": len(checked.rows),
        "cases": len(included),
        "positive": sum(row.label == 1 for row in included),
        "patients": len({row.patient for row in included}),
        "unlabelled": sum(row.label is None and not row.aside for row in kept),
        "left_out": sum(row.aside for row in kept),
        "excluded": {
            "positive": excluded.count(1),
            "negative": excluded.count(0),
            "unlabelled": excluded.count(None),
        },
    }
    study.write_metrics("inputs", totals)


def _obstacle(study: Study, params: Params, *, labelled: bool) -> str | None:
    """What keeps training from starting. `resample` stops on it, so that `contact` need not."""
    if not labelled:
        return (
            "No row is both labelled and included, so there is nothing to train on. Fill in the "
            "sheet, or label the scans with `tmjoa review --reader NAME`."
        )
    try:
        record_backbones(study, params)
    except UserError as error:
        return str(error)
    return None
