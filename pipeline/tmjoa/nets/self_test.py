"""A forward and a backward pass on the device, held against the CPU's."""

import copy

import torch
from torch import Tensor, nn

from tmjoa.nets.backbones.vit import Block, VitSpec
from tmjoa.nets.device import device, map_layout

TOLERANCE = 1e-3  # float32 in another order of summing stays far below this
SIZE, WIDTH = 16, 64


class Sample(nn.Module):
    """The layers that our backbones train: convolution, batch norm and a transformer's block."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            nn.Conv2d(3, WIDTH, 3, padding=1, bias=False), nn.BatchNorm2d(WIDTH), nn.GELU()
        )
        spec = VitSpec(
            *("vit", (SIZE, SIZE), (), ()),
            patch=1,
            prefix=0,
            width=WIDTH,
            mlp_width=2 * WIDTH,
            depth=1,
            heads=4,
            eps=1e-6,
            layer_scale=False,
        )
        self.block = Block(spec)

    def forward(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.block(self.maps(images).flatten(2).mT)
        return tokens


def largest_error() -> float:
    """Among the output and the gradients, relative to their size, against float64 on the CPU."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network, images = Sample(), torch.randn(4, 3, SIZE, SIZE)
        wanted = torch.randn(4, SIZE**2, WIDTH)
    exact = _passes(copy.deepcopy(network).double(), images.double(), wanted.double())
    images = images.to(device(), memory_format=map_layout())
    found = _passes(network.to(device()), images, wanted.to(device()))
    errors = [(a - b).norm() / b.norm() for a, b in zip(found, exact, strict=True)]
    return float(torch.stack(errors).max())


def _passes(network: nn.Module, images: Tensor, wanted: Tensor) -> list[Tensor]:
    output = network(images)
    gradients = torch.autograd.grad((output - wanted).square().mean(), list(network.parameters()))
    return [each.detach().cpu().double() for each in (output, *gradients)]
