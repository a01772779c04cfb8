"""The vision transformer that ViT, DINOv2 and DINOv2 with registers all are.

transformers loads the checkpoints; running them here lets the last block skip the patch tokens,
and lets a model bundle outlive any one version of transformers.
"""

import copy
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.errors import UserError
from tmjoa.nets.backbone import Tail, through
from tmjoa.nets.checkpoints import Checkpoint
from tmjoa.nets.device import device
from tmjoa.nets.int8 import Float64Norm, GridAttention, Int8Linear, TableGelu
from tmjoa.nets.pretrained import load_pretrained
from tmjoa.nets.transformer import (
    Transformer,
    TransformerSpec,
    agree,
    probe_pixels,
    require_whole_patches,
)

MODEL_TYPES = ("vit", "dinov2", "dinov2_with_registers")
SMALL_WIDTH = 384  # of ViT-S, for which `PIXELS_AT_ONCE` was chosen
_ONE_TWIN = threading.Lock()


@dataclass(frozen=True)
class VitSpec(TransformerSpec):
    width: int
    mlp_width: int
    depth: int
    heads: int
    eps: float
    layer_scale: bool


class Attention(nn.Module):
    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value)


class Block(nn.Module):
    def __init__(self, spec: VitSpec) -> None:
        super().__init__()
        width = spec.width
        self.heads: int = spec.heads
        self.norm1 = nn.LayerNorm(width, spec.eps)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention = Attention()
        self.mix = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, spec.eps)
        self.expand = nn.Linear(width, spec.mlp_width)
        self.gelu = nn.GELU()
        self.reduce = nn.Linear(spec.mlp_width, width)
        self.scales = nn.Parameter(torch.ones(2, width)) if spec.layer_scale else None

    def forward(self, tokens: Tensor) -> Tensor:
        """(images, tokens, width) -> the same."""
        qkv = self._qkv(tokens).unflatten(-1, (3, self.heads, -1))
        attended = self.attention(*(part.transpose(1, 2) for part in qkv.unbind(2)))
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

    def _qkv(self, tokens: Tensor) -> Tensor:
        if self.training and not tokens.requires_grad:
            # This is the first trained block. With the norm's weights folded into the layer after
            # it, their gradient needs no matrix product per token.
            plain = functional.layer_norm(tokens, tokens.shape[-1:], eps=self.norm1.eps)
            weight, bias = self.qkv.weight * self.norm1.weight, self.qkv(self.norm1.bias)
            return functional.linear(plain, weight, bias)
        qkv: Tensor = self.qkv(self.norm1(tokens))
        return qkv

    def _finish(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = self._add(tokens, self.mix(attended), 0)
        return self._add(tokens, self.reduce(self.gelu(self.expand(self.norm2(tokens)))), 1)

    def _add(self, tokens: Tensor, update: Tensor, step: int) -> Tensor:
        # Not `addcmul`, which some processors round once and others twice.
        return tokens + (update if self.scales is None else update * self.scales[step])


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


class Vit(Transformer):
    spec: VitSpec
    kind = "vit"
    spec_class = VitSpec
    has_int8 = True

    def __init__(self, spec: VitSpec) -> None:
        super().__init__(spec)
        width = spec.width
        rows, columns = (size // spec.patch for size in spec.shape)
        self.patches = nn.Linear(3 * spec.patch**2, width, bias=False)
        # What each token holds for an all-zero input: [CLS] and the registers (together the
        # prefix), then each patch's position embedding and bias.
        self.offsets = nn.Parameter(torch.empty(spec.prefix + rows * columns, width))
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.depth))
        self.norm = nn.LayerNorm(width, spec.eps)

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        """Only the standard blocks; the generic wrapper takes their variants."""
        config = checkpoint.config
        usual = {"hidden_act": "gelu", "use_swiglu_ffn": False, "num_channels": 3}
        standard = all(config.get(key, value) == value for key, value in usual.items())
        return standard and config.get("model_type") in MODEL_TYPES

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> "Vit":
        return from_transformers(load_pretrained(checkpoint), shape, *checkpoint.grey_scale())

    def frozen(self, precision: str = "float32") -> Self:
        with _ONE_TWIN:  # a second thread would try to copy the first one's finished twins too
            return self._in_int8[precision] if self.spec.arithmetic == "int8" else self

    @cached_property
    def _in_int8(self) -> dict[str, Self]:
        """By precision, a twin whose layers are replaced by those of `int8.py`.

        "auto" is for augmented views. They are never scored, so they can do without the layers
        that only serve to give the same bits on every processor.
        """
        rounded: dict[int, nn.Module] = {}
        same_bits: dict[int, nn.Module] = {}
        for layer in self.modules():
            match layer:
                case nn.Linear():
                    rounded[id(layer)] = Int8Linear(layer)
                case nn.LayerNorm():
                    same_bits[id(layer)] = Float64Norm(layer)
                case nn.GELU():
                    same_bits[id(layer)] = TableGelu()
                case Attention():
                    same_bits[id(layer)] = GridAttention()
        return {
            "float32": copy.deepcopy(self, rounded | same_bits),
            "auto": copy.deepcopy(self, rounded),
        }

    def images_at_once(self) -> int:
        """Wider tokens fill a processor's cache sooner."""
        widths = math.ceil(self.spec.width / SMALL_WIDTH) if device().type == "cpu" else 1
        return max(1, super().images_at_once() // widths)

    def stem(self, pixels: Tensor) -> Tensor:
        size = self.spec.patch
        patches = pixels.unfold(2, size, size).unfold(3, size, size).permute(0, 2, 3, 1, 4, 5)
        tokens = self.patches(patches.flatten(3).flatten(1, 2))
        return functional.pad(tokens, (0, 0, self.spec.prefix, 0)) + self.offsets

    def shared_tail(self, blocks: int) -> Tail:
        return VitTail(self.blocks[-blocks:], self.norm, self.spec.prefix)

    def vector(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.norm(tokens[:, 0])
        return vectors

    def summarise(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        patches = normed[:, self.spec.prefix :]
        return torch.cat([normed[:, 0], patches.mean(1), patches.amax(1)], 1)

    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        if trained:  # its last block has learned where to look
            return [trained.blocks[-1].get_submodule("norm1")]
        return list(self.blocks[max(0, len(self.blocks) // 2 - 1) : -1]) or [self.patches]


@torch.no_grad()
def from_transformers(
    model: Any, shape: tuple[int, int], mean: Sequence[float], std: Sequence[float]
) -> Vit:
    """Take over the weights of a transformers model, and check that ours gives its output."""
    config = model.eval().config
    plain_vit = config.model_type == "vit"
    require_whole_patches(shape, config.patch_size)
    options = {"interpolate_pos_encoding": True} if plain_vit else {}
    probe = probe_pixels(shape, 1).to(model.device)
    tensors = {
        "patches.weight": model.embeddings.patch_embeddings.projection.weight.flatten(1),
        "offsets": model.embeddings(torch.zeros_like(probe), **options)[0],
        **model.layernorm.state_dict(prefix="norm."),
    }
    for index, layer in enumerate(model.layers if plain_vit else model.encoder.layer):
        tensors |= {f"blocks.{index}.{k}": v for k, v in _block_weights(layer, plain_vit).items()}
    spec = VitSpec(
        Vit.kind,
        shape,
        mean,
        std,
        patch=config.patch_size,
        prefix=1 + getattr(config, "num_register_tokens", 0),
        width=config.hidden_size,
        mlp_width=len(tensors["blocks.0.expand.bias"]),
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        eps=config.layer_norm_eps,
        layer_scale=not plain_vit,
    )
    backbone = Vit.build(spec, {name: t.detach().clone() for name, t in tensors.items()})
    tokens = through(backbone.blocks[:-1], backbone.stem(probe.to(device())))
    if not agree(backbone.shared_tail(1)(tokens), model(probe, **options).last_hidden_state[:, 0]):
        raise UserError("This checkpoint's blocks differ from the standard ViT and DINOv2 ones.")
    return backbone


def _block_weights(layer: Any, plain_vit: bool) -> dict[str, Tensor]:
    attention = layer.attention
    qkv = (attention.q_proj, attention.k_proj, attention.v_proj)
    modules = {
        "norm1": layer.layernorm_before if plain_vit else layer.norm1,
        "norm2": layer.layernorm_after if plain_vit else layer.norm2,
        "mix": attention.o_proj,
        "expand": layer.mlp.fc1,
        "reduce": layer.mlp.fc2,
    }
    tensors = {
        f"{name}.{part}": tensor
        for name, module in modules.items()
        for part, tensor in module.state_dict().items()
    }
    tensors["qkv.weight"] = torch.cat([p.weight for p in qkv])
    tensors["qkv.bias"] = torch.cat(
        [p.weight.new_zeros(p.out_features) if p.bias is None else p.bias for p in qkv]
    )
    if not plain_vit:
        tensors["scales"] = torch.stack([layer.layer_scale1.lambda1, layer.layer_scale2.lambda1])
    return tensors


BACKBONE = Vit
