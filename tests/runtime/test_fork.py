"""The child of a fork has the CPU and the registry, and is told that it has no GPU."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pytest
from dftops import runtime as rt
from numpy.testing import assert_array_equal
from support import run

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("seconds", ["0", "0", "0", "10"])
def test_a_child_works_whatever_the_other_threads_were_doing(seconds):
    run(sys.executable, Path(__file__).with_name("forks.py"), seconds)


def test_a_child_keeps_tensors_and_functions():
    x = rt.tensor(np.arange(3.0))
    rt.register_function("test.total", rt.ops.sum)
    in_child(lambda: assert_array_equal(rt.get_function("test.total")(x), 3))


@pytest.mark.parametrize("kind", ["cuda", "webgpu"])
def test_a_parents_gpu_is_refused_to_its_child_and_goes_on_working(kind):
    device, values = rt.Device(kind), np.arange(3, dtype=np.float32)
    held = [rt.tensor(values, device)]

    def try_each_use():
        opening, uploading = lambda: rt.Device(kind), lambda: rt.tensor(values, device)
        for use in opening, uploading, device.wait, lambda: held[0].numpy(), lambda: held[0].copy():
            with pytest.raises(RuntimeError, match=r"forked.*spawn"):
                use()
        held.clear()
        device.release_pooled()
        assert rt.ops.sum(values).numpy() == 3

    in_child(try_each_use)
    assert_array_equal(held[0].copy(), values)
