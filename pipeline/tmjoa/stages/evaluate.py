"""Stage `evaluate`: calibration, thresholds, ensembles, scores and the model bundles."""

from tmjoa.cohort.rows import listing
from tmjoa.cohort.table import write_csv
from tmjoa.experiments.bundling import write_bundles
from tmjoa.experiments.predictions import write_predictions
from tmjoa.experiments.results import Results, load_results
from tmjoa.experiments.saved_scores import saved_scores
from tmjoa.inference.card import write_card
from tmjoa.params import UPTAKE_RATIO, Params
from tmjoa.report.methods import label_meaning
from tmjoa.report.model_card import model_card
from tmjoa.stats.tracked import headline_metrics, model_metrics, roc_rows
from tmjoa.store.files import empty_folder, write_json
from tmjoa.store.hashing import hash_values
from tmjoa.study.layout import SCORES_FILE, Study
from tmjoa.study.run_identity import write_run_identity


def run(study: Study, params: Params) -> None:
    results = load_results(study, params)
    params = results.cohort.described(params)
    analysis, folds = results.analysis, results.folds
    identities = write_bundles(study, params, results, label_meaning(params.cohort))
    for name in analysis.names:
        write_card(study.bundles / name, model_card(name, params, results))
    write_json(study.root / SCORES_FILE, saved_scores(results))
    write_predictions(study, results)
    if lacking := results.without_uptake_ratio:
        rows = listing(sorted({row.line for row in lacking}))
        print(
            f"Note: there is no model {UPTAKE_RATIO}, since row {rows} gives no ratio, "
            "which needs the camera's counts and a whole head. Exclude it to have that model."
        )
    _write_plots(study, results)

    # Scores on different test sets cannot be compared, and `dvc metrics diff` should show it.
    tested = sorted(
        (
            results.origins[index].scan_identity,
            results.rows[index].side or "",
            results.rows[index].label,
        )
        for index in folds.ever("test")
    )
    about = {"synthetic": folds.synthetic, "test_set": f"set-{hash_values(tested)[:8]}"}
    empty_folder(study.metrics / "experiments")
    empty_folder(study.metrics / "details")
    for name in analysis.names:
        study.write_metrics(f"experiments/{name}", about | headline_metrics(analysis, name))
        study.write_metrics(f"details/{name}", model_metrics(analysis, name))
    study.write_metrics(
        "evaluate", about | {"models": len(analysis.names), "primary": analysis.primary}
    )
    write_run_identity(study, identities)


def _write_plots(study: Study, results: Results) -> None:
    folder = empty_folder(study.metrics / "plots")
    mark = " (synthetic)" * results.folds.synthetic
    roc = [[model + mark, fpr, tpr] for model, fpr, tpr in roc_rows(results.analysis)]
    write_csv(folder / "roc.csv", ["model", "fpr", "tpr"], roc)
    names = ["epoch", "train_loss", "val_loss", "val_auc"]
    curves = [
        [model + mark, *((value := getattr(epoch, name)) and round(value, 4) for name in names)]
        for model, fits in results.runs.items()
        for epoch in fits[0].record.learned.curve
    ]
    write_csv(folder / "learning.csv", ["model", *names], curves)
