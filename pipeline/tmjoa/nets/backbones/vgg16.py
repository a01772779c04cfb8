"""VGG16 (Simonyan and Zisserman 2015), from a checkpoint in timm's layout."""

from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tmjoa.errors import UserError
from tmjoa.nets.backbone import BackboneSpec
from tmjoa.nets.checkpoints import Checkpoint
from tmjoa.nets.convnet import ConvNet

WIDTHS = (64, 128, 256, 512, 512)
MIN_PIXELS = 2 ** len(WIDTHS)  # each block halves the image


class Vgg16(ConvNet):
    kind = "vgg16"
    convolutions: tuple[int, ...] = (2, 2, 3, 3, 3)  # in each block

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(spec)
        self.blocks = nn.ModuleList()
        channels = 3
        for count, width in zip(self.convolutions, WIDTHS, strict=True):
            block = nn.Sequential()
            for _ in range(count):
                block.extend([nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)])
                channels = width
            self.blocks.append(block.append(nn.MaxPool2d(2)))

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        return checkpoint.config.get("architecture") == cls.kind

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        if min(shape) < MIN_PIXELS:
            raise UserError(f"VGG needs an image_size of at least {MIN_PIXELS}, not {min(shape)}.")
        spec = BackboneSpec(cls.kind, shape, *checkpoint.grey_scale())
        theirs = load_file(checkpoint.files[-1])
        layers = sorted(
            {int(name.split(".")[1]) for name in theirs if name.startswith("features.")}
        )
        tensors = [theirs[f"features.{n}.{part}"] for n in layers for part in ("weight", "bias")]
        with torch.device("meta"):
            names = cls(spec).state_dict()
        return cls.build(spec, dict(zip(names, tensors, strict=True)))

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.flatten(1)


BACKBONE = Vgg16
