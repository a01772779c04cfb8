"""The bone-scan paper's VGG16-Lite, which is trained from random weights."""

from typing import Self

import torch
from torch import Tensor, nn

from tmjoa.nets.backbone import BackboneSpec, Tail
from tmjoa.nets.checkpoints import Checkpoint
from tmjoa.nets.convnet import ConvNet, ConvTail

WIDTHS = (32, 64, 128)


class Vgg16Lite(ConvNet):
    """Counts as one block, since none of it is ever frozen."""

    kind = "vgg16-lite"

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(spec)
        self.blocks = nn.ModuleList([_layers()])

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        return checkpoint.name == cls.kind

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        spec = BackboneSpec(cls.kind, shape, mean=[0.0] * 3, std=[1.0] * 3)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return cls.build(spec, cls(spec).state_dict())

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.amax((2, 3))

    def trainable_tail(self, blocks: int) -> Tail:
        """Newly initialised, so that each seed starts somewhere else."""
        return ConvTail(nn.ModuleList([_layers()]), self.vector)


def _layers() -> nn.Sequential:
    layers = nn.Sequential()
    channels = 3
    for width in WIDTHS:
        layers.append(nn.MaxPool2d(2))
        for _ in range(2):
            convolution = nn.Conv2d(channels, width, 3, padding=1)
            layers.extend([convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
            channels = width
    return layers


BACKBONE = Vgg16Lite
