"""Where the networks run. Nothing here is in a key of the store, so it must decide no result."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from tmjoa.errors import UserError
from tmjoa.parallel import MAX_THREADS
from tmjoa.startup import keep_freed_memory

VARIABLE = "TMJOA_DEVICE"
KINDS = ("cuda", "mps", "cpu")  # the first that works is used
TRAINING_BYTES = 10_000_000_000  # of a GPU's memory, left for weights and activations
# Pixels that go through the trunk at once. On a CPU, small batches stay in the cache.
PIXELS_AT_ONCE = {"cpu": 4 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
# Feature values in one forward pass. Larger batches are accumulated, which gives the same gradient
# unless a batch norm is trained.
VALUES_AT_ONCE = {"cpu": 1_000_000, "mps": 10_000_000, "cuda": 40_000_000}
OTHER_BUILD = "See 'Installing for a GPU' in docs/devices.md."


@cache
def device() -> torch.device:
    wanted = os.environ.get(VARIABLE, "").strip().lower()
    if wanted and wanted not in KINDS:
        raise UserError(f"{VARIABLE} is {wanted!r}. Set it to cpu, cuda or mps, or unset it.")
    if wanted and (reason := why_not(wanted)):
        raise UserError(f"{VARIABLE} asks for {wanted}, but {reason}")
    kind = wanted or next(kind for kind in KINDS if not why_not(kind))
    if kind == "cpu":
        keep_freed_memory()  # also where the user's own program calls us
    if kind == "cuda":
        # Convolutions default to TF32, and a score must not depend on the machine.
        torch.backends.cudnn.allow_tf32 = False
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)  # a few kernels have no such form
    return torch.device(kind)


def why_not(kind: str) -> str | None:
    """What keeps that kind of device from working here."""
    if kind == "mps" and not torch.backends.mps.is_available():
        return "this is not a Mac with Apple silicon and macOS 14 or later."
    if kind != "cuda":
        return None
    if not torch.backends.cuda.is_built():
        return f"this build of torch is for CPUs alone. {OTHER_BUILD}"
    if not torch.cuda.is_available():
        return "torch finds no NVIDIA card. If there is one, update its driver."
    # Each is such as sm_75 or compute_90a. An older card is "available", and fails at first use.
    built = [name.partition("_")[2].rstrip("af") for name in torch.cuda.get_arch_list()]
    oldest = min((divmod(int(name), 10) for name in built if name.isdecimal()), default=(0, 0))
    if (own := torch.cuda.get_device_capability()) < oldest:
        return (
            f"the card has compute capability {own[0]}.{own[1]}, and this build of torch needs "
            f"{oldest[0]}.{oldest[1]}. {OTHER_BUILD}"
        )
    return None


def idle_card() -> str | None:
    """Why an NVIDIA card that this machine has goes unused, unless the user wants that."""
    unwanted = os.environ.get(VARIABLE) or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not unwanted and shutil.which("nvidia-smi") and (reason := why_not("cuda")):
        return f"The NVIDIA card is not used: {reason}"
    return None


def device_name() -> str:
    if device().type == "cuda":
        return f"cuda ({torch.cuda.get_device_name()})"
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{device().type} ({processor})"


@cache
def announce_device() -> None:
    """Once in a process."""
    print(" ".join(filter(None, [f"Computing on {device_name()}.", idle_card()])), file=sys.stderr)


@cache
def has_bfloat16() -> bool:
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # oneDNN has the last word, since it may have been held to older instructions.
    native = device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return bool(native and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def map_layout() -> torch.memory_format:
    """For convolutions. On MPS, torch 2.13 gets batch norm's gradient wrong with channels last."""
    return torch.contiguous_format if device().type == "mps" else torch.channels_last


@contextmanager
def cores_shared(tasks: int) -> Iterator[int]:
    """Yields how many threads may each run a network, and gives each its share of the cores.

    Whole cases side by side keep cores busier than one case spread over them all.
    """
    cores = torch.get_num_threads()
    threads = max(1, min(cores, tasks, MAX_THREADS)) if device().type == "cpu" else 1
    torch.set_num_threads(cores // threads)
    try:
        yield threads
    finally:
        torch.set_num_threads(cores)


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
