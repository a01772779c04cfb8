"""EfficientNet, on the modules of transformers."""

from typing import Any, Self

from torch import Tensor, nn

from tmjoa.nets.backbone import Tail
from tmjoa.nets.vgg import ConvNet, ConvTail


class SteadyTail(ConvTail):
    """Keeps the pretrained batch-norm statistics, which small batches would only disturb."""

    def train(self, mode: bool = True) -> Self:
        return super().train(False)


class EfficientNet(ConvNet):
    def __init__(self, spec: dict[str, Any], model: Any = None) -> None:
        from transformers import EfficientNetConfig, EfficientNetModel

        super().__init__(spec)
        model = model or EfficientNetModel(EfficientNetConfig(**spec["config"]))
        encoder = model.encoder
        self.entry = model.embeddings
        top = nn.Sequential(encoder.top_conv, encoder.top_bn, encoder.top_activation)
        self.blocks = nn.ModuleList([*encoder.blocks, top])

    def stem(self, pixels: Tensor) -> Tensor:
        maps: Tensor = self.entry(super().stem(pixels))
        return maps

    def shared_tail(self, blocks: int) -> Tail:
        return SteadyTail(self.blocks[-blocks:], self.vector)

    @staticmethod
    def vector(tokens: Tensor) -> Tensor:
        return tokens.mean((2, 3))
