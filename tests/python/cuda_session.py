"""Usage: cuda_session.py SCENE. A process that uses the GPU, and prints the stand-ins' counts."""

import ctypes
import json
import os
import sys
import threading
import time
from pathlib import Path

import dftops
import numpy as np
from cuda_tensors import CUDA, DeviceArray, assert_close

GATE = Path(os.environ.get("STAND_IN_STALL", "/"))


def count(what):
    return CUDA.stand_in_count(what.encode())


def transform(*shape):
    """Checks one call, and returns the counts of what it ran."""
    names = ["ran cufft", "ran launch", *(f"ran launch{32 * warps}" for warps in range(1, 33))]
    before = {name: count(name) for name in names}
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    axes = range(1, len(shape))
    expected = np.fft.rfftn(x.astype(np.float64), axes=axes).astype(np.complex64)
    out = DeviceArray(np.empty_like(expected))
    assert_close(dftops.fft.rfftn(DeviceArray.of(x), axes=list(axes), out=out), expected)
    return {name[4:]: count(name) - before[name] for name in names if count(name) > before[name]}


def wait_until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.02)
    raise TimeoutError


def twice(shape):
    first, second = (transform(*map(int, shape.split("x"))) for _ in range(2))
    print(json.dumps({"first": first, "second": second, "compilations": count("compilations")}))


def in_the_background():
    """cuFFT serves while the compiler is held."""
    assert "cufft" in transform(3, 6, 10) and "cufft" in transform(3, 6, 10)
    GATE.unlink()
    verdicts = Path(os.environ["DFTOPS_CACHE_DIR"], "verdicts")
    wait_until(lambda: len(list(verdicts.glob("*.verdict"))) == 2)
    tasks = Path("/proc/self/task")
    wait_until(lambda: "dftops-compile\n" not in thread_names(tasks))
    print(json.dumps(transform(3, 6, 10)))


def thread_names(tasks):
    try:
        return [name.read_text() for name in tasks.glob("*/comm")]
    except OSError:
        return thread_names(tasks)


def start_compiling():
    transform(3, 6, 10)
    wait_until(lambda: count("compilations") == 1)


def exiting():
    start_compiling()
    # The child must not wait for a thread that it does not have.
    if (child := os.fork()) == 0:
        ctypes.CDLL(None).exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    threading.Timer(0.5, GATE.unlink).start()
    ctypes.CDLL(None).exit(0)


def unloading():
    """Opening the GPU runs a small transform, whose kernel is still compiling at the `dlclose`."""

    class Device(ctypes.Structure):
        _fields_ = (("kind", ctypes.c_int32), ("ordinal", ctypes.c_int32))

    path = Path(dftops.__file__).with_name("libdftops.so").resolve()
    library = ctypes.CDLL(path)
    assert library.dftops_device_wait(Device(1, 0)) == 0
    wait_until(lambda: count("compilations") == 1)
    launches = count("ran launch")
    assert ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle)) == 0
    GATE.unlink()
    wait_until(lambda: count("ran launch") > launches)
    assert str(path) in Path("/proc/self/maps").read_text()


globals()[sys.argv[1]](*sys.argv[2:])
