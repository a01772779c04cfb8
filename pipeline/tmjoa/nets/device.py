"""Where and in what precision the networks run."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

TRAINING_BYTES = 10_000_000_000  # of a GPU's memory, left for weights and activations


@cache
def device() -> torch.device:
    if torch.cuda.is_available():
        # Convolutions default to TF32, and a score must not depend on the machine.
        torch.backends.cudnn.allow_tf32 = False
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def has_bfloat16() -> bool:
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device().type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def arithmetic(precision: str) -> AbstractContextManager[Any]:
    """With "auto", multiply in bfloat16 where the hardware does that natively."""
    if precision == "auto" and has_bfloat16():
        return torch.autocast(device().type, torch.bfloat16)
    return nullcontext()


def to_device(tensor: torch.Tensor) -> torch.Tensor:
    """On CUDA this returns at once, so the next batch is read while the GPU works on the last."""
    if device().type == "cuda":
        return tensor.pin_memory().to(device(), non_blocking=True)
    return tensor.to(device())


def spare_bytes() -> int:
    """GPU memory to keep features in. On a CPU, the system's file cache does that job."""
    if device().type != "cuda":
        return 0
    return int(torch.cuda.mem_get_info()[0]) - TRAINING_BYTES
