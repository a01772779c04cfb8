"""The methods paragraph's sentences on data and models, from the settings really used."""

from collections.abc import Set

from tmjoa.nets.checkpoints import UNTRAINED
from tmjoa.params import ExperimentSettings, SliceSettings, SplitSettings
from tmjoa.training.head import HEADS


def splitting(settings: SplitSettings, folds: int, *, from_sheet: Set[str | None]) -> str:
    """`from_sheet` holds the values of the sheet's split column, and None if some row lacks one."""
    if settings.protocol == "holdout" and from_sheet != {None}:
        if None not in from_sheet and "val" in from_sheet:
            return "Patients were assigned to training, validation and test by the label sheet."
        return (
            "Patients kept the parts that the label sheet gave; what it left open was assigned by "
            "patient, stratified by label and site."
        )
    tested = {
        "holdout": f"{settings.test:.0%} of patients, stratified by label and site, were held out",
        "kfold": f"Each of {folds} folds of patients, stratified by label and site, was held out",
        "site": f"Each of {folds} sites was held out in turn",
        "scanner": f"Each of {folds} scanners was held out in turn",
        "date": "The latest visits were held out",
    }[settings.protocol]
    if settings.val is None:
        return (
            f"{tested} for testing. The other patients were cross-validated in "
            f"{settings.inner_folds} inner folds, and a test case was scored by the mean of those "
            "fits; no patient was in two parts."
        )
    return (
        f"{tested} for testing. Of the other patients, {settings.val:.0%} formed the validation "
        "part; no patient was in two parts."
    )


def description(
    settings: ExperimentSettings,
    slices: SliceSettings | None,
    checkpoint: str,
    shape: tuple[int, int],
) -> str:
    """One line on a network. `slices` is None for a 2D scan."""
    if checkpoint in UNTRAINED:
        trained = "trained from random weights"
    elif finetune := settings.finetune:
        trained = f"last {finetune.blocks} {'blocks' if finetune.blocks > 1 else 'block'} trained"
    else:
        trained = "frozen"
    parts = [f"{checkpoint} at {shape[0]} x {shape[1]} px", trained]
    if slices:
        each = " each" * (len(slices.planes) > 1)
        parts.append(f"{slices.count} {' + '.join(slices.planes)} slices{each}")
        parts += [f"the middle {slices.field:.0%} of the box"] * (slices.field < 1)
    if slices or not HEADS[settings.pool].only_pools:
        parts.append(HEADS[settings.pool].words)
    return ", ".join(parts)


def training(name: str, line: str, settings: ExperimentSettings, *, cross_validated: bool) -> str:
    """How one experiment was trained; `line` is its description."""
    head = HEADS[settings.pool]
    ending = (
        "; its learning rates fell to zero along half a cosine, and its last epoch was kept"
        if cross_validated
        else f"; it was stopped after {settings.patience} epochs without a better validation AUC, "
        "and kept at its best epoch"
    )
    return f"The model {name} ({line}) was {head.method(settings)}{ending * head.uses_loop}."
