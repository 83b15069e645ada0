"""What the benchmarks share: inputs, the check of a result, and measuring time and memory."""

import ctypes
import math
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from dftops import runtime as rt
from numpy.typing import ArrayLike, NDArray

ROUNDS = 3


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(shape, np.float32)


def check(name: str, got: ArrayLike, expected: NDArray[Any], limit: float) -> None:
    """Only a contender with the right answer is timed."""
    error = np.linalg.norm(np.asarray(got) - expected) / np.linalg.norm(expected)
    if not error < limit:
        raise RuntimeError(f"{name} has a relative error of {error:.1e}")


def least_milliseconds(
    calls: Mapping[str, Callable[[], object]], seconds: float, pause_seconds: float = 0
) -> dict[str, float]:
    """Gives each call a turn per round. The pause lets the last one's threads stop spinning."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(pause_seconds)
            deadline = time.perf_counter() + seconds / ROUNDS
            while (start := time.perf_counter()) < deadline:
                call()
                best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
    return best


def peak_growth_bytes(call: Callable[[], object], times: int) -> int:
    """How far the process's resident memory rises while it makes these calls."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # starts a new peak
    before = _status_bytes("VmRSS")
    for _ in range(times):
        call()
    return _status_bytes("VmHWM") - before


def memory_over_live(call: Callable[[], Any], input_bytes: int) -> str:
    """The growth of the whole process over its first calls, beside the peak of the live tensors.

    The input is there already, and is added to both.
    """
    cpu = rt.Device("cpu")
    cpu.release_pooled()
    live = cpu.memory()["live_bytes"]
    grown = peak_growth_bytes(call, times=3)
    needed = cpu.memory()["peak_live_bytes"] - live
    held, needed = grown + input_bytes, needed + input_bytes
    return f"{held / 1e6:.1f} MB, {held / needed:.2f}x"


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
