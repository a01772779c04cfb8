"""The statistics of a study, for anyone's table of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import ArrayLike

from tmjoa.errors import UserError
from tmjoa.params import EvaluateSettings
from tmjoa.stats.analysis import Analysis, analyse
from tmjoa.stats.cases import Cases, Column
from tmjoa.stats.decisions import Outcome, choose_threshold
from tmjoa.stats.estimate import Estimate, Figures, plain
from tmjoa.stats.performance import RATES, Performance
from tmjoa.stats.roc import Floats, Texts, has_both_classes
from tmjoa.stats.targets import TargetScores


def analyse_scores(
    cases: Cases,
    scores: Mapping[str, ArrayLike],
    settings: EvaluateSettings,
    split: Column | None = None,
    findings: Mapping[str, Mapping[str, Floats]] | None = None,
    grades: Mapping[str, Sequence[str]] | None = None,
) -> Analysis:
    """Analyse finished scores, by model. They are on any scale, and higher means positive.

    `split` may mark rows as "train", "val" or "test". Thresholds then come from the val rows, and
    figures from the test rows, or else from the unmarked ones. Those need every score; val rows may
    lack a model's. `findings` are scores by finding and model, and `grades` are each model's calls.
    """
    columns = {name: np.asarray(column, float) for name, column in scores.items()}
    roles = _roles(split, len(cases))
    shown = "test" if "test" in roles and not settings.sealed else "val"
    for name, column in columns.items():
        spared = (roles == "val") & (shown == "test") & np.isnan(column)
        if missing := int((np.isin(roles, ("val", "test")) & ~np.isfinite(column) & ~spared).sum()):
            raise UserError(
                f"The column {name!r} has no score in {missing} of the rows. Paired comparisons "
                "need every model's score for every row: fill in or delete those rows."
            )
    tuning = "val" if has_both_classes(cases.labels[roles == "val"]) else shown
    rows = roles == tuning
    outcomes = {
        name: Outcome.fixed(column, choose_threshold(cases.labels[own], column[own], settings))
        for name, column in columns.items()
        for own in [rows & ~np.isnan(column)]
    }
    by_finding: dict[str, dict[str, Outcome]] = {}
    for finding, models in (findings or {}).items():
        truth = np.array(cases.findings[finding], float)
        for name, column in models.items():
            if np.isnan(column[~np.isnan(truth) & np.isin(roles, ("val", "test"))]).any():
                raise UserError(
                    f"The column '{name}: {finding}' lacks a score where {finding} is known."
                )
            known = rows & ~np.isnan(truth)
            threshold = choose_threshold(truth[known] == 1, column[known], settings)
            by_finding.setdefault(finding, {})[name] = Outcome.fixed(column, threshold)
    calls = {name: np.array([column]) for name, column in (grades or {}).items()}
    analysis = analyse(cases, roles[None], outcomes, settings, TargetScores(by_finding, calls))
    return replace(analysis, thresholds_from_shown=tuning == shown)


def as_json(analysis: Analysis) -> Figures:
    """Return the JSON of `tmjoa evaluate`."""
    result = {
        **analysis.part.counts,
        "primary": analysis.primary,
        "threshold_rule": analysis.settings.threshold,
        "threshold_from": "same rows" if analysis.thresholds_from_shown else "val rows",
        "models": {name: _model(analysis, name) for name in analysis.names},
        "pairs": [asdict(pair) for pair in analysis.pairs],
        **_details(analysis),
        "notes": table_notes(analysis),
    }
    return dict(plain(result))


def _roles(split: Column | None, rows: int) -> Texts:
    marked = np.array([""] * rows if split is None else [str(value) for value in split], "U5")
    unmarked = ~np.isin(marked, ("train", "val", "test"))
    return np.where(unmarked, "none" if "test" in marked else "test", marked)


def _figures(performance: Performance) -> Figures:
    """`auc_ci` is the symmetric interval, so that it can be checked against pROC."""
    kept = {name: performance[name] for name in ("average_precision", *RATES)}
    auc = _logit_auc(performance["auc"]) | {"auc": performance["auc_symmetric"]}
    return auc | kept | performance.confusion


def _logit_auc(auc: Estimate) -> Figures:
    return {"auc": auc.value, "auc_logit_ci": auc.interval}


def _model(analysis: Analysis, name: str) -> Figures:
    model = analysis.names.index(name)
    performance, scores = analysis.performance[analysis.shown][name], analysis.part.scores[model]
    figures = _figures(performance)
    figures["auc_bootstrap_ci"] = performance["auc_bootstrap"].interval
    estimable = has_both_classes(analysis.part.labels)
    figures["threshold"] = analysis.outcomes[name].thresholds[0] if estimable else None
    if scores.min() >= 0 and scores.max() <= 1:
        figures["brier"] = performance["brier"]
    fit = analysis.calibration[name]
    figures |= {"calibration_slope": fit.slope, "calibration_intercept": fit.intercept}
    if analysis.patient_level:
        figures["patient_level"] = _figures(analysis.patient_level[name])
    if analysis.scanner_aucs:
        figures["scanners"] = {
            k: _logit_auc(aucs[model]) for k, aucs in analysis.scanner_aucs.items()
        }
    return figures | analysis.targets.figures(name, analysis.shown)


def _details(analysis: Analysis) -> Figures:
    """Subgroups and readers are compared with the primary model."""
    return {
        "versus_primary": [asdict(found) for found in analysis.differences.values()],
        "subgroups": {
            factor.name: {
                "p": factor.p,
                "p_holm": factor.p_holm,
                "levels": {
                    group.level: {
                        **group.counts,
                        **_figures(group.performance),
                        "p_versus_rest": group.p_versus_rest,
                    }
                    for group in factor.subgroups
                },
            }
            for factor in analysis.subgroups
        },
        "readers": {
            found.name: {
                **found.counts,
                **{rate: found.reader[rate] for rate in RATES},
                "mcnemar_p": found.p,
            }
            for found in analysis.readers
        },
        **({"image_adds": asdict(analysis.image_adds)} if analysis.image_adds else {}),
        "agreements": [asdict(found) for found in analysis.agreements],
        "shortcuts": {name: _logit_auc(auc) for name, auc in analysis.shortcuts.items()},
        "cohort": asdict(analysis.cohort),
    }


def table_notes(analysis: Analysis) -> list[str]:
    """What the reader of a table's figures must know."""
    cases, roles, notes = analysis.cases, analysis.roles[0], []
    if not has_both_classes(analysis.part.labels):
        notes.append("All evaluated rows have the same label, so AUCs are not estimable.")
    elif analysis.thresholds_from_shown:
        notes.append(
            "Each threshold was chosen on the rows that it is judged on, so sensitivity, "
            "specificity, PPV, NPV, accuracy and F1 are optimistic; AUC is not affected. To avoid "
            "that, mark other rows of both classes as val in a split column."
        )
    if len(analysis.part) < len(cases):
        notes.append(
            f"The figures are for {len(analysis.part)} of the {len(cases)} rows: "
            f"those that the split column leaves for {analysis.shown}."
        )
    notes += [
        f"{name} has scores for only {count} of the val rows, and its threshold is from those."
        for name, count in analysis.partly_validated.items()
    ]
    others = cases.clusters[~np.isin(roles, (analysis.shown, "none"))]
    if shared := len(np.intersect1d(cases.clusters[analysis.part.case], others)):
        notes.append(
            f"{shared} of the evaluated patients also have rows in another split, so every figure "
            "may be optimistic. Split by patient."
        )
    if len(analysis.names) > 1 and analysis.primary_reason == "alphabet":
        notes.append(
            f"No primary model was named, so {analysis.primary}, the first by name, stands in. "
            "Name the one that you planned to test with --primary."
        )
    return notes
