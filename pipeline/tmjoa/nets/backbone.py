"""What all backbones share: a stem, a row of blocks, and a cut between trunk and tail."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tmjoa.errors import UserError
from tmjoa.nets.arithmetic import in_float64
from tmjoa.nets.checkpoints import Checkpoint
from tmjoa.nets.device import PIXELS_AT_ONCE, device, map_layout
from tmjoa.nets.head_spec import PATCH_DEPTHS, PATCHES

SUMMARY_DEPTHS = (0.25, 0.5, 0.75, 1)  # shares of the blocks
POOLED = ("vector", "summary")
NO_PATCHES = (
    "This head needs a vision transformer whose patches stay the same from block to block, such "
    "as facebook/dinov2-small. Give it such a backbone, or use `pool: logistic`."
)


@dataclass(frozen=True)
class BackboneSpec:
    """With the weights, this rebuilds a backbone. Bundles hold it as JSON."""

    kind: str  # the name of its module in `backbones/`
    shape: Sequence[int]  # of its input: rows and columns
    mean: Sequence[float]  # per channel, of images in 0..1
    std: Sequence[float]
    arithmetic: str = field(default="float32", kw_only=True)  # or "int8", in its frozen blocks


class Tail(nn.Module):
    """The last blocks: trunk output (images, ...) -> one vector per image."""

    blocks: nn.ModuleList
    mixes_slices: ClassVar[bool] = False  # an image's vector depends on the others of its bag

    def thinned(self, tokens: Tensor, share: float, generator: torch.Generator) -> Tensor:
        """A random `share` of each image's patches, where the tail can do without the rest."""
        return tokens


class _NoFirstWeights(TorchFunctionMode):
    """Even a pretended draw of weights imports a library that takes a third of a second."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return function(*args, **(kwargs or {}))


class Backbone(nn.Module, ABC):
    """A frozen network. Each kind is one module in `backbones/`, which names it `BACKBONE`."""

    kind: ClassVar[str]
    spec_class: ClassVar[type[BackboneSpec]] = BackboneSpec
    global_vector: ClassVar[bool] = False  # every place in an image feeds all of its vector
    has_int8: ClassVar[bool] = False  # its `frozen` can give that arithmetic
    blocks: nn.ModuleList

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.spec = spec

    @classmethod
    @abstractmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        """Whether the checkpoint is of this kind."""

    @classmethod
    @abstractmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        """The checkpoint's network, for images of `shape` (rows, columns)."""

    @classmethod
    def build(cls, spec: Any, tensors: Mapping[str, Tensor]) -> Self:
        """The network again, frozen and on the device, from its `spec` and its `weights()`."""
        with torch.device("meta"), _NoFirstWeights():  # they would be overwritten
            backbone = cls(spec)
        backbone.load_state_dict(tensors, assign=True)
        # Convolutions would otherwise reorder their weights at every call.
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=map_layout())
        return backbone.to(device()).requires_grad_(False).eval()

    def frozen(self, precision: str = "float32") -> Self:
        """The network in its spec's arithmetic. Tails and gradients use the exact one."""
        return self

    def images_at_once(self) -> int:
        """How many go through the frozen part together."""
        return max(1, PIXELS_AT_ONCE[device().type] // math.prod(self.spec.shape))

    def weights(self) -> Mapping[str, Tensor]:
        return self.state_dict()

    @abstractmethod
    def stem(self, pixels: Tensor) -> Tensor:
        """Normalised (images, 3, rows, columns) -> the first block's input."""

    @abstractmethod
    def shared_tail(self, blocks: int) -> Tail:
        """The last `blocks` blocks, on this backbone's own weights."""

    @abstractmethod
    def vector(self, tokens: Tensor) -> Tensor:
        """The last block's output -> what a tail gives."""

    @abstractmethod
    def summarise(self, tokens: Tensor) -> Tensor:
        """Any block's output -> (images, n), pooled over the image."""

    @abstractmethod
    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        """The layers whose outputs a heat map is made from."""

    @abstractmethod
    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """How much each place in such an output raises the logit: (images, rows, columns)."""

    def trainable_tail(self, blocks: int) -> Tail:
        return copy.deepcopy(self.shared_tail(blocks)).requires_grad_(True)

    def pixels(self, images: Tensor) -> Tensor:
        """Grey (images, rows, columns) in 0..1 -> what the checkpoint was trained on."""
        pixels = images[:, None]
        if list(pixels.shape[2:]) != list(self.spec.shape):
            resize = partial(
                functional.interpolate, size=self.spec.shape, mode="bilinear", antialias=True
            )
            pixels = (
                in_float64(resize, pixels) if self.spec.arithmetic == "int8" else resize(pixels)
            )
        mean, std = (pixels.new_tensor(v).view(3, 1, 1) for v in (self.spec.mean, self.spec.std))
        return (pixels - mean) / std

    def trunk(self, images: Tensor, tail_blocks: int) -> Tensor:
        """Run everything but the last `tail_blocks` blocks."""
        return through(self.blocks[:-tail_blocks], self.stem(self.pixels(images)))

    def describe(self, images: Tensor, features: Collection[str] = POOLED) -> dict[str, Tensor]:
        """The frozen heads' `features`, from one pass that goes only as deep as they need.

        Each image has a "vector", and a "summary" from several depths: early blocks keep the fine
        shape and texture that the last one has learned to ignore. These two come together.
        """
        pooled = not set(POOLED).isdisjoint(features)
        summed = self._blocks_at(SUMMARY_DEPTHS) if pooled else []
        patched = self._blocks_at(PATCH_DEPTHS) if PATCHES in features else []
        tokens, summaries, maps = self.stem(self.pixels(images)), [], []
        for depth, block in enumerate(self.blocks[: max(summed + patched)], 1):
            tokens = block(tokens)
            if depth in summed:
                summaries.append(self.summarise(tokens))
            maps += [self.patch_map(tokens) for _ in range(patched.count(depth))]
        found = (
            {"vector": self.vector(tokens), "summary": torch.cat(summaries, 1)} if pooled else {}
        )
        if len({each.shape for each in maps}) > 1:
            raise UserError(NO_PATCHES)
        return found | (
            {PATCHES: torch.cat([_as_bytes(each) for each in maps], -1)} if maps else {}
        )

    def patch_map(self, tokens: Tensor) -> Tensor:
        """Any block's output -> (images, rows, columns, width)."""
        raise UserError(NO_PATCHES)

    def _blocks_at(self, shares: Iterable[float]) -> list[int]:
        return [math.ceil(share * len(self.blocks)) for share in shares]


def _as_bytes(tokens: Tensor) -> Tensor:
    """Each token centred, and scaled to fill a signed byte. Heads normalise the scale away."""
    centred = tokens.detach().float() - tokens.detach().float().mean(-1, keepdim=True)
    return (127 * centred / centred.abs().amax(-1, keepdim=True).clamp(min=1e-12)).round().char()


def through(blocks: Iterable[nn.Module], tokens: Tensor) -> Tensor:
    for block in blocks:
        tokens = block(tokens)
    return tokens
