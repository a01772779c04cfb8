"""The Methods' sections on the models and their training. What models share is said once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tmjoa.experiments.results import Results
from tmjoa.experiments.runs import Fit
from tmjoa.imaging.modality import MODALITIES
from tmjoa.nets.checkpoints import UNTRAINED
from tmjoa.params import (
    AUTO,
    CLINICAL,
    COMBINED,
    UPTAKE_RATIO,
    ExperimentSettings,
    Params,
    SliceSettings,
)
from tmjoa.report.cells import listed
from tmjoa.study.folds import Folds
from tmjoa.training.head import HEADS
from tmjoa.words import counted


def descriptions(
    params: Params, results: Results, checkpoints: Mapping[str, str]
) -> dict[str, str]:
    """One line on each model. `checkpoints` are by the backbone's name in params.yaml."""
    lines = {name: ", ".join(_design(params, name, checkpoints)) for name in params.experiments}
    return lines | {
        name: _untrained(params, results, name) for name in results.models if name not in lines
    }


def models(params: Params, results: Results, checkpoints: Mapping[str, str]) -> list[str]:
    designs = {name: _design(params, name, checkpoints) for name in params.experiments}
    return [
        *(f"{_subject(results, names)} used {listed(parts)}." for names, parts in _shared(designs)),
        *(
            f"{_subject(results, [name])} was {_untrained(params, results, name)}."
            for name in results.models
            if name not in designs
        ),
    ]


def training(params: Params, results: Results) -> list[str]:
    experiments = params.experiments
    ways = {name: [HEADS[each.pool].method(each)] for name, each in experiments.items()}
    details = {name: HEADS[each.pool].details(each) for name, each in experiments.items()}
    looped = {name: each for name, each in experiments.items() if HEADS[each.pool].uses_loop}
    lengths = {}
    for name, each in looped.items():
        folds = results.folds.of(each)
        lengths[name] = _epochs(each, results.runs[name], folds)
        details[name] += _schedule(each, results.runs[name], folds)
        if folds != results.folds:
            ways[name].append(
                "fitted once, to the label alone, with the first inner fold as the only "
                "validation cases"
            )
    for name, each in experiments.items():
        if each.finetune and (start := each.finetune.start_from):
            ways[name].append(f"started from the weights of {results.analysis.title(start)}")
        if each.seeds > 1:
            ways[name].append(f"averaged over {each.seeds} seeds")
    return [
        *(
            f"{_subject(results, names)} {'were' if names[1:] else 'was'} {', and '.join(parts)}."
            for names, parts in _shared(ways)
        ),
        *(f"{_subject(results, names)} had {listed(parts)}." for names, parts in _shared(details)),
        *(f"{_subject(results, names)} {listed(parts)}." for names, parts in _shared(lengths)),
    ]


