"""Stage `report`: the study's page, with its tables and figures."""

from tmjoa.experiments.results import load_results
from tmjoa.params import Params
from tmjoa.report.study import write_report
from tmjoa.report.study_context import study_context
from tmjoa.study.layout import Study


def run(study: Study, params: Params) -> None:
    results = load_results(study, params)
    write_report(study.reports, results.analysis, study_context(study, params, results))
    counts = {name: len(list((study.reports / name).iterdir())) for name in ("figures", "tables")}
    study.write_metrics("report", {f"{name[:-1]}_files": count for name, count in counts.items()})
