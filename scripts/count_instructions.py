"""Runs a real transform as the real compiler's sm_90 code, every block of it, and counts.

A count is that of warp instructions times 32, over the real samples. It is not a speed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
WARP, SECTOR_BYTES = 32, 32
# The place of `tables` in the kernels' `Arguments`.
TABLES_WORD = 3

Array = NDArray[Any]
Record = dict[str, Any]


def parse_request() -> argparse.Namespace:
    def numbers(text: str) -> list[int]:
        return [int(word) for word in text.replace("x", ",").split(",")]

    parser = argparse.ArgumentParser("scripts/count-instructions", description=__doc__)
    parser.add_argument("--shape", type=numbers, required=True, help="of the real tensor: 8x64x64")
    parser.add_argument("--axes", type=numbers, default=[-1], help="as 1,2; the last is onesided")
    work = parser.add_mutually_exclusive_group()
    for name in "inverse", "filter":
        work.add_argument(f"--{name}", dest="work", action="store_const", const=name)
    parser.add_argument(
        "--modes",
        type=numbers,
        default=[],
        help="for each axis, the bins to keep at each end, or at the start of the onesided one",
    )
    parser.add_argument("--dtype", choices=["f32", "f16", "bf16"], default="f32")
    parser.add_argument("--json", action="store_true")
    parser.set_defaults(work="forward")
    # Joined, since argparse takes a list that starts with a minus for an option.
    request = parser.parse_args(" ".join(sys.argv[1:]).replace("--axes ", "--axes=").split())

    rank = len(request.shape)
    if not all(-rank <= axis < rank for axis in request.axes):
        parser.error(f"an axis is out of range for {rank} dimensions")
    request.axes = [axis % rank for axis in request.axes]
    if request.modes and (len(request.modes) != len(request.axes) or request.work == "filter"):
        parser.error("--modes takes one number for each axis, and no --filter")
    return request


def inputs_and_answer(request: argparse.Namespace) -> tuple[dict[str, Array], Array]:
    """The answer is NumPy's, in float64. A spectrum is one that no real signal has."""
    random, shape, axes = np.random.default_rng(0), request.shape, request.axes
    lengths = [shape[axis] for axis in axes]
    bins = [length // 2 + 1 if axis == axes[-1] else length for axis, length in enumerate(shape)]
    kept = [np.arange(count) for count in bins]
    for axis, low in zip(axes, request.modes, strict=False):
        kept[axis] = np.r_[:low] if axis == axes[-1] else np.r_[:low, -low:0]

    def noise(shape: list[int]) -> Array:
        return random.standard_normal(shape, np.float32).astype(np.float64)

    def complex_noise(shape: list[int]) -> Array:
        return noise(shape) + 1j * noise(shape)

    if request.work == "inverse":
        spectrum = np.zeros(bins, complex)
        spectrum[np.ix_(*kept)] = given = complex_noise(list(map(len, kept)))
        return {"input": given}, np.fft.irfftn(spectrum, lengths, axes)
    signal = noise(shape)
    spectrum = np.fft.rfftn(signal, axes=axes)
    if request.work == "forward":
        return {"input": signal}, spectrum[np.ix_(*kept)]
    weights = complex_noise([count if axis in axes else 1 for axis, count in enumerate(bins)])
    return {"input": signal, "weights": weights}, np.fft.irfftn(spectrum * weights, lengths, axes)


def run(request: argparse.Namespace, folder: Path) -> tuple[list[Record], float]:
    """What the stand-in counted in each launch, and the error of the result."""

    def flat(array: Array) -> Array:
        return np.ascontiguousarray(array).ravel().view(np.float64)

    inputs, answer = inputs_and_answer(request)
    for name, array in inputs.items():
        flat(array).astype(np.float32).tofile(folder / name)
    lists = [",".join(map(str, each)) for each in (request.shape, request.axes, request.modes)]
    program = [ROOT / "target/debug/examples/counted_run", request.work, request.dtype, *lists]
    command = [ROOT / "scripts/on-stand-in", "--machine-code", *program, folder]
    settings = {"STAND_IN_COUNTS": str(folder / "counts"), "STAND_IN_EDGE_BLOCKS": "0"}
    if status := subprocess.call(command, env=os.environ | settings):
        sys.exit(status)
    difference = np.fromfile(folder / "output", np.float32) - flat(answer)
    launches = [json.loads(line) for line in (folder / "counts").read_text().splitlines()]
    return launches, float(np.linalg.norm(difference) / np.linalg.norm(answer))


def resident_blocks(kernel: Record) -> int:
    """How many of a kernel's blocks fit on a multiprocessor of an sm_90."""
    warps = math.ceil(kernel["threads"] / WARP)
    # Each of four schedulers has 16384 registers, which it gives out 256 at a time.
    warps_by_registers = 4 * (16384 // (256 * math.ceil(kernel["registers"] / 8)))
    # Of 228 KiB, the system takes 1 KiB for each block.
    blocks_by_shared: int = 228 * 1024 // (kernel["shared_bytes"] + 1024)
    return int(min(32, 64 // warps, warps_by_registers // warps, blocks_by_shared))


def summary(launches: list[Record], samples: int) -> Record:
    classes: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    for launch in launches:
        classes.update(launch["instructions"])
        for traffic in launch["traffic"]:
            moved.update(traffic if traffic["word"] != TABLES_WORD else {})
    wavefronts, fewest = (
        sum(launch[key] for launch in launches) for key in ("wavefronts", "fewest_wavefronts")
    )

    def sector_use(way: str) -> float:
        return moved[f"{way}_bytes"] / (moved[f"{way}_sectors"] * SECTOR_BYTES)

    return {
        "instructions_per_sample": classes.total() * WARP / samples,
        "classes": {name: count * WARP / samples for name, count in classes.items()},
        "shared_wavefronts_per_sample": wavefronts * WARP / samples,
        "bank_conflict_factor": wavefronts / fewest if fewest else 1.0,
        "sector_use": {"loads": sector_use("loaded"), "stores": sector_use("stored")},
    }


def report(launches: list[Record], error: float, samples: int) -> Record:
    # A pass may be launched once for each chunk of the batch.
    traits = ("threads", "registers", "shared_bytes", "code_length")
    by_kernel: dict[tuple[int, ...], list[Record]] = {}
    for launch in launches:
        by_kernel.setdefault(tuple(launch[trait] for trait in traits), []).append(launch)
    passes = [
        {trait: own[0][trait] for trait in traits}
        | {"blocks": sum(launch["blocks"] for launch in own), "launches": len(own)}
        | {"resident_blocks": resident_blocks(own[0])}
        | summary(own, samples)
        for own in by_kernel.values()
    ]
    resident = [each["resident_blocks"] for each in passes]
    whole = {"error": error, "resident_blocks": resident, "passes": passes}
    return summary(launches, samples) | whole


def show(counted: Record) -> None:
    for number, each in enumerate(counted["passes"], 1):
        print(
            f"pass {number}: {each['blocks']} blocks of {each['threads']} threads, "
            f"{each['registers']} registers, {each['shared_bytes']} bytes shared, "
            f"{each['resident_blocks']} resident"
        )
        classes, sectors = each["classes"].items(), each["sector_use"]
        print("   ", ", ".join(f"{name} {count:.1f}" for name, count in classes if count))
        print(
            f"    {each['shared_wavefronts_per_sample']:.1f} shared wavefronts, "
            f"bank factor {each['bank_conflict_factor']:.2f}; sector use "
            f"{sectors['loads']:.0%} in loads, {sectors['stores']:.0%} in stores"
        )
    total, error = counted["instructions_per_sample"], counted["error"]
    print(f"{total:.1f} instructions a sample, with a relative error of {error:.1e}")


def main() -> None:
    request = parse_request()
    with tempfile.TemporaryDirectory() as folder:
        counted = report(*run(request, Path(folder)), math.prod(request.shape))
    if request.json:
        print(json.dumps(counted, indent=2))
    else:
        show(counted)


if __name__ == "__main__":
    main()
