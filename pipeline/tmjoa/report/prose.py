"""The report's sentences, written from the results and from the settings that were really used."""

import math
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from tmjoa import __version__
from tmjoa.report.cells import counted, interval, number
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.roc import has_both_classes

FEW_PATIENTS = 20  # in the rarer class
TELLING_AUC = 0.6


def verdict(analysis: Analysis) -> str:
    """Say which differences from the primary model the data support."""
    found = analysis.differences.values()
    tested = [c for c in found if not math.isnan(c.p_holm)]
    if not tested:
        return ""
    better = [c.a for c in tested if c.p_holm < 0.05 and c.difference.value > 0]
    worse = sum(c.p_holm < 0.05 and c.difference.value < 0 for c in tested)
    unsure = len(found) - len(better) - worse
    clauses = []
    if better:
        clauses.append(f"{', '.join(better)} did better")
    if worse:
        clauses.append(f"{counted(worse, 'model')} did worse")
    if unsure:
        clauses.append(f"{counted(unsure, 'model')} could not be told apart from it")
    return f"By AUC, at the 5% level after Holm's correction, {' and '.join(clauses)}."


def cautions(analysis: Analysis, context: Context) -> list[str]:
    """Return what a reader must know before trusting the figures."""
    part, name, found = analysis.part, PART_NAMES[analysis.shown], list(context.caveats)
    if analysis.settings.sealed:
        found.append(
            "The test set is sealed. Every result here is from validation cases, on which choices "
            "were made, and so is optimistic. Set evaluate.sealed to false for the final report."
        )
        if len(analysis.roles) > 1:
            found.append("One fold validates on the test cases of others, so the seal is weak.")
    rarer = min(part.where(rows).counts["patients"] for rows in (part.labels, ~part.labels))
    if not rarer:
        found.append(f"The {name} set holds one class only, so AUCs are not estimable.")
    elif rarer < FEW_PATIENTS:
        found.append(
            f"The rarer class has only {counted(rarer, 'patient')} in the {name} set. With so few, "
            "intervals are rough, and models can hardly be ranked."
        )
    labels = analysis.cases.labels
    lacking = sum(not has_both_classes(labels[roles == "val"]) for roles in analysis.roles)
    if lacking and "val" in analysis.parts:
        found.append(
            f"In {counted(lacking, 'fold')} the validation cases lack a class. There, "
            "probabilities are not calibrated and the threshold is 0.5."
        )
    telling = {k: v for k, v in analysis.shortcuts.items() if v.value > TELLING_AUC and v.low > 0.5}
    if telling:
        column, auc = max(telling.items(), key=lambda item: item[1].value)
        found.append(
            f"The label can be guessed without images ({column.lower()}: AUC {number(auc.value)}, "
            f"{interval(auc)}). Judge the models against that figure rather than against 0.5."
        )
    return found


def methods(analysis: Analysis, context: Context) -> list[str]:
    """Return the paragraphs of a methods section."""
    versions = [f"Python {platform.python_version()}"]
    for library in (*context.libraries, "NumPy", "SciPy", "Matplotlib"):
        with suppress(PackageNotFoundError):
            versions.append(f"{library} {version(library)}")
    software = f"The analysis used tmjoa {__version__} with {', '.join(versions)}."
    paragraphs = [
        context.methods,
        _choices(analysis),
        _inference(analysis, context.unit),
        [software],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _choices(analysis: Analysis) -> list[str]:
    settings = analysis.settings
    if "val" not in analysis.parts:
        threshold = number(analysis.outcomes[analysis.primary].thresholds[0])
        return [f"The calibration and the threshold ({threshold}) were fixed before this analysis."]
    rule = {
        "youden": "maximised Youden's index",
        "f1": "maximised F1",
        "sensitivity": f"was the highest with a sensitivity of at least {settings.sensitivity:g}",
    }[settings.threshold]
    sentences = ["Probabilities were averaged over training seeds."] if analysis.seed_aucs else []
    sentences.append(
        "Each trained model was calibrated by Platt scaling on the validation cases, and its "
        f"threshold {rule} on the same cases."
    )
    if len(analysis.roles) > 1:
        sentences.append(
            f"Both were fitted within each of the {len(analysis.roles)} folds, and the folds' "
            "predictions were then pooled."
        )
    if len(analysis.names) > 1:
        how = (
            "named in the settings" if settings.primary else "the one with the best validation AUC"
        )
        sentences.append(
            f"The primary model, {analysis.primary}, was {how}; all others were exploratory."
        )
        if len(analysis.roles) > 1 and not settings.primary:
            sentences.append(
                "That choice pooled the folds' validation cases, which can be test cases of other "
                "folds, so it may slightly favour the primary model."
            )
    if settings.sealed:
        sentences.append("The test set was sealed, and all results are from validation cases.")
    return sentences


def _inference(analysis: Analysis, unit: str) -> list[str]:
    settings = analysis.settings
    optional = {
        f"At patient level, a visit was positive if any {unit} was, and took the highest "
        "probability.": analysis.patient_level,
        "AUCs were compared with the primary model's by paired, clustered DeLong tests, with "
        "Holm's correction.": analysis.differences,
        f"Subgroups' AUCs were compared by {settings.permutations:,} permutations of patients, "
        "with Holm's correction over factors.": analysis.subgroups,
        "The primary model was compared with readers by an exact McNemar test clustered by "
        "patient.": analysis.readers,
        "Agreement between readers was measured by Cohen's kappa.": analysis.agreements,
        "To check for shortcuts, ridge regressions on acquisition and demographic variables alone "
        "were fitted on other patients, and scored like the models.": analysis.shortcuts,
        "Patients' characteristics were compared by rank tests for age and by chi-square tests "
        "otherwise, or by Fisher's test where an expected count was below 5.": (
            analysis.cohort.characteristics
        ),
    }
    return [
        f"The unit of analysis was the {unit}, and the {unit}s of one patient were not taken as "
        "independent. The 95% interval of each area under the ROC curve (AUC) came from DeLong's "
        "variance in Obuchowski's form for clustered data, on the logit scale. Other intervals "
        "were percentiles of "
        f"{settings.bootstrap:,} bootstrap resamples of patients (seed {settings.seed}); a figure "
        "of exactly 0 or 1 was given the Clopper-Pearson bound for its number of patients. "
        "Calibration was assessed by a reliability plot and the Brier score, and clinical "
        "usefulness by a decision curve.",
        *(sentence for sentence, results in optional.items() if results),
        "All tests were two-sided.",
    ]
