"""Stage `report`: the study's page, with its tables and figures."""

from tmjoa.experiments.results import load_results
from tmjoa.params import Params
from tmjoa.report.prose import summary
from tmjoa.report.study import write_report
from tmjoa.report.study_context import study_context
from tmjoa.study.layout import Study


def run(study: Study, params: Params) -> None:
    results = load_results(study, params)
    params = results.cohort.described(params)
    context = study_context(study, params, results)
    write_report(study.reports, results.analysis, context)
    counts = {name: len(list((study.reports / name).iterdir())) for name in ("figures", "tables")}
    study.write_metrics("report", {f"{name[:-1]}_files": count for name, count in counts.items()})
    print(*summary(results.analysis, context), sep="\n")
    print("The report is reports/index.html, and its draft for a paper reports/manuscript.docx.")
