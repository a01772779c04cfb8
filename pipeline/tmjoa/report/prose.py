"""The report's sentences on what was found."""

import math
from collections.abc import Iterator

from tmjoa.report.cells import SYNTHETIC, in_print, interval, listed, number, p_value, shown
from tmjoa.report.cohort_tables import losses, stages
from tmjoa.report.context import Context
from tmjoa.stats.analysis import PART_NAMES, Analysis
from tmjoa.stats.performance import Performance
from tmjoa.stats.roc import has_both_classes
from tmjoa.words import counted

FEW_PATIENTS = 20  # in the rarer class
TELLING_AUC = 0.6
SIGNIFICANT = 0.05


def _size(analysis: Analysis, unit: str) -> str:
    counts = analysis.part.counts
    return (
        f"{counted(counts['cases'], unit)} ({counts['positives']:,} positive) of "
        f"{counted(counts['patients'], 'patient')}"
    )


def opening(analysis: Analysis, context: Context) -> str:
    """Say what the primary model did, in words that need no statistics."""
    found = analysis.performance[analysis.shown][analysis.primary].confusion
    ill, well = found["tp"] + found["fn"], found["tn"] + found["fp"]
    # With folds, a validation case is called once in each fold that it validates in.
    noun = context.unit if len(analysis.part) == analysis.part.counts["cases"] else "prediction"
    clauses = [f"found {found['tp']:,} of {counted(ill, f'positive {noun}')}"] * bool(ill)
    clauses += [f"cleared {found['tn']:,} of {counted(well, f'negative {noun}')}"] * bool(well)
    patients = counted(analysis.part.counts["patients"], f"{PART_NAMES[analysis.shown]} patient")
    return f"In {patients}, the model {analysis.title(analysis.primary)} {listed(clauses)}."


def summary(analysis: Analysis, context: Context) -> list[str]:
    """Return the lines that a run ends with."""
    measured = analysis.performance[analysis.shown]
    width = max(map(len, analysis.names))
    lines = [
        f"AUC (95% CI) on the {PART_NAMES[analysis.shown]} set, {_size(analysis, context.unit)}:"
    ]
    for name, found in measured.items():
        value, ends = shown(found["auc"])
        role = "  primary" * (name == analysis.primary)
        lines.append(f"  {name:{width}}  {value}{f' ({ends})' * bool(ends)}{role}")
    lines += ["The test set is sealed."] * analysis.settings.sealed
    return lines + [f"{SYNTHETIC}."] * context.synthetic


def verdict(analysis: Analysis) -> str:
    """Say which differences from the primary model the data support."""
    found = analysis.differences.values()
    if all(math.isnan(c.p_holm) for c in found):
        return ""
    clear = [c for c in found if c.p_holm < SIGNIFICANT]
    if not clear:
        return "No other model had a significantly higher or lower AUC."
    higher = [analysis.title(c.a) for c in clear if c.difference.value > 0]
    lower = [analysis.title(c.a) for c in clear if c.difference.value < 0]
    clauses = [
        f"significantly {way} for {listed(names)}"
        for way, names in (("higher", higher), ("lower", lower))
        if names
    ]
    primary = analysis.title(analysis.primary)
    return f"Compared with that of {primary}, the AUC was {', and '.join(clauses)}."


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
    if lacking and "val" in analysis.parts and not analysis.thresholds_from_shown:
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


def results(analysis: Analysis, context: Context) -> list[str]:
    """Return the paragraphs of a Results section."""
    return [" ".join(filter(None, part(analysis, context))) for part in (_who, _how_well)]


def _who(analysis: Analysis, context: Context) -> Iterator[str]:
    unit, sizes = context.unit, stages(analysis, context)
    cases, positives, patients = sizes.pop("Analysed")
    yield (
        f"The analysis included {counted(cases, unit)} of {counted(patients, 'patient')}; "
        f"{positives:,} were positive."
    )
    if lost := losses(analysis, context):
        reasons = "; ".join(f"{reason.lower()}: {count:,}" for reason, count in lost.items())
        everything = counted(context.flow.rows, unit)
        yield f"The rest of the {everything} listed were not analysed ({reasons})."
    if quartiles := analysis.cohort.age_quartiles:
        low, median, high = quartiles[0]
        yield f"The median age was {median:.3g} years (IQR {low:.3g} to {high:.3g})."
    if analysis.part.counts["cases"] < cases:
        yield f"The {PART_NAMES[analysis.shown]} set held {_size(analysis, unit)}."


def _beside_the_label(analysis: Analysis) -> Iterator[str]:
    model = analysis.target_model or ""
    findings = analysis.targets.findings[analysis.shown].items()
    if aucs := [
        f"{in_print(f.models[model]['auc'])} for {n}" for n, f in findings if model in f.models
    ]:
        yield f"The AUC of {analysis.title(model)} was {listed(aucs)}."
    if grade := analysis.targets.grades[analysis.shown].get(model):
        yield (
            f"For the grade, the quadratic kappa of {analysis.title(model)} was "
            f"{in_print(grade.kappa)} and its mean absolute error {in_print(grade.error)}."
        )
    if added := analysis.image_adds:
        yield (
            "Adding the images to the clinical variables changed the AUC by "
            f"{in_print(added.difference)}, with a p of {p_value(added.p)}."
        )


def _how_well(analysis: Analysis, context: Context) -> Iterator[str]:
    def rates(found: Performance) -> str:
        sensitivity, specificity = in_print(found["sensitivity"]), in_print(found["specificity"])
        return f"sensitivity was {sensitivity} and specificity {specificity}"

    name, found = analysis.primary, analysis.performance[analysis.shown][analysis.primary]
    yield (
        f"On the {PART_NAMES[analysis.shown]} set, the AUC of {analysis.title(name)} was "
        f"{in_print(found['auc'], '95% CI ')}. At its threshold, {rates(found)}."
    )
    if visits := analysis.patient_level.get(name):
        yield f"Per patient, the AUC was {in_print(visits['auc'])}, {rates(visits)}."
    if analysis.gives_probabilities(name):
        fit = analysis.calibration[name]
        yield (
            f"The calibration slope was {in_print(fit.slope)}, the calibration intercept "
            f"{in_print(fit.intercept)} and the Brier score {in_print(found['brier'])}."
        )
    yield verdict(analysis)
    yield from _beside_the_label(analysis)
    for reader in analysis.readers:
        yield f"For {analysis.title(reader.name)}, {rates(reader.reader)}."
    if guesses := {k: v for k, v in analysis.shortcuts.items() if not math.isnan(v.value)}:
        column = max(guesses, key=lambda key: guesses[key].value)
        yield (
            f"The best guess at the label without images ({column.lower()}) had an AUC of "
            f"{in_print(guesses[column])}."
        )
