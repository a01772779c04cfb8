"""EfficientNet, on the modules of transformers."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor, nn

from tmjoa.nets.backbone import BackboneSpec, Tail
from tmjoa.nets.checkpoints import Checkpoint, ModelConfig
from tmjoa.nets.convnet import ConvNet, ConvTail
from tmjoa.nets.pretrained import config_to_keep, load_pretrained


@dataclass(frozen=True)
class EfficientNetSpec(BackboneSpec):
    config: ModelConfig


class SteadyTail(ConvTail):
    """Keeps the pretrained batch-norm statistics, which small batches would only disturb."""

    def train(self, mode: bool = True) -> Self:
        return super().train(False)


class EfficientNet(ConvNet):
    kind = "efficientnet"
    spec_class = EfficientNetSpec

    def __init__(self, spec: EfficientNetSpec, model: Any = None) -> None:
        from transformers import EfficientNetConfig, EfficientNetModel

        super().__init__(spec)
        model = model or EfficientNetModel(EfficientNetConfig(**spec.config))
        encoder = model.encoder
        self.entry = model.embeddings
        top = nn.Sequential(encoder.top_conv, encoder.top_bn, encoder.top_activation)
        self.blocks = nn.ModuleList([*encoder.blocks, top])

    @classmethod
    def accepts(cls, checkpoint: Checkpoint) -> bool:
        return checkpoint.config.get("model_type") == cls.kind

    @classmethod
    def open(cls, checkpoint: Checkpoint, shape: tuple[int, int]) -> Self:
        model, (mean, std) = load_pretrained(checkpoint), checkpoint.grey_scale()
        if checkpoint.processor.get("include_top") and not checkpoint.given_scale:
            # Its processor then divides by the deviation twice.
            std = [deviation**2 for deviation in std]
        spec = EfficientNetSpec(cls.kind, shape, mean, std, config_to_keep(model))
        return cls.build(spec, cls(spec, model).state_dict())

    def stem(self, pixels: Tensor) -> Tensor:
        maps: Tensor = self.entry(super().stem(pixels))
        return maps

    def shared_tail(self, blocks: int) -> Tail:
        return SteadyTail(self.blocks[-blocks:], self.vector)

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.mean((2, 3))


BACKBONE = EfficientNet
