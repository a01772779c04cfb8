"""A bundle's model card. It goes wherever the bundle does, so it holds totals and no name."""

import numpy as np

from tmjoa.experiments.results import Results
from tmjoa.imaging.modality import MODALITIES
from tmjoa.inference.bundle import notice
from tmjoa.params import CLINICAL, COMBINED, Params
from tmjoa.report.cells import in_print, listed, number
from tmjoa.report.methods import label_meaning, study_title
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.words import counted


def model_card(name: str, params: Params, results: Results) -> dict[str, str]:
    """Each section's text, by its heading."""
    analysis, modality = results.analysis, MODALITIES[params.cohort.modality]
    threshold = number(float(analysis.outcomes[name].thresholds.mean()))
    return {
        "Task": f"{study_title(params.cohort)}. It gives each {modality.unit} a probability, "
        f"and calls it positive from {threshold} upwards.",
        "Meaning of positive": label_meaning(params.cohort),
        "Cohort": _cohort(analysis, modality.unit),
        "Performance": _performance(analysis, name, modality.unit),
        **_beside_the_label(params, results, name),
        "Limits": _limits(results, name),
    }


def _beside_the_label(params: Params, results: Results, name: str) -> dict[str, str]:
    analysis, card = results.analysis, {}
    findings = analysis.targets.findings[analysis.shown].items()
    if aucs := [f"{n} {in_print(f.models[name]['auc'])}" for n, f in findings if name in f.models]:
        card["Findings"] = f"AUC on the same set: {listed(aucs)}."
    if grade := analysis.targets.grades[analysis.shown].get(name):
        scale, kappa = ", ".join(results.folds.scale), in_print(grade.kappa)
        card["Grade"] = f"It gives one of {scale}. Quadratic kappa on the same set: {kappa}."
    if results.clinical and name in (CLINICAL, COMBINED):
        card["Clinical columns"] = f"It takes {listed(params.cohort.clinical)}."
    return card


def _cohort(analysis: Analysis, unit: str) -> str:
    cases, seen = analysis.cases, np.isin(analysis.roles, ("train", "val")).any(axis=0)
    used, patients = cases.labels[seen], len(set(cases.clusters[seen]))
    text = (
        f"It was developed on {counted(len(used), unit)} ({used.sum():,} positive) of "
        f"{counted(patients, 'patient')}."
    )
    counts = {column: len(set(cases.text(column)[seen]) - {""}) for column in ("site", "scanner")}
    if sources := [counted(count, column) for column, count in counts.items() if count]:
        text += f" They came from {listed(sources)}."
    if quartiles := analysis.cohort.age_quartiles:
        low, median, high = quartiles[0]
        text += f" The study's median age was {median:.3g} years (IQR {low:.3g} to {high:.3g})."
    return text


def _performance(analysis: Analysis, name: str, unit: str) -> str:
    found, counts = analysis.performance[analysis.shown][name], analysis.part.counts
    text = (
        f"On the {PART_NAMES[analysis.shown]} set of {counted(counts['cases'], unit)} "
        f"({counts['positives']:,} positive) of {counted(counts['patients'], 'patient')}: AUC "
        f"{in_print(found['auc'], '95% CI ')}, sensitivity {in_print(found['sensitivity'])}, "
        f"specificity {in_print(found['specificity'])}"
    )
    if analysis.shown == "val":
        return f"{text}. The test set was sealed; choices were made on these cases, which flatters."
    text += f", calibration slope {in_print(analysis.calibration[name].slope)}."
    if len(analysis.roles) > 1:
        text += " That is each fold's model on its own test cases; the bundle is their mean."
    return text


def _limits(results: Results, name: str) -> str:
    analysis = results.analysis
    limits = [
        notice(results.folds.synthetic),
        "Its study holds no evidence on other clinics, scanners or kinds of patient than its own.",
        "Its probabilities assume a share of positives like the cohort's.",
    ]
    if name != analysis.primary:
        limits.append(f"It was exploratory: the study's primary model was {analysis.primary}.")
    if any(row.caveat for row in results.rows):
        limits.append("The label sheet has caveats, which the study's report quotes.")
    return " ".join(limits)
