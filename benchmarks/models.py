"""DINOv2 both ways, with random weights."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Config, Dinov2Model

from tmjoa.nets.backbone import Backbone
from tmjoa.nets.backbones.vit import from_transformers
from tmjoa.nets.checkpoints import IMAGENET
from tmjoa.nets.device import device
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.nets.network import Network
from tmjoa.params import SharedSettings
from tmjoa.training.augment import augment, augmented_view
from tmjoa.training.bags import Bags, StoredBags
from tmjoa.training.head import HEADS
from tmjoa.training.loop import Trainer
from tmjoa.training.records import Labelled

SIZE, WIDTH, BLOCKS, VIEWS, BATCH, EPOCHS = 224, 768, 2, 4, 8, 30
DEFAULTS = SharedSettings()


def dinov2(
    width: int = WIDTH, size: int = SIZE, arithmetic: str = "float32"
) -> tuple[Dinov2Model, Backbone]:
    torch.manual_seed(0)
    config = Dinov2Config(image_size=518, hidden_size=width, num_attention_heads=width // 64)
    model = Dinov2Model(config).to(device())
    backbone = from_transformers(model, (size, size), *IMAGENET)
    backbone.spec = replace(backbone.spec, arithmetic=arithmetic)
    return model, backbone


def random_bags(count: int, slices: int, size: int = SIZE) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, slices, size, size), dtype=np.uint8)


def parts(train: int, val: int) -> tuple[Labelled, Labelled]:
    cases = list(range(train + val))
    return tuple(
        Labelled(some, [case % 2 for case in some]) for some in (cases[:train], cases[train:])
    )


def normalised(images: Tensor) -> Tensor:
    mean, std = (images.new_tensor(values).view(3, 1, 1) for values in IMAGENET)
    return (images[:, None] - mean) / std


class Plain:
    """The usual loop. `encode` turns a batch of images into vectors, and `trained` is unfrozen."""

    def __init__(self, encode: Callable[[Tensor], Tensor], trained: nn.Module, head: HeadSpec):
        self.encode, self.head = encode, HEADS[head.pool].classifier(head).to(device())
        groups = [{"params": self.head.parameters()}, {"params": trained.parameters(), "lr": 5e-5}]
        self.optimizer = torch.optim.AdamW(groups, 5e-4)
        trained.requires_grad_(True)

    @classmethod
    def dinov2(cls, model: Dinov2Model, pool: str = "attention") -> "Plain":
        model = copy.deepcopy(model).requires_grad_(False)
        trained = nn.ModuleList([*model.encoder.layer[-BLOCKS:], model.layernorm])
        head = HeadSpec(pool, WIDTH, dropout=0.3)
        return cls(lambda images: model(normalised(images)).pooler_output, trained, head)

    def logits(self, bags: np.ndarray, training: bool) -> Tensor:
        images = torch.from_numpy(bags).to(device()).flatten(0, 1) / 255
        if training:
            images = augment(images, DEFAULTS, torch.default_generator)
        return self.head.train(training)(self.encode(images).unflatten(0, bags.shape[:2]))

    def step(self, bags: np.ndarray) -> None:
        labels = torch.arange(len(bags), device=device()) % 2.0
        self.optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(self.logits(bags, True), labels).backward()
        self.optimizer.step()

    def epoch(self, bags: np.ndarray, train: int, batch: int = BATCH) -> None:
        for first in range(0, train, batch):
            self.step(bags[first : min(first + batch, train)])
        with torch.no_grad():
            self.logits(bags[train:], False)


def store_tokens(
    backbone: Backbone, bags: np.ndarray, train: int, folder: Path, blocks: int = BLOCKS
) -> StoredBags:
    """Write each view's tokens to disk, as `finetune` does, and map them at every read."""
    for case, bag in enumerate(bags):
        for view in range(VIEWS if case < train else 1):
            images = augmented_view(bag, view, DEFAULTS) if view else as_images(bag)
            tokens = frozen_features(
                backbone, images, blocks, DEFAULTS.precision if view else "float32"
            )
            np.save(folder / f"{case}-{view}.npy", tokens["tokens"].cpu().numpy())

    def read(case: int, view: int, positions: object) -> np.ndarray:
        return np.load(folder / f"{case}-{view}.npy", mmap_mode="r")[positions]

    return StoredBags(read, VIEWS, bags.shape[1])


def trainer(
    head: HeadSpec, tail: nn.Module | None, bags: Bags, train: int, val: int, **changes: object
) -> Trainer:
    network = Network(HEADS[head.pool].classifier(head), tail)
    settings = SharedSettings(patience=EPOCHS, **changes)
    return Trainer(network, bags, *parts(train, val), settings, 0, settings)


def finetuner(
    backbone: Backbone, bags: Bags, train: int, val: int, pool: str = "attention", **changes: object
) -> Trainer:
    head = HeadSpec(pool, WIDTH, dropout=0.3)
    return trainer(head, backbone.trainable_tail(BLOCKS), bags, train, val, **changes)
