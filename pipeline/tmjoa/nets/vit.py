"""The vision transformer that ViT, DINOv2 and DINOv2 with registers all are.

transformers loads the checkpoints (see `pretrained`). Running them here lets the last block skip
the patch tokens, and lets a model bundle outlive any one version of transformers.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.nets.backbone import Backbone, Tail, through
from tmjoa.nets.dense import Dense


class Block(nn.Module):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__()
        width = spec["width"]
        self.heads: int = spec["heads"]
        self.norm1 = nn.LayerNorm(width, spec["eps"])
        self.qkv = Dense(width, 3 * width)
        self.mix = Dense(width, width)
        self.norm2 = nn.LayerNorm(width, spec["eps"])
        self.expand = Dense(width, spec["mlp_width"])
        self.reduce = Dense(spec["mlp_width"], width)
        self.scales = nn.Parameter(torch.ones(2, width)) if spec["layer_scale"] else None

    def forward(self, tokens: Tensor) -> Tensor:
        """(images, tokens, width) -> the same."""
        qkv = self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1))
        query, key, value = (part.transpose(1, 2) for part in qkv.unbind(2))
        attended = functional.scaled_dot_product_attention(query, key, value)
        return self._finish(tokens, attended.transpose(1, 2).flatten(2))

    def cls_only(self, tokens: Tensor) -> Tensor:
        """`forward(tokens)[:, 0]`, exactly, with no matrix product per token.

        With one query, the key projection folds into that query, and the value projection can
        wait until the tokens are pooled. The key's bias shifts all scores alike and drops out.
        """
        normed = self.norm1(tokens)
        to_query, to_key, to_value = self.qkv.weight.unflatten(0, (3, self.heads, -1))
        query_bias, _, value_bias = self.qkv.bias.unflatten(0, (3, self.heads, -1))
        query = torch.einsum("iw,hdw->ihd", normed[:, 0], to_query) + query_bias
        probe = torch.einsum("ihd,hdw->ihw", query * query.shape[-1] ** -0.5, to_key)
        pooled = (probe @ normed.mT).softmax(-1) @ normed
        attended = torch.einsum("ihw,hdw->ihd", pooled, to_value) + value_bias
        return self._finish(tokens[:, 0], attended.flatten(1))

    def _finish(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = self._add(tokens, self.mix(attended), 0)
        return self._add(tokens, self.reduce(functional.gelu(self.expand(self.norm2(tokens)))), 1)

    def _add(self, tokens: Tensor, update: Tensor, step: int) -> Tensor:
        if self.scales is None:
            return tokens + update
        return torch.addcmul(tokens, update, self.scales[step])


class VitTail(Tail):
    def __init__(self, blocks: nn.ModuleList, norm: nn.LayerNorm, prefix: int) -> None:
        super().__init__()
        self.blocks, self.norm, self.prefix = blocks, norm, prefix

    def thinned(self, tokens: Tensor, share: float, generator: torch.Generator) -> Tensor:
        draws = torch.rand(tokens.shape[:-1], generator=generator)
        draws[..., : self.prefix] = -1  # [CLS] and the registers stay
        count = self.prefix + math.ceil(share * (tokens.shape[-2] - self.prefix))
        kept = draws.argsort(stable=True)[..., :count, None].to(tokens.device)
        return tokens.gather(-2, kept.expand(*kept.shape[:-1], tokens.shape[-1]))

    def forward(self, tokens: Tensor) -> Tensor:
        *whole, last = self.blocks
        assert isinstance(last, Block)
        vectors: Tensor = self.norm(last.cls_only(through(whole, tokens)))
        return vectors


class Vit(Backbone):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__(spec)
        width = spec["width"]
        rows, columns = (size // spec["patch"] for size in spec["shape"])
        self.patches = Dense(3 * spec["patch"] ** 2, width, bias=False)
        # What each token holds for an all-zero input: [CLS] and the registers (together the
        # prefix), then each patch's position embedding and bias.
        self.offsets = nn.Parameter(torch.empty(spec["prefix"] + rows * columns, width))
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec["depth"]))
        self.norm = nn.LayerNorm(width, spec["eps"])

    def stem(self, pixels: Tensor) -> Tensor:
        size = self.spec["patch"]
        patches = pixels.unfold(2, size, size).unfold(3, size, size).permute(0, 2, 3, 1, 4, 5)
        tokens = self.patches(patches.flatten(3).flatten(1, 2))
        return functional.pad(tokens, (0, 0, self.spec["prefix"], 0)) + self.offsets

    def shared_tail(self, blocks: int) -> Tail:
        return VitTail(self.blocks[-blocks:], self.norm, self.spec["prefix"])

    def vector(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.norm(tokens[:, 0])
        return vectors

    def summarise(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        patches = normed[:, self.spec["prefix"] :]
        return torch.cat([normed[:, 0], patches.mean(1), patches.amax(1)], 1)

    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        if trained:  # its last block has learned where to look
            return [trained.blocks[-1].get_submodule("norm1")]
        return list(self.blocks[max(0, len(self.blocks) // 2 - 1) : -1]) or [self.patches]

    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """Gradient times activation, less what all patches of the bag have in common."""
        rows, columns = (size // self.spec["patch"] for size in self.spec["shape"])
        patches, slopes = (each[:, -rows * columns :] for each in (output, gradient))
        return ((patches - patches.mean((0, 1))) * slopes).sum(-1).view(-1, rows, columns)
