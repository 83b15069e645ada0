"""Matrix products on the CPU, which choose among many paths by size and stride."""

import itertools
import sys

import numpy as np
import pytest
from dftops import runtime as rt
from support import assert_close, run

LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "spaced": lambda x: x.repeat(2, 1)[:, ::2],
    "repeated": lambda x: np.lib.stride_tricks.as_strided(x, strides=(0, x.strides[1])),
}
SIZES = [(1, 70, 300), (300, 70, 1), (5, 1100, 7), (90, 2, 90), (33, 65, 17), (400, 600, 130)]
SIZES += [(2, 2100, 64), (3, 40, 40), (30, 64, 64)]

DIGEST = """
import hashlib, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy as np
from dftops import runtime as rt
random = np.random.default_rng(0)
for m, k, n in (100, 5000, 60), (200, 30000, 2), (400, 20000, 1), (1000, 700, 300):
    a, b = random.random((m, k), np.float32), random.random((n, k), np.float32).T
    print(hashlib.md5(rt.ops.matmul(a, b).numpy()).hexdigest())
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_factors_may_have_any_strides(rows, depth, columns, dtype):
    random = np.random.default_rng(0)
    for left, right in itertools.product(LAYOUTS.values(), repeat=2):
        a = left(random.standard_normal((rows, depth), dtype))
        b = right(random.standard_normal((depth, columns), dtype))
        got = rt.ops.matmul(rt.from_dlpack(a), rt.from_dlpack(b)).numpy()
        assert_close(got, a.astype(np.float64) @ b)


def test_the_number_of_threads_changes_no_bit():
    alone, shared = (run(sys.executable, "-c", DIGEST, cores).stdout for cores in ("1", "64"))
    assert alone == shared and len(alone.split()) == 4
