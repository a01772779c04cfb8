"""The Methods' sections on thresholds, statistics and software, from the analysis as it ran."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from tmjoa import __version__
from tmjoa.report.cells import listed, number
from tmjoa.report.context import Context
from tmjoa.stats.analysis import Analysis
from tmjoa.stats.decisions import Calibration


def methods(analysis: Analysis, context: Context) -> dict[str, str]:
    """Return every paragraph of the Methods, by its heading."""
    versions = [f"Python {platform.python_version()}"]
    for library in (*context.libraries, "NumPy", "SciPy", "Matplotlib"):
        with suppress(PackageNotFoundError):
            versions.append(f"{library} {version(library)}")
    sections = {
        **context.methods,
        "Thresholds and the primary model": [*_thresholds(analysis), *_primary(analysis)],
        "Statistical analysis": _statistics(analysis, context.unit),
        "Software": [f"The analysis used tmjoa {__version__} with {listed(versions)}."],
    }
    return {heading: " ".join(sentences) for heading, sentences in sections.items() if sentences}


def _thresholds(analysis: Analysis) -> list[str]:
    settings = analysis.settings
    rule = {
        "youden": "maximised Youden's index",
        "f1": "maximised F1",
        "sensitivity": f"was the highest with a sensitivity of at least {settings.sensitivity:g}",
    }[settings.threshold]
    if analysis.thresholds_from_shown:
        return [f"Each model's threshold {rule} on the same cases on which it was then judged."]
    if "val" not in analysis.parts:
        threshold = number(analysis.outcomes[analysis.primary].thresholds[0])
        return [f"The calibration and the threshold ({threshold}) were fixed before this analysis."]
    if not analysis.tied_on_validation:
        return ["The validation cases held one class, so the threshold was 0.5, uncalibrated."]
    lines = [line for outcome in analysis.outcomes.values() for line in outcome.calibrations]
    if all(line == Calibration() for line in lines):
        return [f"Each model's threshold {rule} on the validation cases."]
    sentences = [
        "Each trained model was calibrated by Platt scaling on the validation cases, and every "
        f"model's threshold {rule} on the same cases."
    ]
    if len(analysis.roles) > 1:
        sentences.append(
            f"Both were fitted within each of the {len(analysis.roles)} folds, and the folds' "
            "predictions were then pooled."
        )
    return sentences


def _primary(analysis: Analysis) -> list[str]:
    sentences = []
    if len(analysis.names) > 1:
        tied = [analysis.title(n) for n in analysis.tied_on_validation if n != analysis.primary]
        tie = f"tied with {listed(tied)} for the best validation AUC, and came first by name"
        how = {
            "named": "was named in the settings",
            "default": "was specified in advance, by the program's default",
            "alphabet": "was the first by name, since none had been named",
            "validation": tie if tied else "had the best validation AUC",
        }[analysis.primary_reason]
        name = analysis.title(analysis.primary)
        sentences.append(f"The primary model, {name}, {how}; the others were exploratory.")
        if len(analysis.roles) > 1 and analysis.primary_reason == "validation":
            sentences.append(
                "That choice pooled the folds' validation cases, which can be test cases of other "
                "folds, so it may slightly favour the primary model."
            )
    if analysis.settings.sealed:
        sentences.append("The test set was sealed, and all results are from validation cases.")
    return sentences


def _statistics(analysis: Analysis, unit: str) -> list[str]:
    settings, part = analysis.settings, analysis.part
    clustered = part.counts["patients"] < len(part)
    by_patient = ", clustered by patient" * clustered
    perfect = any(
        found["auc"].value in (0, 1) and found["auc"].interval
        for measured in (*analysis.performance.values(), analysis.patient_level)
        for found in measured.values()
    )
    cohort = analysis.cohort
    compared = len(cohort.groups) > 1
    applies = {
        f"The unit of analysis was the {unit}.": True,
        f"The {unit}s of one patient were not taken as independent.": clustered,
        "The 95% confidence interval (CI) of each area under the receiver operating characteristic "
        "curve (AUC) was formed on the logit scale from DeLong's variance"
        + ", in Obuchowski's form for clustered data" * clustered
        + ".": True,
        "An AUC of exactly 0 or 1 was given the Clopper-Pearson bound for the number of patients "
        "in the rarer class.": perfect,
        "Sensitivity, specificity, accuracy and the positive and negative predictive values (PPV, "
        "NPV) had Wilson intervals"
        + f", with the number of {unit}s divided by the design effect of patients" * clustered
        + ".": True,
        f"Other intervals were percentiles of {settings.bootstrap:,} bootstrap resamples of "
        f"patients (seed {settings.seed}).": True,
        "The calibration slope came from a logistic regression of the label on the logit of the "
        "probability, and the calibration intercept from the same regression with the slope fixed "
        f"at 1, both with bias-corrected robust standard errors{by_patient}. Overall accuracy of "
        "the probabilities was measured by the Brier score, and clinical usefulness by a decision "
        "curve.": any(map(analysis.gives_probabilities, analysis.names)),
        f"At patient level, a visit was positive if any {unit} was, and took the highest "
        "score.": analysis.patient_level,
        f"AUCs were compared with the primary model's by paired DeLong tests{by_patient}"
        + ", with Holm's correction" * (len(analysis.differences) > 1)
        + ".": analysis.differences,
        f"Subgroups' AUCs were compared by {settings.permutations:,} permutations of patients, "
        "with Holm's correction over factors.": analysis.subgroups,
        "The primary model was compared with each reader by an exact McNemar test"
        f"{by_patient}.": analysis.readers,
        "Agreement between readers was measured by Cohen's kappa.": analysis.agreements,
        "Each finding was judged like the label, on the cases in which it was "
        "recorded.": analysis.target_scores.findings,
        "Agreement on the grade was measured by Cohen's kappa with quadratic weights and by the "
        "mean absolute error, with intervals from a jackknife over "
        "patients.": analysis.target_scores.grades,
        "What the images added was tested by a paired DeLong test of the combined model against "
        "the clinical one.": analysis.image_adds,
        "To check for shortcuts, ridge regressions on acquisition and demographic variables alone "
        "were fitted on other patients, and scored like the models.": analysis.shortcuts,
        "Patients' ages were compared by rank tests.": compared and cohort.age_quartiles,
        "Categorical characteristics were compared by the chi-square test, or by Fisher's test "
        "where an expected count was below 5.": compared and cohort.characteristics,
        "All tests were two-sided.": True,
    }
    return [sentence for sentence, used in applies.items() if used]
