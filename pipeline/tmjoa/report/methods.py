"""The methods paragraph's sentences on data and models, from the settings really used."""

from collections.abc import Set

from tmjoa.params import (
    LITE,
    FinetuneSettings,
    HeadSettings,
    Modality,
    ResampleSettings,
    SliceSettings,
    SplitSettings,
)

POOLS = {
    "attention": "attention pooling",
    "mean": "mean pooling",
    "logistic": "logistic regression on features from four depths",
}


def preprocessing(modality: Modality, settings: ResampleSettings) -> str:
    size = settings.size
    return {
        "cbct": (
            f"A {settings.box_mm:g} mm cube around each condyle was resampled to "
            f"{settings.spacing_mm:g} mm voxels and its grey values normalised; left joints were "
            "mirrored."
        ),
        "volumes": f"Each volume was resampled to {size} voxels a side and its grey values scaled.",
        "images": f"Each image was converted to grey and resized to {size} x {size} pixels.",
        "bone-scan-head": (
            "Each lateral skull view was smoothed with a Gaussian filter and cropped around the "
            "joint to 224 x 224 pixels."
        ),
        "bone-scan-body": (
            "Each whole-body view was cropped below the shoulders and resized to 608 x 224 pixels; "
            "a patient was positive if either joint was."
        ),
    }[modality]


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
    return (
        f"{tested} for testing. Of the other patients, {settings.val:.0%} formed the validation "
        "part; no patient was in two parts."
    )


def description(
    settings: HeadSettings, slices: SliceSettings | None, checkpoint: str, shape: tuple[int, int]
) -> str:
    """One line on a network. `slices` is None for a 2D scan."""
    if checkpoint == LITE:
        trained = "trained from random weights"
    elif isinstance(settings, FinetuneSettings):
        trained = f"last {settings.blocks} {'blocks' if settings.blocks > 1 else 'block'} trained"
    else:
        trained = "frozen"
    parts = [f"{checkpoint} at {shape[0]} x {shape[1]} px", trained]
    if slices:
        each = " each" * (len(slices.planes) > 1)
        parts.append(f"{slices.count} {' + '.join(slices.planes)} slices{each}")
        parts += [f"the middle {slices.field:.0%} of the box"] * (slices.field < 1)
    if slices or settings.pool == "logistic":
        parts.append(POOLS[settings.pool])
    return ", ".join(parts)


def training(name: str, line: str, settings: HeadSettings) -> str:
    """How one experiment was trained; `line` is its description."""
    if settings.pool == "logistic":
        return (
            f"The model {name} ({line}) was class-weighted, with its L2 penalty chosen by "
            "cross-validation over the training patients."
        )
    finetune = settings if isinstance(settings, FinetuneSettings) else None
    rates = f"learning rate {settings.lr:g}"
    if finetune:
        rates += f", {finetune.backbone_lr:g} in the backbone"
    loss = (
        f"focal loss (gamma {settings.focal_gamma:g})" if settings.focal_gamma else "cross-entropy"
    )
    if settings.weight_decay:
        rates += f", weight decay {settings.weight_decay:g}"
    shortcuts = []
    if settings.precision == "auto" and (finetune or settings.pool == "attention"):
        shortcuts.append("bfloat16 arithmetic where the hardware had it")
    if finetune and finetune.token_share < 1:
        shortcuts.append(f"a random {finetune.token_share:.0%} of the patch tokens")
    details = [
        f"{'AdamW' if settings.weight_decay else 'Adam'} ({rates})",
        f"class-weighted {loss}",
        f"label smoothing {settings.label_smoothing:g}",
        f"dropout {settings.dropout:g}",
        f"batches of {settings.batch_size}",
        *shortcuts,
        _augmentation(settings, fresh=bool(finetune and finetune.augmentation == "fresh")),
    ]
    start = f", starting from {finetune.start_from}," if finetune and finetune.start_from else ""
    seeds = f", and averaged over {settings.seeds} seeds" if settings.seeds > 1 else ""
    return (
        f"The model {name} ({line}) was trained{start} for up to {settings.epochs} epochs with "
        f"{', '.join(details[:-1])} and {details[-1]}; it was stopped after {settings.patience} "
        f"epochs without a better validation AUC, kept at its best epoch{seeds}."
    )


def _augmentation(settings: HeadSettings, *, fresh: bool) -> str:
    limits = {
        "flips": settings.flip,
        f"rotation within {settings.rotation_deg:g} degrees": settings.rotation_deg,
        f"shifts within {settings.shift:.0%}": settings.shift,
        f"zoom within {settings.zoom:.0%}": settings.zoom,
        f"shear within {settings.shear_deg:g} degrees": settings.shear_deg,
        f"brightness within {settings.brightness:.0%}": settings.brightness,
    }
    changes = ", ".join(text for text, limit in limits.items() if limit)
    if not changes or not (fresh or settings.views > 1):
        return "no augmentation"
    how = "drawn at every step" if fresh else f"in {settings.views - 1} stored copies of each image"
    return f"augmentation ({changes}) {how}"
