"""A linear layer that uses the whole processor."""

import torch
from torch import Tensor, nn


class Dense(nn.Linear):
    """`nn.Linear`, through oneDNN for large float32 products on a CPU.

    The default there is MKL, which leaves half the speed of an AMD processor unused.
    """

    def forward(self, input: Tensor) -> Tensor:
        large = input.numel() * self.out_features > 2**24
        on_cpu = input.is_cpu and not torch.is_autocast_enabled("cpu")
        if not (large and on_cpu and torch.backends.mkldnn.is_available()):
            return super().forward(input)
        rows = input.reshape(-1, self.in_features).to_mkldnn()
        return super().forward(rows).to_dense().view(*input.shape[:-1], -1)
