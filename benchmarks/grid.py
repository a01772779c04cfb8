"""Frozen and fine-tuned, attention and mean, five folds, from scans on disk.

The baseline caches slices with MONAI's PersistentDataset, and frozen embeddings in memory.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from benchmarks.models import (
    EPOCHS,
    SIZE,
    WIDTH,
    Plain,
    dinov2,
    finetuner,
    normalised,
    store_tokens,
    trainer,
)
from benchmarks.monai_parts import PersistentDataset, transforms
from benchmarks.timing import Result, compared, in_turn, seconds
from tmjoa.imaging.bags import bag_of
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.params import ResampleSettings, SliceSettings
from tmjoa.phantom.cbct import write_cohort
from tmjoa.training.bags import HeldBags

TRAIN, VAL, TEST, SLICES, FOLDS = 8, 2, 2, 4, 5


def run() -> Result:
    model, backbone = dinov2()
    with TemporaryDirectory() as name:
        folder, kept = Path(name), {}
        rows = write_cohort(folder, patients=40, seed=0)
        paths = [folder / row["path"] for row in rows if row["path"].endswith(".nii")]
        paths = paths[: TRAIN + VAL + TEST]
        cached = PersistentDataset(paths, _monai_slices(), folder / "monai")

        @torch.no_grad()
        def baseline_once() -> None:
            images = [cached[index].to(model.device) for index in range(len(paths))]
            kept["plain"] = torch.stack([model(normalised(x / 255)).pooler_output for x in images])

        def ours_once() -> None:
            bags = np.stack([_our_slices(path) for path in paths])
            vectors = [frozen_features(backbone, as_images(bag), 0)["vector"] for bag in bags]
            kept["held"] = HeldBags(torch.stack(vectors)[:, None])
            kept["stored"] = store_tokens(
                backbone, bags, len(bags), folder
            )  # all train in some fold

        def baseline_finetune(plain: Plain) -> None:
            plain.epoch(np.stack([cached[index] for index in range(TRAIN + VAL)]), TRAIN)

        totals = np.array([seconds(ours_once), seconds(baseline_once)])
        for pool in ("attention", "mean"):
            spec = HeadSpec(pool, WIDTH, dropout=0.3)
            head = trainer(spec, None, kept["held"], TRAIN, VAL, precision="float32")
            tuned = finetuner(backbone, kept["stored"], TRAIN, VAL, pool)
            for ours, baseline in (
                (
                    head,
                    partial(
                        _OnVectors(nn.Identity(), nn.Identity(), spec).epoch,
                        kept["plain"][: TRAIN + VAL],
                        TRAIN,
                    ),
                ),
                (tuned, partial(baseline_finetune, Plain.dinov2(model, pool))),
            ):
                epoch_s = in_turn(partial(next, ours.epochs()), baseline, rounds=2)
                totals += FOLDS * EPOCHS * np.array(epoch_s)
    return compared(*totals.tolist()) | {
        "method": f"{len(paths)} joints of {SLICES} slices; {FOLDS} folds of {EPOCHS} epochs are "
        "extrapolated from two timed epochs of each experiment"
    }


class _OnVectors(Plain):
    def logits(self, bags: torch.Tensor, training: bool) -> torch.Tensor:
        return self.head.train(training)(bags)


def _our_slices(path: Path) -> np.ndarray:
    settings = ResampleSettings(single_joint="middle")
    (joint,) = MODALITIES["cbct"].prepare(path, None, [Placement("right")], settings)
    return bag_of(joint.box, SliceSettings(count=SLICES)).images


def _monai_slices() -> transforms.Compose:
    return transforms.Compose(
        [
            transforms.LoadImage(ensure_channel_first=True),
            transforms.Orientation("LPS", labels=None),
            transforms.Spacing(0.25, dtype=torch.float32),
            transforms.CenterSpatialCrop((160, 160, 96)),
            transforms.ScaleIntensity(0, 255),
            transforms.Resize((SIZE, SIZE, SLICES)),
            transforms.SqueezeDim(0, update_meta=False),
            transforms.Transpose((2, 1, 0)),
            transforms.ToTensor(torch.uint8, track_meta=False),
        ]
    )
