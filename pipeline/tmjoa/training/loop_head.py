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
        return f"trained with {'AdamW' if settings.weight_decay else 'Adam'}"

    def details(self, settings: "ExperimentSettings") -> list[str]:
        finetune, gamma = settings.finetune, settings.focal_gamma
        loss = f"focal loss (gamma {gamma:g})" if gamma else "cross-entropy loss"
        optional = {
            f"weight decay of {settings.weight_decay:g}": settings.weight_decay,
            f"label smoothing of {settings.label_smoothing:g}": settings.label_smoothing,
            f"dropout of {settings.dropout:g}": settings.dropout,
            f"a hidden layer of {settings.hidden} units": settings.hidden,
            "bfloat16 arithmetic where the hardware allowed it": settings.precision == "auto"
            and (finetune or self.uses_bfloat16),
        }
        details = [
            f"a class-weighted {loss}",
            f"batches of {settings.batch_size}",
            f"a learning rate of {settings.lr:g}",
            *(words for words, used in optional.items() if used),
        ]
        if finetune:
            details.append(f"a learning rate of {finetune.backbone_lr:g} in the backbone")
        if finetune and finetune.token_share < 1:
            details.append(f"a random {finetune.token_share:.0%} of the patch tokens at each step")
        if finetune and finetune.gradient_slices:
            details.append(
                f"backpropagation through at most {finetune.gradient_slices} images of each case, "
                "drawn by the size of their gradient and weighted to keep it unbiased"
            )
        return [*details, _augmentation(settings)]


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
    copies = f"{settings.views - 1} stored copies" if settings.views > 2 else "one stored copy"
    how = "drawn at every step" if fresh else f"in {copies} of each image"
    whole = ", alike for all images of a case" if settings.moves == "box" else ""
    return f"augmentation ({changes}) {how}{whole}"
