"""What convolutional backbones share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tmjoa.nets.backbone import Backbone, Tail, through
from tmjoa.nets.device import map_layout


class ConvTail(Tail):
    def __init__(self, blocks: nn.ModuleList, vector: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.blocks, self.vector = blocks, vector

    def forward(self, maps: Tensor) -> Tensor:
        return self.vector(through(self.blocks, maps.contiguous(memory_format=map_layout())))


class ConvNet(Backbone):
    """Its blocks pass on feature maps: (images, channels, rows, columns)."""

    def stem(self, pixels: Tensor) -> Tensor:
        return pixels.contiguous(memory_format=map_layout())

    def shared_tail(self, blocks: int) -> Tail:
        return ConvTail(self.blocks[-blocks:], self.vector)

    def summarise(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens.mean((2, 3)), tokens.amax((2, 3))], 1)

    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        """The activation of the last convolution."""
        layers = (trained or self).blocks[-1].children()
        return [layer for layer in layers if not isinstance(layer, nn.MaxPool2d)][-1:]

    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """Grad-CAM (Selvaraju et al. 2017)."""
        return (output * gradient.mean((2, 3), keepdim=True)).sum(1)
