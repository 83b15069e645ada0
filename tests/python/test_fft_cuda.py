"""Runs cuda_tensors.py on the stand-ins, which must be in place before the process starts."""

import sys
from pathlib import Path

from support import ON_STAND_IN, run


def test_cuda_tensors_on_the_stand_ins():
    tests = Path(__file__).with_name("cuda_tensors.py")
    run(ON_STAND_IN, sys.executable, "-m", "pytest", "-q", tests)
