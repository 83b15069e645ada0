"""Prints the table of kernels in docs/performance.md. It needs dftops and NVRTC, but no GPU."""

import json
import math
import subprocess
import sys
from typing import Any

import report
from shapes import GROUPS

# Each with its axes, as `dftops plan` takes them.
SHAPES = {
    "x".join(map(str, case.shape)): ",".join(map(str, case.axes)) for case in GROUPS["models"]
}


def occupancy(kernel: dict[str, Any]) -> float:
    """The share of an sm_90 multiprocessor's 64 warps that the kernel's blocks can fill."""
    warps = math.ceil(kernel["threads"] / 32)
    # Each of four schedulers has 16384 registers, which it gives out 256 at a time.
    warps_by_registers = 4 * (16384 // (256 * math.ceil(kernel["registers"] / 8)))
    # Of 228 KiB, the system takes 1 KiB for each block.
    blocks_by_shared: int = 228 * 1024 // (kernel["shared_bytes"] + 1024)
    blocks: int = min(32, 64 // warps, warps_by_registers // warps, blocks_by_shared)
    return float(blocks * warps / 64)


def row(shape: str, direction: str) -> list[str]:
    request = ["--shape", shape, "--axes", SHAPES[shape], "--device=sm_90", "--compile", "--json"]
    request += ["--inverse"] if direction == "inverse" else []
    plan = json.loads(subprocess.check_output([sys.executable, "-m", "dftops", "plan", *request]))
    kernels = [each["kernel"] for each in plan["passes"]]
    per_kernel = [
        [str(kernel["threads"]) for kernel in kernels],
        [str(kernel["registers"]) for kernel in kernels],
        [f"{kernel['shared_bytes'] / 1024:.0f}" for kernel in kernels],
        [f"{occupancy(kernel):.0%}" for kernel in kernels],
        [f"{kernel['bank_conflict_factor']:.2f}" for kernel in kernels],
    ]
    totals = [str(len(kernels)), f"{plan['bytes_moved'] / 1e6:.1f}"]
    return [shape, direction, *totals, *(", ".join(cells) for cells in per_kernel)]


if __name__ == "__main__":
    headings = ["shape", "direction", "passes", "MB moved", "threads", "registers", "shared KiB"]
    headings += ["occupancy", "bank factor"]
    print(report.table_head(headings))
    for shape in SHAPES:
        for direction in "forward", "inverse":
            print(report.table_row(row(shape, direction)))
