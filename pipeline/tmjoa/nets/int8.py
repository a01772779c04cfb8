"""A transformer's layers in 8-bit integers, which processors multiply two to four times as fast.

Rounding to 8 bits magnifies the last digit of a float: left to ordinary layers, two processors
gave probabilities 0.016 apart. So every step here gives the same bits on any of them. It is one
IEEE operation, a sum of whole numbers, a look into a table, or is rounded from float64.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.nets.arithmetic import in_float64
from tmjoa.nets.device import device

# Weights get 7 bits, since a processor without VNNI adds two products within 16.
WEIGHT_STEPS, INPUT_STEPS = 63, 255
# Attention's sums must fit a float32's 24 bits: 64 products of two values, or shares of one.
VALUE_BITS, SHARE_BITS = 9, 14
TABLE_STEPS = 256  # for each unit of the argument
TINY = 1e-20
ROUNDS_TO_WHOLE = 1.5 * 2**23  # floats of this size are 1 apart


class Int8Linear(nn.Module):
    """Each token is rounded on a scale of its own, so no other token or image affects it."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.scales = layer.weight.abs().amax(1).clamp(min=TINY) * (1 / WEIGHT_STEPS)
        whole = (layer.weight / self.scales[:, None]).round()
        self.sums, self.ones = whole.sum(1), torch.ones_like(self.scales)
        self.bias = torch.zeros_like(self.scales) if layer.bias is None else layer.bias.data
        self.rounders = torch.full_like(whole[0], ROUNDS_TO_WHOLE)
        self.zero_points = torch.zeros(layer.out_features, dtype=torch.long)
        # Elsewhere the same whole numbers are multiplied as floats, which saves no time.
        self.has_kernel = whole.is_cpu and torch.cpu.get_capabilities().get("avx2", False)
        if self.has_kernel:
            whole = torch.ops.onednn.qlinear_prepack(whole.char(), None)
        self.whole = whole

    def forward(self, tokens: Tensor) -> Tensor:
        rows = tokens.flatten(0, -2)
        low, high = rows.amin(1, keepdim=True).clamp(max=0), rows.amax(1, keepdim=True).relu()
        # One step is spare, since both ends may round outwards.
        step = (high - low).clamp(min=TINY) * (1 / (INPUT_STEPS - 1))
        lowest = (low / step).round()
        # Adding that constant rounds to a whole number, which the float's last byte then holds.
        rounded = torch.addcdiv(self.rounders, rows, step).view(torch.int32).byte()
        products = self._products(rounded.add_(lowest.neg().byte())).addcmul_(lowest, self.sums)
        return products.mul_(step).mul_(self.scales).add_(self.bias).view(*tokens.shape[:-1], -1)

    def _products(self, whole: Tensor) -> Tensor:
        if not self.has_kernel:
            return functional.linear(whole.float(), self.whole)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, 0),
            *(self.whole, self.ones, self.zero_points, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return products


class Float64Norm(nn.Module):
    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, tokens: Tensor) -> Tensor:
        def normed(tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            return functional.layer_norm(tokens, weight.shape, weight, bias, self.norm.eps)

        return in_float64(normed, tokens, self.norm.weight, self.norm.bias)


class TableGelu(nn.Module):
    REACH = 6  # beyond it, the normal distribution function is 0 or 1

    def __init__(self) -> None:
        super().__init__()
        self.table = torch.special.ndtr(_steps(2 * self.REACH) - self.REACH).float().to(device())
        self.middle = self.table.new_tensor(self.REACH * TABLE_STEPS)

    def forward(self, values: Tensor) -> Tensor:
        places = torch.add(self.middle, values, alpha=TABLE_STEPS)
        return _look_up(self.table, places).mul_(values)


class GridAttention(nn.Module):
    """Takes the query, key and value, each (images, heads, tokens, width)."""

    REACH = 11  # a score this far below the highest has no share

    def __init__(self) -> None:
        super().__init__()
        self.table = (2**SHARE_BITS * (-_steps(self.REACH)).exp()).round().float().to(device())

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = _on_grid(query, -1) @ _on_grid(key, -1).mT
        below = scores.sub_(scores.amax(-1, keepdim=True))
        weights = _look_up(self.table, below.mul_(-TABLE_STEPS * query.shape[-1] ** -0.5))
        shares = weights.div_(weights.sum(-1, keepdim=True) * 2**-SHARE_BITS).round_()
        return (shares @ _on_grid(value, -2)).div_(shares.sum(-1, keepdim=True))


def _steps(reach: int) -> Tensor:
    """The middle of each step of a table."""
    return (torch.arange(reach * TABLE_STEPS, dtype=torch.float64) + 0.5) / TABLE_STEPS


def _look_up(table: Tensor, places: Tensor) -> Tensor:
    """`places` are floats, and are overwritten with the result."""
    rows = places.clamp_(0, len(table) - 1).int().flatten()
    return torch.index_select(table, 0, rows, out=places.view(-1)).view_as(places)


def _on_grid(values: Tensor, axis: int) -> Tensor:
    """Whole multiples of one power of two along `axis`, so that sums along it are exact."""
    values = values.contiguous()
    largest = values.abs().amax(axis, keepdim=True).clamp(min=TINY)
    rounder = largest / torch.frexp(largest).mantissa * (2**-VALUE_BITS * ROUNDS_TO_WHOLE)
    rounded: Tensor = (values + rounder).sub_(rounder)
    return rounded
