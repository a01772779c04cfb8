"""An epoch of VGG16 at 224 px, against running the whole network on every image."""

import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from benchmarks.models import Plain, normalised, random_bags, store_tokens, trainer
from benchmarks.timing import Result, compared, in_turn
from tmjoa.nets.backbone import BackboneSpec
from tmjoa.nets.backbones.vgg16 import Vgg16
from tmjoa.nets.checkpoints import IMAGENET
from tmjoa.nets.device import device
from tmjoa.nets.frozen import as_images, frozen_features
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.training.bags import HeldBags

TRAIN, VAL = 32, 8
HEAD = HeadSpec("mean", 512 * 7 * 7, hidden=128, dropout=0.3)


def run() -> Result:
    torch.manual_seed(0)
    backbone = Vgg16(BackboneSpec("vgg16", (224, 224), *IMAGENET))
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)  # so that activations keep a realistic size
    backbone.requires_grad_(False).to(device())
    bags = random_bags(TRAIN + VAL, 1)
    vectors = frozen_features(backbone, as_images(bags[:, 0]), 0)["vector"]
    changes = {"batch_size": TRAIN, "precision": "float32"}  # as the bone-scan recipes set them

    def baseline(finetuned: bool) -> Plain:
        layers = nn.Sequential(*copy.deepcopy(backbone.blocks), nn.Flatten())
        trained = layers[4] if finetuned else nn.Identity()
        return Plain(lambda images: layers(normalised(images)), trained, HEAD)

    result: Result = {}
    with TemporaryDirectory() as folder:
        stored = store_tokens(backbone, bags, TRAIN, Path(folder), blocks=1)
        for prefix, features, tail in (
            ("", stored, backbone.trainable_tail(1)),
            ("frozen_", HeldBags(vectors[:, None, None]), None),
        ):
            ours = trainer(HEAD, tail, features, TRAIN, VAL, **changes)
            plain = partial(baseline(finetuned=bool(tail)).epoch, bags, TRAIN, TRAIN)
            result |= compared(*in_turn(partial(next, ours.epochs()), plain), prefix)
    return result
