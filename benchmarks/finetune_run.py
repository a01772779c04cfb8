"""Thirty epochs with validation, and scoring the result. Ours includes storing four views."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.models import EPOCHS, Plain, dinov2, finetuner, random_bags, store_tokens
from benchmarks.timing import Result, compared, in_turn, seconds
from tmjoa.training.loop import predict_logits

TRAIN, VAL, SLICES = 8, 3, 6


def run() -> Result:
    model, backbone = dinov2()
    bags, plain, stored = random_bags(TRAIN + VAL, SLICES), Plain.dinov2(model), []
    with TemporaryDirectory() as folder:
        storing_s = seconds(
            lambda: stored.append(store_tokens(backbone, bags, TRAIN, Path(folder)))
        )
        trainer = finetuner(backbone, stored[0], TRAIN, VAL)
        epochs = trainer.epochs()
        ours_s, baseline_s = in_turn(
            lambda: next(epochs), lambda: plain.epoch(bags, TRAIN), rounds=2
        )
        scoring_s = seconds(lambda: predict_logits(trainer.network, stored[0], range(TRAIN + VAL)))
    return compared(storing_s + EPOCHS * ours_s + scoring_s, EPOCHS * baseline_s) | {
        "storing_s": storing_s,
        "method": f"{TRAIN} + {VAL} joints of {SLICES} slices; extrapolated from two timed epochs",
    }
