"""The totals of a study's statistics that go to git."""

import numpy as np

from tmjoa.params import COMBINED
from tmjoa.stats.analysis import Analysis
from tmjoa.stats.estimate import Figures, plain
from tmjoa.stats.roc import has_both_classes, sensitivity_at

ROC_GRID = np.arange(51) / 50
DIGITS = 4
# DVC gives each number a line or a column of its own, and passes over lists such as `auc_ci`.
HEADLINE = {
    "val": ("auc", "auc_ci"),
    "test": ("auc", "auc_ci", "sensitivity", "specificity", "sealed"),
}


def model_metrics(analysis: Analysis, name: str) -> Figures:
    """Return one model's figures for git: totals only, with no id, site or scanner name."""
    figures: Figures = {"primary": name == analysis.primary}
    figures["val"], figures["test"] = {"auc": None}, {"auc": None}
    for role, part in analysis.parts.items():
        counts = part.scored_by(analysis.names.index(name)).counts
        figures[role] = {**analysis.performance[role][name].estimates, **counts}
        del figures[role]["auc_bootstrap"], figures[role]["auc_symmetric"]
        figures[role] |= analysis.targets.figures(name, role)
    if analysis.settings.sealed:
        figures["test"]["sealed"] = True
    shown, fit = figures[analysis.shown], analysis.calibration[name]
    shown |= {"calibration_slope": fit.slope, "calibration_intercept": fit.intercept}
    if analysis.patient_level:
        level = analysis.patient_level[name]
        shown["patient_level"] = {key: level[key] for key in ("auc", "sensitivity", "specificity")}
    if name in analysis.differences:
        found = analysis.differences[name]
        shown["versus_primary"] = {"auc_difference": found.difference, "p_holm": found.p_holm}
    if name == COMBINED and (added := analysis.image_adds):
        shown["image_adds"] = {"auc_difference": added.difference, "p": added.p}
    if name in analysis.seed_aucs:
        shown["auc_sd_over_seeds"] = np.std(analysis.seed_aucs[name], ddof=1)
    figures["threshold"] = analysis.outcomes[name].thresholds.mean()
    return dict(plain(figures, DIGITS))


def headline_metrics(analysis: Analysis, name: str) -> Figures:
    """Return the few of those figures that `dvc metrics diff` and `dvc exp show` list."""
    figures = model_metrics(analysis, name)
    headline = {
        role: {key: figures[role][key] for key in keys if key in figures[role]}
        for role, keys in HEADLINE.items()
    }
    shown, own = figures[analysis.shown], headline[analysis.shown]
    if grade := shown.get("grade"):
        own["grade"] = {key: grade[key] for key in ("kappa", "kappa_ci")}
    if findings := shown.get("findings"):
        own["findings"] = {
            finding: {key: each[key] for key in ("auc", "auc_ci")}
            for finding, each in findings.items()
        }
    return headline


def roc_rows(analysis: Analysis) -> list[tuple[str, float, float]]:
    """Return (model, fpr, tpr) rows of the shown part's ROC curves, on a fixed grid of `fpr`."""
    part = analysis.part
    if not has_both_classes(part.labels):
        return []
    return [
        (name, float(fpr), round(float(tpr), DIGITS))
        for name, scores in zip(analysis.names, part.scores, strict=True)
        for fpr, tpr in zip(ROC_GRID, sensitivity_at(part.labels, scores, ROC_GRID), strict=True)
    ]
