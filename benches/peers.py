"""The other libraries, each at its best on one thread: unnormalised, and complex ones forward."""

import ctypes
import functools
import math
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

os.environ["MKL_THREADING_LAYER"] = "SEQUENTIAL"
if os.environ.get("DFTOPS_SIMD") == "avx2":
    os.environ["MKL_ENABLE_INSTRUCTIONS"] = "AVX2"

import ducc0
import numpy as np
import pyfftw
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Axes: TypeAlias = tuple[int, ...]
Call: TypeAlias = Callable[[], object]
# Binds a plan to other arrays of the same layout.
Plan: TypeAlias = Callable[[Array, Array], Call]
# Takes a source, a target and the axes. One axis is left over, as the batch.
Planner: TypeAlias = Callable[[Array, Array, Axes], Plan]

# The wheel of pyfftw stops at AVX, so scripts/bench builds this one with all that FFTW has.
_FFTW_FOLDER = Path(os.environ["FFTW_FOLDER"])
_MEASURE, _PATIENT, _FORWARD = 0, 32, -1


class _Fftw:
    """The library of one precision, whose functions are its attributes."""

    def __init__(self, suffix: str) -> None:
        self.library = ctypes.CDLL(str(_FFTW_FOLDER / f"libfftw3{suffix}.so"))
        self.prefix, self.wisdom = f"fftw{suffix}_", bytes(_FFTW_FOLDER / f"wisdom{suffix}")
        self.import_wisdom_from_filename(self.wisdom)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.library, self.prefix + name)


@functools.cache
def _fftw_library(is_double: bool) -> _Fftw:
    return _Fftw("" if is_double else "f")


planning_seconds = 10.0
# No contender comes near this, unless it computes something else.
ERROR_LIMIT = 2e-6

_MKL = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
_RUSTFFT = ctypes.CDLL(os.environ["RUSTFFT_LIBRARY"])


def versions() -> str:
    fftw = (ctypes.c_char * 64).in_dll(_fftw_library(False).library, "fftwf_version").value.decode()
    mkl = ctypes.create_string_buffer(256)
    _MKL.MKL_Get_Version_String(mkl, len(mkl))
    mkl_number = mkl.value.decode().split("Version ")[1].split("-")[0]
    return f"{fftw}, MKL {mkl_number}, ducc0 {ducc0.__version__}"


def aligned_zeros(shape: Iterable[int], dtype: Any) -> Array:
    array: Array = pyfftw.zeros_aligned(tuple(shape), dtype, n=64)
    return array


def _address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def _stride(array: Array, axis: int) -> int:
    return array.strides[axis] // array.itemsize


def _real_side(source: Array, target: Array) -> Array:
    return target if np.iscomplexobj(source) else source


def _kind(source: Array, target: Array) -> str:
    return "2".join("c" if np.iscomplexobj(array) else "r" for array in (source, target))


def _is_double(array: Array) -> bool:
    return array.dtype.char in "dD"


def _batch_axis(array: Array, axes: Axes) -> int:
    return next(axis for axis in range(array.ndim) if axis not in axes)


def _bind(function: Callable[..., object], plan: object) -> Plan:
    def bind(source: Array, target: Array) -> Call:
        addresses = _address(source), _address(target)
        return lambda: function(plan, *addresses)

    return bind


def _fftw(flags: int) -> Planner:
    def planner(source: Array, target: Array, axes: Axes) -> Plan:
        def dims(chosen: Iterable[int]) -> Any:
            shape = _real_side(source, target).shape
            flat = [n for a in chosen for n in (shape[a], _stride(source, a), _stride(target, a))]
            return (ctypes.c_int * len(flat))(*flat)

        kind, fftw = _kind(source, target), _fftw_library(_is_double(source))
        suffix, options = ("", [_FORWARD, flags]) if kind == "c2c" else (f"_{kind}", [flags])
        fftw.set_timelimit(ctypes.c_double(planning_seconds))
        make = getattr(fftw, f"plan_guru_dft{suffix}")
        make.restype = ctypes.c_void_p
        batch = dims([_batch_axis(source, axes)])
        plan = make(len(axes), dims(axes), 1, batch, _address(source), _address(target), *options)
        if not plan:
            raise RuntimeError("FFTW made no plan")
        fftw.export_wisdom_to_filename(fftw.wisdom)
        return _bind(getattr(fftw, f"execute_dft{suffix}"), ctypes.c_void_p(plan))

    return planner


def _pyfftw(source: Array, target: Array, axes: Axes) -> Plan:
    direction = "FFTW_FORWARD" if np.iscomplexobj(target) else "FFTW_BACKWARD"
    seconds = min(1, planning_seconds)
    call: Call = pyfftw.FFTW(source, target, axes, direction, ["FFTW_MEASURE"], 1, seconds).execute
    return lambda _source, _target: call


