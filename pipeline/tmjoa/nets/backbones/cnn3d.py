"""A small 3D CNN that is trained from random weights: the baseline that reviewers ask for.

It stacks a bag's slices into a volume again, so it needs one plane, with as many slices as its
images have rows.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.nets.backbone import BackboneSpec, Tail, through
from tmjoa.nets.checkpoints import Checkpoint
from tmjoa.nets.convnet import ConvNet

WIDTHS = (16, 32, 64)  # each stage halves the volume
GROUPS = 4  # of channels, normalised together; batches of volumes are too small for batch norm


class VolumeTail(Tail):
    mixes_slices = True

    def __init__(self, blocks: nn.ModuleList) -> None:
        super().__init__()
        self.blocks = blocks

    def forward(self, maps: Tensor) -> Tensor:
        """Every slice is given the vector of its volume, so that any pooling returns that."""
        slices = maps.shape[2]
        volumes = maps[:, 0].unflatten(0, (-1, 1, slices))
        found = through(self.blocks, volumes).flatten(2)
        return torch.cat([found.mean(2), found.amax(2)], 1).repeat_interleave(slices, 0)


class Cnn3d(ConvNet):
    """Counts as one block, since none of it is ever frozen."""

    kind = "cnn3d"

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(spec)
        self.blocks = nn.ModuleList([_layers()])

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        return checkpoint.name == cls.kind

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        spec = BackboneSpec(cls.kind, shape, mean=[0.25] * 3, std=[0.25] * 3)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return cls.build(spec, cls(spec).state_dict())

    def stem(self, pixels: Tensor) -> Tensor:
        return pixels[:, :1]

    def vector(self, tokens: Tensor) -> Tensor:
        raise NotImplementedError("An untrained backbone is never frozen.")

    def shared_tail(self, blocks: int) -> Tail:
        return VolumeTail(self.blocks)

    def trainable_tail(self, blocks: int) -> Tail:
        """Newly initialised, so that each seed starts somewhere else."""
        return VolumeTail(nn.ModuleList([_layers()]))

    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """Gradient times activation, stretched to one map per slice."""
        coarse = (output * gradient).sum(1, keepdim=True)
        size = (self.spec.shape[0], *coarse.shape[3:])
        return functional.interpolate(coarse, size, mode="trilinear")[0, 0]


def _layers() -> nn.Sequential:
    layers, channels = nn.Sequential(), 1
    for width in WIDTHS:
        for stride in (2, 1):
            convolution = nn.Conv3d(channels, width, 3, stride, padding=1)
            layers.extend([convolution, nn.GroupNorm(GROUPS, width), nn.ReLU()])
            channels = width
    return layers


BACKBONE = Cnn3d
