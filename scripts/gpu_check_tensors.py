"""Runs dftops.fft on PyTorch's and CuPy's own CUDA tensors, beside those libraries' transforms.

NumPy judges each result in float64. With `--on-cpu`, PyTorch's CPU tensors and NumPy take their
places, to try this script without a GPU.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import dftops
import numpy as np
from numpy.typing import NDArray

MAX_ERROR = 1e-5
ROUNDS, CALLS = 9, 20
# Channels last is a view, in the last row.
PLANES = [((640, 64, 64), (0, 1, 2)), ((768, 90, 180), (0, 1, 2)), ((90, 180, 96), (2, 0, 1))]
SMALL_PLANES = [((4, 6, 10), (0, 1, 2)), ((6, 10, 4), (2, 0, 1))]

Work = Callable[[], Any]


@dataclass
class Library:
    name: str
    fft: Any
    upload: Callable[[NDArray[Any]], Any]
    download: Callable[[Any], NDArray[Any]]
    permute: Callable[[Any, tuple[int, ...]], Any]
    wait: Callable[[], object] = lambda: None
    other_stream: Callable[[], AbstractContextManager[Any]] = nullcontext
    # Captures the work as a CUDA graph, replays it, and returns its result.
    replayed: Callable[[Work], Any] | None = None


def pytorch(on_cpu: bool) -> Library:
    torch = importlib.import_module("torch")
    library = Library(
        "torch",
        torch.fft,
        lambda array: torch.from_numpy(array).to("cpu" if on_cpu else "cuda"),
        lambda tensor: tensor.cpu().numpy(),
        torch.permute,
    )
    if on_cpu:
        return library
    if not torch.cuda.is_available():
        raise ImportError("this PyTorch has no CUDA")

    def replayed(work: Work) -> Any:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            work()
        with torch.cuda.graph(graph, stream=stream):
            result = work()
        graph.replay()
        torch.cuda.synchronize()
        return result.clone()

    library.wait, library.replayed = torch.cuda.synchronize, replayed
    library.other_stream = lambda: torch.cuda.stream(torch.cuda.Stream())
    return library


def cupy(on_cpu: bool) -> Library:
    module = importlib.import_module("numpy" if on_cpu else "cupy")
    library = Library(module.__name__, module.fft, module.asarray, np.asarray, module.transpose)
    if not on_cpu:
        library.download, library.wait = module.asnumpy, module.cuda.Device().synchronize
        library.other_stream = lambda: module.cuda.Stream(non_blocking=True)
    return library


def cases(library: Library, x: NDArray[Any], order: tuple[int, ...]) -> Iterator[Any]:
    """Each is a name, our call, the library's own, and NumPy's answer."""
    signal, x = library.permute(library.upload(x), order), x.transpose(order)
    lengths, z = x.shape[1:], np.fft.rfft2(x.astype(np.float64))
    spectrum, weights = (library.upload(each.astype(np.complex64)) for each in (z, z[0]))
    fft = library.fft
    yield "rfft2", lambda: dftops.fft.rfft2(signal), lambda: fft.rfft2(signal), z
    yield (
        "irfft2",
        lambda: dftops.fft.irfft2(spectrum, s=lengths),
        lambda: fft.irfft2(spectrum, s=lengths),
        x,
    )
    yield (
        "filter",
        lambda: dftops.fft.spectral_filter(signal, weights, axes=(1, 2)),
        lambda: fft.irfft2(fft.rfft2(signal) * weights, s=lengths),
        np.fft.irfft2(z * z[0], s=lengths),
    )


def largest_error(library: Library, ours: Work, expected: NDArray[Any]) -> float:
    """Over the current stream, another stream, and a graph. It is NaN if any is."""
    results = [library.download(ours())]
    library.wait()
    with library.other_stream():
        results.append(library.download(ours()))
    if library.replayed:
        results.append(library.download(library.replayed(ours)))
    errors = [np.linalg.norm(got - expected) / np.linalg.norm(expected) for got in results]
    return float(np.max(errors))


def microseconds(library: Library, contenders: list[Work]) -> list[float]:
    """The median time of a call from Python, with the contenders taking turns."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for work, taken in zip(contenders, times, strict=True):
            library.wait()
            start = time.perf_counter()
            for _ in range(CALLS):
                work()
            library.wait()
            taken.append((time.perf_counter() - start) / CALLS * 1e6)
    return [statistics.median(taken) for taken in times]


def main() -> int:
    on_cpu, wrong = sys.argv[1:] == ["--on-cpu"], 0
    for load in (pytorch, cupy):
        try:
            library = load(on_cpu)
        except ImportError as reason:
            print(f"SKIPPED: {load.__name__}'s tensors: {reason}")
            continue
        for shape, order in SMALL_PLANES if on_cpu else PLANES:
            x = np.random.default_rng(0).standard_normal(shape, np.float32)
            for name, ours, theirs, expected in cases(library, x, order):
                error = largest_error(library, ours, expected)
                verdict = "right" if error <= MAX_ERROR else "WRONG"
                wrong += verdict == "WRONG"
                our_time, their_time = microseconds(library, [ours, theirs])
                print(
                    f"{library.name:6} {name:7}{'x'.join(map(str, shape)):12}{verdict}"
                    f" ({error:.1e})  dftops {our_time:8.1f} us,"
                    f" {library.name}.fft {their_time:8.1f} us: {their_time / our_time:.2f}x",
                    flush=True,
                )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
