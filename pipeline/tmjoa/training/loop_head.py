"""Heads that the training loop fits, and its sentence in the Methods."""

from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.training.head import FitInput, Head
from tmjoa.training.records import Learned

if TYPE_CHECKING:
    from tmjoa.nets.network import Network
    from tmjoa.params import ExperimentSettings


class LoopHead(Head):
    uses_loop = True
    uses_bfloat16 = False  # in its own layers; a tail always may

    def spec(self, settings: "ExperimentSettings", width: int, planes: int) -> HeadSpec:
        return HeadSpec(settings.pool, width, hidden=settings.hidden, dropout=settings.dropout)

    def fit(self, network: "Network", given: FitInput) -> Learned:
        from tmjoa.training.loop import Trainer

        settings = given.settings
        trainer = Trainer(
            network,
            given.bags,
            given.train,
            given.val,
            settings,
            given.seed,
            settings.finetune,
            given.val_may_choose,
        )
        given.run_epochs(trainer)
        return Learned(
            {"best_epoch": trainer.best_epoch} if given.val_may_choose else {}, trainer.curve
        )

    def method(self, settings: "ExperimentSettings") -> str:
        finetune, gamma = settings.finetune, settings.focal_gamma
        rates = f"learning rate {settings.lr:g}"
        if finetune:
            rates += f", {finetune.backbone_lr:g} in the backbone"
        if settings.weight_decay:
            rates += f", weight decay {settings.weight_decay:g}"
        details = [
            f"{'AdamW' if settings.weight_decay else 'Adam'} ({rates})",
            f"class-weighted {f'focal loss (gamma {gamma:g})' if gamma else 'cross-entropy'}",
            f"label smoothing {settings.label_smoothing:g}",
            f"dropout {settings.dropout:g}",
            f"batches of {settings.batch_size}",
        ]
        if settings.precision == "auto" and (finetune or self.uses_bfloat16):
            details.append("bfloat16 arithmetic where the hardware had it")
        if finetune and finetune.token_share < 1:
            details.append(f"a random {finetune.token_share:.0%} of the patch tokens")
        start = (
            f", starting from {finetune.start_from}," if finetune and finetune.start_from else ""
        )
        seeds = f", and averaged over {settings.seeds} seeds" if settings.seeds > 1 else ""
        return (
            f"trained{start} for up to {settings.epochs} epochs with {', '.join(details)} and "
            f"{_augmentation(settings)}{seeds}"
        )


def _augmentation(settings: "ExperimentSettings") -> str:
    fresh = settings.finetune and settings.finetune.augmentation == "fresh"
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
