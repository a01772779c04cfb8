"""What all backbones share: a stem, a row of blocks, and a cut between trunk and tail."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SUMMARY_DEPTHS = (0.25, 0.5, 0.75, 1)


class Tail(nn.Module):
    """The last blocks: trunk output (images, ...) -> one vector per image."""

    blocks: nn.ModuleList

    def thinned(self, tokens: Tensor, share: float, generator: torch.Generator) -> Tensor:
        """A random `share` of each image's patches, where the tail can do without the rest."""
        return tokens


class Backbone(nn.Module, ABC):
    """A frozen network. `spec` is JSON, and with the weights it rebuilds the network."""

    blocks: nn.ModuleList

    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        self.spec = spec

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
        if list(pixels.shape[2:]) != list(self.spec["shape"]):
            pixels = functional.interpolate(
                pixels, self.spec["shape"], mode="bilinear", antialias=True
            )
        mean, std = (pixels.new_tensor(self.spec[key]).view(3, 1, 1) for key in ("mean", "std"))
        return (pixels - mean) / std

    def trunk(self, images: Tensor, tail_blocks: int) -> Tensor:
        """Run everything but the last `tail_blocks` blocks."""
        return through(self.blocks[:-tail_blocks], self.stem(self.pixels(images)))

    def describe(self, images: Tensor) -> dict[str, Tensor]:
        """Each image's vector, and for the logistic head a summary from several depths.

        Early blocks keep the fine shape and texture that the last one has learned to ignore.
        """
        taps = {math.ceil(share * len(self.blocks)) for share in SUMMARY_DEPTHS}
        tokens, summaries = self.stem(self.pixels(images)), []
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in taps:
                summaries.append(self.summarise(tokens))
        return {"vector": self.vector(tokens), "summary": torch.cat(summaries, 1)}


def through(blocks: Iterable[nn.Module], tokens: Tensor) -> Tensor:
    for block in blocks:
        tokens = block(tokens)
    return tokens