def _shared(phrases: Mapping[str, Sequence[str]]) -> Iterator[tuple[Sequence[str], list[str]]]:
    """Each phrase once, with those that hold for the same models; the most widely shared first."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for phrase in dict.fromkeys(phrase for own in phrases.values() for phrase in own):
        names = tuple(name for name, own in phrases.items() if phrase in own)
        groups.setdefault(names, []).append(phrase)
    yield from sorted(groups.items(), key=lambda group: -len(group[0]))


def _subject(results: Results, names: Sequence[str]) -> str:
    if len(names) == len(results.runs) > 2:
        return f"All {len(names)} {'image' if results.clinical else 'fitted'} models"
    return f"The model{'s' * (len(names) > 1)} {_titles(results, names)}"


def _titles(results: Results, names: Iterable[str]) -> str:
    return listed([results.analysis.title(name) for name in names])


def _design(params: Params, name: str, checkpoints: Mapping[str, str]) -> list[str]:
    settings, flat = params.experiments[name], MODALITIES[params.cohort.modality].flat
    checkpoint, head = checkpoints[settings.backbone], HEADS[settings.pool]
    rows, columns = params.backbones[settings.backbone].shape
    if checkpoint in UNTRAINED:
        weights = "a backbone trained from random weights"
    elif finetune := settings.finetune:
        last = f"{finetune.blocks} blocks" if finetune.blocks > 1 else "block"
        weights = f"fine-tuning of the backbone's last {last}"
    else:
        weights = "a frozen backbone"
    parts = [f"{checkpoint} at {rows} x {columns} pixels", weights]
    if params.backbones[settings.backbone].arithmetic == "int8":
        parts.append("8-bit integers in the frozen blocks")
    if not flat:
        parts.append(_slices(params.slices[settings.slices]))
    return parts + [head.words] * (not (flat and head.only_pools))


def _slices(settings: SliceSettings) -> str:
    if len(settings.planes) > 1:
        text = f"{counted(settings.count, 'slice')} in each of the {listed(settings.planes)} planes"
    else:
        text = counted(settings.count, f"{settings.planes[0]} slice")
    depth = f"spread over the middle {settings.field * settings.span:.0%} of the box"
    return (
        f"{text} ({depth}{f', showing {settings.field:.0%} of its width' * (settings.field < 1)})"
    )


def targets(params: Params, results: Results) -> list[str]:
    folds, sentences = results.folds, []
    if names := [*["the grade"] * bool(folds.scale), *folds.findings]:
        once = any(folds.of(each) != folds for each in params.experiments.values())
        sentences.append(
            f"Each {'cross-validated ' * once}model also learned {listed(names)}, from the "
            "training cases in which each was recorded: by patch detectors of its own where the "
            "model had those, and otherwise by a ridge regression on the model's pooled features."
        )
    if folds.findings:
        sentences.append(
            "Each finding was calibrated, blended and given a threshold like the label."
        )
    if folds.scale:
        sentences.append(
            f"The grade ({', '.join(folds.scale)}) was learned as one score, which a proportional-"
            "odds model of the validation cases turned into probabilities. The score was cut "
            "so that each grade was called as often as it occurred in those cases."
        )
    return sentences


def _untrained(params: Params, results: Results, name: str) -> str:
    shares = {member.source.name: member.weights for member in results.models[name].members}
    title = results.analysis.title
    if results.clinical and name == CLINICAL:
        columns = params.cohort.clinical
        taken = listed(columns) if len(columns) <= 12 else f"{len(columns)} clinical variables"
        return (
            f"the mean of a ridge and a lasso logistic regression on {taken}, fitted within the "
            "folds, with the training mean in place of a missing value"
        )
    if results.clinical and name == COMBINED:
        both = listed([title(results.clinical.image_model), title(CLINICAL)])
        return f"a logistic regression on the logits of {both}, fitted on the validation cases"
    if name == UPTAKE_RATIO:
        return "the counts in a box on the joint over those in a box on the parietal bone"
    if name == AUTO:
        weights = ", ".join(f"{title(n)} {share.mean():.0%}" for n, share in shares.items())
        mean = "on average " * (len(results.analysis.roles) > 1)
        return f"a blend with weights chosen on the validation cases ({mean}{weights})"
    return f"the mean calibrated probability of {_titles(results, shares)}"


def _schedule(settings: ExperimentSettings, fits: Sequence[Fit], folds: Folds) -> list[str]:
    if folds.cross_validated:
        return ["a cosine decay of the learning rate"] * (settings.epochs > 1)
    longest = max(len(fit.record.learned.curve) for fit in fits)
    # The first epoch sets the loss to beat, and a lower rate needs one more epoch to act in.
    if settings.plateau_factor == 1 or longest <= settings.plateau_patience + 2:
        return []
    return [
        f"the learning rate multiplied by {settings.plateau_factor:g} whenever the validation loss "
        f"had not fallen for over {counted(settings.plateau_patience, 'epoch')}"
    ]


def _epochs(settings: ExperimentSettings, fits: Sequence[Fit], folds: Folds) -> list[str]:
    def span(values: list[int]) -> str:
        return f"{min(values)} to " * (min(values) < max(values)) + str(max(values))

    ran = [len(fit.record.learned.curve) for fit in fits]
    text = f"ran for {span(ran)} epoch{'s' * (max(ran) > 1)}"
    if folds.cross_validated:
        return [f"{text} and kept the last weights"]
    if stopped := sum(epochs < settings.epochs for epochs in ran):
        which = f" in {stopped} of {len(fits)} fits" * (stopped < len(fits))
        text += (
            f", stopping short of {settings.epochs}{which} after "
            f"{counted(settings.patience, 'epoch')} without improvement,"
        )
    kept = [round(fit.record.learned.chosen["best_epoch"]) for fit in fits]
    return [f"{text} and kept the weights with the best validation AUC, from epoch {span(kept)}"]
