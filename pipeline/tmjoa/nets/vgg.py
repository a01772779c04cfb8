"""VGG16 and VGG19 on ImageNet weights, and the bone-scan paper's VGG16-Lite."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tmjoa.nets.backbone import Backbone, Tail, through

CONVOLUTIONS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
WIDTHS = (64, 128, 256, 512, 512)
LITE_WIDTHS = (32, 64, 128)


class ConvTail(Tail):
    def __init__(self, blocks: nn.ModuleList, vector: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.blocks, self.vector = blocks, vector

    def forward(self, maps: Tensor) -> Tensor:
        return self.vector(through(self.blocks, maps.contiguous(memory_format=torch.channels_last)))


class ConvNet(Backbone):
    def stem(self, pixels: Tensor) -> Tensor:
        return pixels.contiguous(memory_format=torch.channels_last)

    def shared_tail(self, blocks: int) -> Tail:
        return ConvTail(self.blocks[-blocks:], self.vector)

    def summarise(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens.mean((2, 3)), tokens.amax((2, 3))], 1)

    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        """The activation of the last convolution."""
        layers = (trained or self).blocks[-1].children()
        return [layer for layer in layers if not isinstance(layer, nn.MaxPool2d)][-1:]

    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """Grad-CAM."""
        return (output * gradient.mean((2, 3), keepdim=True)).sum(1)


class Vgg(ConvNet):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__(spec)
        self.blocks = nn.ModuleList()
        channels = 3
        for count, width in zip(CONVOLUTIONS[spec["kind"]], WIDTHS, strict=True):
            block = nn.Sequential()
            for _ in range(count):
                block.extend([nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)])
                channels = width
            self.blocks.append(block.append(nn.MaxPool2d(2)))

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.flatten(1)


class VggLite(ConvNet):
    """Counts as one block, since none of it is ever frozen."""

    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__(spec)
        self.blocks = nn.ModuleList([_lite_layers()])

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.amax((2, 3))

    def trainable_tail(self, blocks: int) -> Tail:
        """Newly initialised, so that each seed starts somewhere else."""
        return ConvTail(nn.ModuleList([_lite_layers()]), self.vector)


def _lite_layers() -> nn.Sequential:
    layers = nn.Sequential()
    channels = 3
    for width in LITE_WIDTHS:
        layers.append(nn.MaxPool2d(2))
        for _ in range(2):
            convolution = nn.Conv2d(channels, width, 3, padding=1)
            layers.extend([convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
            channels = width
    return layers