def _mkl(source: Array, target: Array, axes: Axes) -> Plan:
    """Through DFTI, so that the descriptor is committed once. The numbers are mkl_dfti.h's."""

    def check(status: int) -> None:
        if status:
            raise RuntimeError(f"DFTI status {status}")

    def longs(values: list[int]) -> Any:
        return (ctypes.c_long * len(values))(*values)

    shape, batch = _real_side(source, target).shape, _batch_axis(source, axes)
    lengths, long, handle = [shape[axis] for axis in axes], ctypes.c_long, ctypes.c_void_p()
    domain = 32 if _kind(source, target) == "c2c" else 33  # COMPLEX or REAL
    create = f"DftiCreateDescriptor_{'d' if _is_double(source) else 's'}"
    if len(axes) == 1:
        check(getattr(_MKL, f"{create}_1d")(ctypes.byref(handle), domain, long(lengths[0])))
    else:
        rank = long(len(axes))
        check(getattr(_MKL, f"{create}_md")(ctypes.byref(handle), domain, rank, longs(lengths)))
    settings = {
        11: 44,  # PLACEMENT is NOT_INPLACE
        10: 39,  # CONJUGATE_EVEN_STORAGE is COMPLEX_COMPLEX
        7: long(shape[batch]),  # NUMBER_OF_TRANSFORMS
        12: longs([0] + [_stride(source, axis) for axis in axes]),  # INPUT_STRIDES
        13: longs([0] + [_stride(target, axis) for axis in axes]),  # OUTPUT_STRIDES
        14: long(_stride(source, batch)),  # INPUT_DISTANCE
        15: long(_stride(target, batch)),  # OUTPUT_DISTANCE
    }
    for key, value in settings.items():
        check(_MKL.DftiSetValue(handle, key, value))
    check(_MKL.DftiCommitDescriptor(handle))
    return _bind(
        _MKL.DftiComputeForward if np.iscomplexobj(target) else _MKL.DftiComputeBackward, handle
    )


def _ducc0(_source: Array, _target: Array, axes: Axes) -> Plan:
    def bind(source: Array, target: Array) -> Call:
        if not np.iscomplexobj(source):
            return lambda: ducc0.fft.r2c(source, axes, out=target, nthreads=1)
        if np.iscomplexobj(target):
            return lambda: ducc0.fft.c2c(source, axes, out=target, nthreads=1)
        length = target.shape[axes[-1]]
        return lambda: ducc0.fft.c2r(
            source,
            axes,
            length,
            forward=False,
            out=target,
            nthreads=1,
            allow_overwriting_input=True,
        )

    return bind


def _rustfft(source: Array, target: Array, _axes: Axes) -> Plan:
    sizes = map(ctypes.c_size_t, _real_side(source, target).shape)
    flags = map(ctypes.c_bool, (np.isrealobj(source), np.isrealobj(target), _is_double(source)))
    _RUSTFFT.plan.restype = ctypes.c_void_p
    return _bind(_RUSTFFT.run, ctypes.c_void_p(_RUSTFFT.plan(*sizes, *flags)))


# A planner for the whole batch, and one for a slice of it. FFTW can be patient over a slice.
_PLANNERS: dict[str, tuple[Planner, Planner]] = {
    "FFTW": (_fftw(_MEASURE), _fftw(_PATIENT)),
    "MKL": (_mkl, _mkl),
    "ducc0": (_ducc0, _ducc0),
    "RustFFT": (_rustfft, _rustfft),
}
NAMES = list(_PLANNERS)
# Slices that suit the first-level cache and the second.
_SLICE_SAMPLES = (1 << 14, 1 << 16)


def _planners(axes: Axes) -> dict[str, tuple[Planner, Planner]]:
    """RustFFT transforms only rows."""
    return {name: each for name, each in _PLANNERS.items() if name != "RustFFT" or axes == (1,)}


def _slice_lens(real: Array, spectrum: Array, count: int) -> set[int]:
    """Divisors of `count` that keep each slice aligned."""
    aligned = [
        n
        for n in range(1, count + 1)
        if count % n == 0
        and (n == count or (n * real.strides[0] | n * spectrum.strides[0]) % 16 == 0)
    ]
    return {
        min(aligned, key=lambda n: abs(math.log(n * real[0].size / want)))
        for want in _SLICE_SAMPLES
    }


def _in_turn(calls: list[Call]) -> Call:
    def run() -> None:
        for call in calls:
            call()

    return run


def transforms(source: Array, target: Array, axes: Axes) -> list[tuple[str, Call]]:
    """Several ways for each peer: the whole batch at once, and slices that stay in the cache."""
    ways = [("FFTW", _pyfftw(source, target, axes)(source, target))]
    real, spectrum = (target, source) if np.iscomplexobj(source) else (source, target)
    for name, (whole, sliced) in _planners(axes).items():
        ways.append((name, whole(source, target, axes)(source, target)))
        for step in _slice_lens(real, spectrum, len(real)) if 0 not in axes else ():
            if step == len(real) and sliced is whole:
                continue
            plan = sliced(source[:step], target[:step], axes)
            starts = range(0, len(source), step)
            ways.append(
                (name, _in_turn([plan(source[i : i + step], target[i : i + step]) for i in starts]))
            )
    return ways


def filters(source: Array, weights: Array, target: Array, axes: Axes) -> list[tuple[str, Call]]:
    """Transform, product and inverse, a cached slice at a time. The weights repeat."""

    def blocked(planner: Planner, step: int) -> Call:
        spectrum = aligned_zeros((step, *weights.shape[1:]), np.complex64)
        forward = planner(source[:step], spectrum, axes)
        inverse = planner(spectrum, target[:step], axes)

        def steps(start: int) -> list[Call]:
            factors = weights[start % len(weights) :][:step]
            return [
                forward(source[start : start + step], spectrum),
                lambda: np.multiply(spectrum, factors, out=spectrum),
                inverse(spectrum, target[start : start + step]),
            ]

        return _in_turn([call for start in range(0, len(source), step) for call in steps(start)])

    steps = _slice_lens(source, weights, len(weights))
    return [
        (name, blocked(sliced, step))
        for name, (_, sliced) in _planners(axes).items()
        for step in steps
    ]
