"""Forks while other threads work, from their first calls on. Each child does all that they do."""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import MappingProxyType

import dftops
import numpy as np
from dftops import runtime as rt

MODEL = Path(__file__).parents[2] / "examples/rfft2.onnx"


def transform(size):
    x = np.ones((300, size), np.float32)
    spectrum = rt.get_function("dftops.Fft")(rt.tensor(x), axes=[1], real_input=True)
    assert spectrum.numpy()[-1, 0, 0] == size


def scipy_style(size):
    assert dftops.fft.rfft2(np.ones((300, size), np.float32))[0, 0] == 300 * size


def multiply(size):
    x = np.ones((80, size), np.float32)
    assert rt.ops.matmul(x, x.T).numpy()[-1, -1] == size


def register(size):
    name = f"test.{threading.get_ident()}"
    rt.register_function(name, lambda: size, replace=True)
    assert name in rt.function_names() and rt.get_function(name)() == size


def allocate(size):
    assert not rt.Tensor.zeros([size, 300]).numpy().any()
    rt.Device("cpu").release_pooled()


def run_model(size):
    vm = rt.Vm(rt.Program.from_onnx(MODEL))
    (y,) = vm.run(MappingProxyType({"x": np.full((1, 192, 64, 64), size, np.float32)}))
    assert y[0, 0, 0, 0, 0].numpy() == size * 64 * 64


JOBS = [transform, scipy_style, multiply, register, allocate, run_model]


def keep_busy(job):
    while True:
        for size in 1024, 8, 512, 32:
            job(size)


def child_succeeds():
    if not (child := os.fork()):
        signal.alarm(60)
        status = 1
        try:
            for job in JOBS:
                job(256)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


if __name__ == "__main__":
    threads = [threading.Thread(target=keep_busy, args=[job], daemon=True) for job in JOBS]
    end = time.monotonic() + float(sys.argv[1])
    outcomes = []
    for thread in threads:
        thread.start()
        outcomes.append(child_succeeds())
    while time.monotonic() < end and all(outcomes):
        outcomes.append(child_succeeds())
    os._exit(not (all(outcomes) and all(thread.is_alive() for thread in threads)))
