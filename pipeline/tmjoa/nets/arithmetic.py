"""The precision in which a piece of a network computes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from tmjoa.nets.device import device, has_bfloat16


def arithmetic(precision: str) -> AbstractContextManager[Any]:
    """With "auto", multiply in bfloat16 where the hardware does that natively."""
    if precision == "auto" and has_bfloat16():
        return torch.autocast(device().type, torch.bfloat16)
    return nullcontext()


def in_float64(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """A float32 result that is the same on every device. MPS has no float64, and uses the CPU."""
    wide = (tensor.cpu().double() if tensor.is_mps else tensor.double() for tensor in tensors)
    return function(*wide).float().to(tensors[0].device)
