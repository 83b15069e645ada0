"""Times dftops beside FFTW, MKL, ducc0 and RustFFT.

scripts/bench runs it; docs/performance.md has the method.
"""

import argparse
import math
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dftops
import measure
import modes
import numpy as np
import peers
import report
import scipy.fft
from dftops._native import Operation
from peers import Array, Call
from report import OURS, TWO_THREADS, Row
from shapes import GROUPS, Case

MIN_ROUNDS = 7


def race(
    ways: list[tuple[str, Call]],
    data: Array,
    source: Array,
    target: Array,
    expected: Array,
    seconds: float,
) -> dict[str, float]:
    """Checks each way, then times them in turns. Returns each name's least time in milliseconds."""
    for name, call in ways:
        source[...], target[...] = data, 0
        call()
        measure.check(name, target, expected, peers.ERROR_LIMIT)

    best = dict.fromkeys((name for name, _ in ways), math.inf)
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for name, call in ways:
            source[...] = data  # The peers' inverses destroy their input.
            start = time.perf_counter()
            call()
            best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
        rounds += 1
    return best


def ours(operation: Operation, *tensors: Array | None) -> list[tuple[str, Call]]:
    """Like FFTW and MKL, the engine is called with its arguments already worked out."""
    run: Callable[..., None] = operation.run
    return [(OURS, partial(run, *tensors, 1)), (TWO_THREADS, partial(run, *tensors, 2))]


def time_transform(case: Case, inverse: bool, seconds: float) -> Row:
    random, dtype = np.random.default_rng(0), np.dtype(case.dtype)
    complex_dtype = np.result_type(dtype, np.complex64)
    data: Array = random.standard_normal(case.shape, np.float32).astype(dtype)
    if dtype == complex_dtype:
        data.imag = random.standard_normal(case.shape, np.float32)
        kind, expected = "c2c", scipy.fft.fftn(data.astype(np.complex128), axes=case.axes)
    else:
        kind, expected = "r2c", scipy.fft.rfftn(data.astype(np.float64), axes=case.axes)
    if inverse:
        signal = data * float(math.prod(case.lengths))
        kind, data, expected = "c2r", expected.astype(complex_dtype), signal
    source = peers.aligned_zeros(data.shape, data.dtype)
    target = peers.aligned_zeros(expected.shape, dtype if inverse else complex_dtype)
    norm = "forward" if inverse else "backward"
    operation = Operation.transform(kind, inverse, case.axes, case.lengths, norm)
    ways = ours(operation, source, None, target) + peers.transforms(source, target, case.axes)
    return Row(
        case,
        "inverse" if inverse else "forward",
        race(ways, data, source, target, expected, seconds),
    )


def time_filter(case: Case, seconds: float) -> Row:
    random, by_channel = np.random.default_rng(0), (-1, case.channels, *case.lengths)
    data = random.standard_normal(case.shape, np.float32)
    weights = scipy.fft.rfftn(random.standard_normal(by_channel[1:], np.float32), axes=case.axes)
    axes = tuple(range(-len(case.lengths), 0))
    spectrum = scipy.fft.rfftn(data.reshape(by_channel).astype(np.float64), axes=axes)
    expected = scipy.fft.irfftn(spectrum * weights, case.lengths, axes).reshape(case.shape)

    source, target = (peers.aligned_zeros(case.shape, np.float32) for _ in range(2))
    operation = Operation.filter(axes, case.lengths)
    ways = ours(operation, source.reshape(by_channel), weights, target.reshape(by_channel))
    # The peers get their scaling for nothing, in the weights.
    ways += peers.filters(source, weights / np.float32(math.prod(case.lengths)), target, case.axes)
    return Row(case, "filter", race(ways, data, source, target, expected, seconds))


def overheads() -> list[str]:
    """The time of a tiny call, and that of planning: what a first call takes beyond later ones."""
    tiny = np.ones(16, np.float32)
    calls = {
        name: partial(module.rfft, tiny)
        for name, module in [("dftops", dftops.fft), ("SciPy", scipy.fft)]
    }
    rounds = [
        {name: timeit.timeit(call, number=1000) for name, call in calls.items()} for _ in range(30)
    ]
    times = ", ".join(f"{name} {1e3 * min(each[name] for each in rounds):.1f} us" for name in calls)

    def planning_ms(case: Case, batch: int) -> float:
        signals = np.ones((batch, *case.lengths), np.float32)
        call = partial(dftops.fft.rfftn, signals, axes=range(1, signals.ndim), workers=1)
        call = partial(
            call, norm="ortho", out=scipy.fft.rfftn(signals, axes=range(1, signals.ndim))
        )
        first, *later = timeit.repeat(call, number=1, repeat=4)
        return 1e3 * (first - min(later))

    # Each batch size is a new plan. The median of several leaves out a run that was disturbed.
    usual = [case for case in GROUPS["models"] if math.prod(case.lengths) < 100_000]
    slowest = max(
        float(np.median([planning_ms(case, batch) for batch in range(8, 15)])) for case in usual
    )
    return [
        f"`rfft` of 16 samples: {times}.",
        f"Planning a model's shape: at most {slowest:.2f} ms.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = [*GROUPS, "modes"]
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(groups)}; by default all")
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each case and direction")
    parser.add_argument("--planning", type=float, help="seconds for each of FFTW's plans")
    parser.add_argument("--chart", type=Path, help="where to draw the models' ratios, as SVG")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(groups):
        parser.error(f"there is no group {unknown.pop()}")

    print(f"{report.processor()}, {dftops.fft.simd()}; {peers.versions()}")
    for group in args.groups or groups:
        print(f"\n{group}\n")
        if group == "modes":
            modes.main(args.only, args.seconds)
            continue
        print(report.header(peers.NAMES))
        peers.planning_seconds = args.planning or (1 if group in ("thin", "random") else 10)
        rows = []
        for case in (case for case in GROUPS[group] if args.only in case.name):
            if case.channels:
                timed = [time_filter(case, args.seconds)]
            else:
                # A complex inverse is the same work as the forward transform.
                directions = [False] if "complex" in case.dtype else [False, True]
                timed = [time_transform(case, inverse, args.seconds) for inverse in directions]
            print(report.line(timed, peers.NAMES), flush=True)
            rows += timed
        if rows:
            print(f"\n{report.summary(rows)}")
        if args.chart and group == "models":
            args.chart.write_text(report.chart(rows))
    print("", *overheads(), sep="\n")


if __name__ == "__main__":
    main()
