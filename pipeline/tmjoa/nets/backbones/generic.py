"""Any vision model of transformers that passes patch tokens through a row of blocks.

Nothing here knows an architecture. One blank image is followed through the model, which shows what
each block is given besides the tokens, and which layer comes after the last. The pieces are then
checked against the whole model.
"""

import inspect
import math
from collections.abc import Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.errors import UserError
from tmjoa.nets.backbone import Tail, through
from tmjoa.nets.checkpoints import Checkpoint, ModelConfig
from tmjoa.nets.device import device
from tmjoa.nets.pretrained import config_to_keep, load_pretrained, without_pooler
from tmjoa.nets.transformer import (
    Transformer,
    TransformerSpec,
    agree,
    probe_pixels,
    require_whole_patches,
)


@dataclass(frozen=True)
class GenericSpec(TransformerSpec):
    config: ModelConfig


@dataclass(frozen=True)
class Call:
    """What a layer was given."""

    tokens: Tensor
    others: tuple[object, ...]
    named: Mapping[str, object]


class FirstBlockReached(Exception):
    """Stops the model's own forward pass, and carries the tokens out of it."""


_IN_STEM = ContextVar("in_stem", default=False)  # each thread has its own


def _stop_in_stem(_: nn.Module, given: tuple[Any, ...], named: Mapping[str, object]) -> None:
    if _IN_STEM.get():
        raise FirstBlockReached(_as_call(given, named).tokens)


class BoundBlock(nn.Module):
    """A block with its other arguments, such as rotary positions, which the image size decides."""

    def __init__(self, layer: nn.Module, call: Call) -> None:
        super().__init__()
        self.entry = nn.Identity()  # where a heat map hooks in
        self.layer, self.others, self.named = layer, call.others, call.named

    def forward(self, tokens: Tensor) -> Tensor:
        return _tokens_of(self.layer(self.entry(tokens), *self.others, **self.named))


class GenericTail(Tail):
    def __init__(self, blocks: nn.ModuleList, norm: nn.Module, prefix: int) -> None:
        super().__init__()
        self.blocks, self.norm, self.prefix = blocks, norm, prefix

    def train(self, mode: bool = True) -> Self:
        """The dropout of pretraining stays off, as it does in our own ViT."""
        return super().train(False)

    def forward(self, tokens: Tensor) -> Tensor:
        return _vector(self.norm(through(self.blocks, tokens)), self.prefix)


