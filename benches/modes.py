"""Transforms that keep a few low modes, beside a copy of their samples. benches/fft.py runs it."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import measure
import numpy as np
import peers
import report
import scipy.fft
from dftops._native import Operation
from shapes import KEPT_MODES, Case


def milliseconds(case: Case, modes: int, seconds: float) -> dict[str, float]:
    """The onesided axis keeps the `modes` lowest bins, and the others as many at each end."""
    *outer, _ = case.lengths
    kept = [(modes, modes)] * len(outer) + [(modes, 0)]
    index = np.ix_(range(case.batch), *(np.r_[:modes, n - modes : n] for n in outer), range(modes))
    samples, restored = (peers.aligned_zeros(case.shape, np.float32) for _ in range(2))
    samples[...] = np.random.default_rng(0).standard_normal(case.shape, np.float32)
    whole = scipy.fft.rfftn(samples.astype(np.float64), axes=case.axes)
    masked = np.zeros_like(whole)
    masked[index] = whole[index]
    bins = peers.aligned_zeros(whole[index].shape, np.complex64)

    forward, inverse = (
        Operation.transform(kind, kind == "c2r", case.axes, case.lengths, None, kept)
        for kind in ("r2c", "c2r")
    )
    calls = {
        "forward": partial(forward.run, samples, None, bins, 1),
        "inverse": partial(inverse.run, bins, None, restored, 1),
    }
    for call in calls.values():
        call()
    measure.check("forward", bins, whole[index], peers.ERROR_LIMIT)
    expected = scipy.fft.irfftn(masked, case.lengths, case.axes)
    measure.check("inverse", restored, expected, peers.ERROR_LIMIT)
    others: dict[str, Callable[[], object]] = {
        "read": samples.max,
        "write": partial(restored.view(np.uint8).fill, 0),
        "copy": partial(np.copyto, restored, samples),
    }
    return measure.least_milliseconds({**calls, **others}, seconds / 5)


def main(only: str, seconds: float) -> None:
    columns = ["batch x signal", "modes", "read / write", "copy", "dftops"]
    print(report.table_head([*columns, "over read / write", "over copy"]))
    over_copies = []
    for case, modes in (each for each in KEPT_MODES if only in each[0].name):
        times = milliseconds(case, modes, seconds)
        ours, bare = [times["forward"], times["inverse"]], [times["read"], times["write"]]
        over_copy = [each / times["copy"] for each in ours]
        over_bare = [each / least for each, least in zip(ours, bare, strict=True)]
        cells = [" / ".join(f"{ms:.3g}" for ms in cell) for cell in (bare, [times["copy"]], ours)]
        ratios = [" / ".join(f"{ratio:.1f}" for ratio in cell) for cell in (over_bare, over_copy)]
        print(report.table_row([case.name, str(modes), *cells, *ratios]), flush=True)
        over_copies += over_copy
    if over_copies:
        print(f"\nThe geometric mean is {geometric_mean(over_copies):.2f} times a copy.")
