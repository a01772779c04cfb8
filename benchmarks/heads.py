"""Five folds of an attention head on 420 bags of 24 x 768 embeddings, against torchmil."""

import numpy as np
import torch
import torchmetrics
from tensordict import TensorDict
from torch.utils.data import DataLoader
from torchmil.data import collate_fn
from torchmil.models import ABMIL
from torchmil.utils import Trainer as PeerTrainer

from benchmarks.models import BATCH, EPOCHS, WIDTH
from benchmarks.timing import Result, compared, in_turn
from tmjoa.nets.device import device
from tmjoa.nets.heads import Head, HeadSpec, Network
from tmjoa.training.bags import HeldBags
from tmjoa.training.lockstep import epochs_in_lockstep
from tmjoa.training.loop import Part, Recipe, Trainer

CASES, SLICES, FOLDS = 420, 24, 5


def run() -> Result:
    torch.manual_seed(0)
    vectors, labels = torch.randn(CASES, SLICES, WIDTH), np.arange(CASES) // FOLDS % 2
    held = HeldBags(vectors[:, None].half().to(device()))
    bags = [TensorDict(X=x, Y=torch.tensor(float(y))) for x, y in zip(vectors, labels, strict=True)]

    others = [np.flatnonzero(np.arange(CASES) % FOLDS != fold) for fold in range(FOLDS)]
    folds = [np.split(cases, [round(0.8 * len(cases))]) for cases in others]

    def trainer(train: np.ndarray, val: np.ndarray) -> Trainer:
        network = Network(Head(HeadSpec("attention", WIDTH, dropout=0.3)))
        parts = (Part(cases.tolist(), labels[cases].tolist()) for cases in (train, val))
        return Trainer(network, held, *parts, Recipe(epochs=EPOCHS, patience=EPOCHS), 0)

    def peer(train: np.ndarray, val: np.ndarray) -> None:
        model = ABMIL(in_shape=(WIDTH,))
        PeerTrainer(
            model,
            torch.optim.AdamW(model.parameters(), 5e-4),
            {"auc": torchmetrics.AUROC(task="binary")},
            "auc",
            device=device().type,
            disable_pbar=True,
            verbose=False,
        ).train(
            EPOCHS,
            DataLoader([bags[i] for i in train], BATCH, shuffle=True, collate_fn=collate_fn),
            DataLoader([bags[i] for i in val], BATCH, collate_fn=collate_fn),
        )

    return compared(
        *in_turn(
            lambda: list(epochs_in_lockstep([trainer(*fold) for fold in folds])),
            lambda: [peer(*fold) for fold in folds],
        )
    )
