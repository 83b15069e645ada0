"""The cosine transforms against SciPy's, on one thread, through the Python functions."""

import functools
import itertools
import statistics

import dftops.fft
import scipy.fft
from measure import check, least_milliseconds, noise

SECONDS = 0.15
# The shape, and how many of its last axes are transformed.
CASES = [
    ((8,), 1),
    ((4096,), 1),
    ((1009,), 1),
    ((1 << 20,), 1),
    ((4096, 8), 1),
    ((3000, 40), 1),
    ((256, 256), 1),
    ((256, 16, 16), 2),
    ((64, 32, 32), 2),
    ((3, 224, 224), 2),
    ((2048, 2048), 2),
]


def speedup(shape: tuple[int, ...], axis_count: int, dtype: str, kind: int) -> float:
    x, axes = noise(*shape).astype(dtype), range(-axis_count, 0)
    calls = {
        name: functools.partial(library.dctn, x, kind, axes=tuple(axes), workers=1)
        for name, library in {"SciPy": scipy.fft, "dftops": dftops.fft}.items()
    }
    check("dftops", calls["dftops"](), scipy.fft.dctn(x.astype(float), kind, axes=axes), 1e-5)
    times = least_milliseconds(calls, SECONDS)
    return times["SciPy"] / times["dftops"]


def main() -> None:
    print("| shape | axes | float32, II | float32, III | float64, II | float64, III |")
    print("|---|---|---|---|---|---|")
    everything = []
    for shape, axis_count in CASES:
        variants = itertools.product(["float32", "float64"], [2, 3])
        ratios = [speedup(shape, axis_count, *variant) for variant in variants]
        everything += ratios
        cells = ["x".join(map(str, shape)), str(axis_count), *(f"{each:.2f}" for each in ratios)]
        print("|", " | ".join(cells), "|")
    print(f"\nThe geometric mean is {statistics.geometric_mean(everything):.2f}.")


if __name__ == "__main__":
    main()
