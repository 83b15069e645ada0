"""What the Python tests share. They run on the installed wheel."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[1]
MODELS = ROOT / "tests/models"
ON_STAND_IN = ROOT / "scripts/on-stand-in"

# The limits of tests/models/README.md.
LIMITS = {np.float32: 1e-5, np.float16: 2e-3, np.float64: 1e-12}


def run(*command, status=0, timeout=600, **settings):
    """Runs a command with these environment variables, and with no hint of where CUDA is."""
    hints = ("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in hints}
    environment.update({name: str(value) for name, value in settings.items()})
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def dftops(*arguments, on=(), **options):
    return run(*on, Path(sys.executable).with_name("dftops"), *arguments, **options)


def environment(name):
    """One of those in tests/requirements, which is made if need be."""
    script = f'source "{ROOT}/scripts/lib.sh" && python_env {name}'
    return Path(run("bash", "-c", script).stdout.strip())


def contrib_only_cases():
    def holds_only_contrib_nodes(case):
        nodes = onnx.load(case / "model.onnx").graph.node
        return all(node.op_type in ("Rfft", "Irfft") for node in nodes)

    cases = list(filter(holds_only_contrib_nodes, sorted(MODELS.glob("contrib_*"))))
    assert len(cases) >= 9
    return cases


def stored_rewrites(target):
    """Models as the first release rewrote them. Each is named after the case with its answers."""
    paths = sorted(ROOT.glob(f"tests/fixtures/rewritten-1/{target}/*.onnx"))
    assert len(paths) == 7
    return paths


def assert_close(got, expected):
    assert got.shape == expected.shape
    difference = np.abs(got.astype(np.float64) - expected).max()
    assert difference <= LIMITS[got.dtype.type] * np.abs(expected).max()


def noise(*shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).standard_normal(shape), dtype)


def pairs(z):
    return np.stack([z.real, z.imag], -1)


def joined(x):
    return x[..., 0].astype(np.float64) + 1j * x[..., 1]
