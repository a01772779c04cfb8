"""Timing long commands on a machine whose speed drifts."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from subprocess import CalledProcessError, Popen, TimeoutExpired


def paused_in_turn(
    starts: Sequence[Callable[[], Popen[bytes]]], turns_s: Sequence[float]
) -> list[float]:
    """Each command's seconds, if they take turns of `turns_s` while the others are paused.

    Each has the whole machine in its turn, and all meet the same slow spells. Each of `starts` must
    put its command in a process group of its own.
    """
    processes: dict[int, Popen[bytes]] = {}
    spent, unfinished = [0.0] * len(starts), list(range(len(starts)))
    try:
        while unfinished:
            index, began = unfinished.pop(0), time.perf_counter()
            if index not in processes:
                processes[index] = starts[index]()
            os.killpg(processes[index].pid, signal.SIGCONT)
            try:
                require_success(processes[index], turns_s[index])
            except TimeoutExpired:
                os.killpg(processes[index].pid, signal.SIGSTOP)
                unfinished.append(index)
            spent[index] += time.perf_counter() - began
    finally:
        for process in processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return spent


def require_success(process: Popen[bytes], timeout_s: float | None = None) -> None:
    if status := process.wait(timeout_s):
        raise CalledProcessError(status, process.args)