class Generic(Transformer):
    kind = "generic"
    spec_class = GenericSpec
    spec: GenericSpec

    def __init__(self, spec: GenericSpec, model: Any) -> None:
        super().__init__(spec)
        self.model = model.requires_grad_(False).eval().to(device())
        calls, self.norm = _follow(self.model, spec.shape)
        self.blocks = nn.ModuleList(BoundBlock(layer, call) for layer, call in calls.items())
        next(iter(calls)).register_forward_pre_hook(_stop_in_stem, with_kwargs=True)
        self.eval()

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        return False  # it is given whatever no other backbone accepts

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        model = load_pretrained(checkpoint)
        refusal = f"{checkpoint.name} is a {model.config.model_type}, which"
        patch = getattr(model.config, "patch_size", None)
        if not isinstance(patch, int) or getattr(model.config, "num_channels", 3) != 3:
            raise UserError(f"{refusal} has no patch tokens of a three-channel image.")
        require_whole_patches(shape, patch)
        if hasattr(model.config, "mask_ratio"):  # an autoencoder would hide most of the patches
            model.config.mask_ratio = 0.0
        scale, probe = checkpoint.grey_scale(), probe_pixels(shape, 2).to(device())
        try:
            first, *_ = _follow(model.to(device()), shape)[0].values()
            prefix = first.tokens.shape[1] - math.prod(shape) // patch**2
            spec = GenericSpec(cls.kind, shape, *scale, patch, prefix, config_to_keep(model))
            backbone = cls(spec, model)
            ours = backbone.norm(through(backbone.blocks, backbone.stem(probe)))
        except (RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"{refusal} does not run at this image_size: {error}") from None
        if prefix < 0 or ours.ndim != 3 or not agree(ours, _run(model, probe)):
            raise UserError(f"{refusal} is not a plain row of blocks over patch tokens.")
        return backbone

    @classmethod
    def build(cls, spec: Any, tensors: Mapping[str, Tensor]) -> Self:
        from transformers import AutoConfig, AutoModel

        config = AutoConfig.for_model(**spec.config)
        with torch.random.fork_rng():  # its first weights must not use up a fit's random draws
            model = AutoModel.from_config(config, dtype=torch.float32, **without_pooler(config))
        if model.state_dict().keys() != tensors.keys():
            raise UserError(
                f"This version of transformers lays out {config.model_type} in another way than "
                f"the one that stored it. Install transformers=={config.transformers_version}."
            )
        model.load_state_dict(tensors)
        return cls(spec, model)

    def weights(self) -> Mapping[str, Tensor]:
        tensors: Mapping[str, Tensor] = self.model.state_dict()
        return tensors

    def stem(self, pixels: Tensor) -> Tensor:
        before = _IN_STEM.set(True)
        try:
            _run(self.model, pixels)
        except FirstBlockReached as reached:
            tokens: Tensor = reached.args[0]
        finally:
            _IN_STEM.reset(before)
        return tokens

    def shared_tail(self, blocks: int) -> Tail:
        return GenericTail(self.blocks[-blocks:], self.norm, self.spec.prefix)

    def vector(self, tokens: Tensor) -> Tensor:
        return _vector(self.norm(tokens), self.spec.prefix)

    def summarise(self, tokens: Tensor) -> Tensor:
        # The model's own last norm fits only the last block, in models whose width grows.
        normed = functional.layer_norm(tokens, tokens.shape[-1:])
        patches = normed[:, self.spec.prefix :]
        return torch.cat([_vector(normed, self.spec.prefix), patches.mean(1), patches.amax(1)], 1)

    def explained_layers(self, trained: Tail | None) -> list[nn.Module]:
        return [(trained or self).blocks[-1].get_submodule("entry")]


def _vector(tokens: Tensor, prefix: int) -> Tensor:
    """[CLS], or the mean patch in a model without one."""
    return tokens[:, 0] if prefix else tokens.mean(1)


def _tokens_of(output: Any) -> Tensor:
    tokens: Tensor = output if isinstance(output, Tensor) else output[0]
    return tokens


def _as_call(given: tuple[Any, ...], named: Mapping[str, Any]) -> Call:
    others = dict(named)
    return Call(given[0] if given else others.pop("hidden_states"), given[1:], others)


def _run(model: Any, pixels: Tensor) -> Tensor:
    takes = inspect.signature(model.forward).parameters
    options: dict[str, bool | Tensor] = {"interpolate_pos_encoding": True}
    if "noise" in takes:  # an autoencoder sorts its patches by this, and must keep their order
        count = pixels[0, 0].numel() // model.config.patch_size**2
        options["noise"] = torch.arange(count, device=pixels.device).expand(len(pixels), -1)
    tokens: Tensor = model(pixels, **{k: v for k, v in options.items() if k in takes})[0]
    return tokens


@torch.no_grad()
def _follow(model: Any, shape: Any) -> tuple[dict[nn.Module, Call], nn.Module]:
    """What each block is given for one blank image, and the norm that follows the last block."""
    rows = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    if not rows:
        raise ValueError("it has no row of blocks")
    blocks = max(rows, key=lambda row: sum(weights.numel() for weights in row.parameters()))
    calls: dict[nn.Module, Call] = {}
    outputs: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(
                block.register_forward_pre_hook(
                    lambda layer, *given: calls.update({layer: _as_call(*given)}), with_kwargs=True
                )
            )
        for norm in (module for module in model.modules() if "Norm" in type(module).__name__):
            hooks.enter_context(
                norm.register_forward_hook(lambda layer, _, out: outputs.update({layer: out}))
            )
        last = _run(model, torch.zeros(1, 3, *shape, device=device()))
    inside = set(blocks.modules())
    after = [norm for norm, output in outputs.items() if output is last and norm not in inside]
    return calls, after[0] if after else nn.Identity()


BACKBONE = Generic
