"""NVIDIA's real parser and builder, on the portable models."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from rewriting import CASES, data_sets, load, parse, rewritten
from support import environment

# It has no float64, and no ScatterElements that adds.
REFUSED = ["dft_ifft2_complex_f64", "overlap_add_by_scatter_elements"]
BUILT = [case for case in CASES if case not in REFUSED]
# Lengths that are factored in two, factored in three, and prime.
LONG = [400, 48000, 1031]
# A free length whose range takes in both the matrix and the convolution.
FREE = "L"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("portable"), {}

    def add(name, model, shapes):
        onnx.save(rewritten(model, "portable"), path := folder / f"{name}.onnx")
        jobs[name] = [str(path), np.min(shapes, 0).tolist(), np.max(shapes, 0).tolist()]

    for case in BUILT:
        add(case, load(case), [[x.shape for x in inputs] for inputs, _ in data_sets(case)])
    for length in LONG:
        text = f"g (float[B, {length}, 1] x) => (float[B, ?, 2] y) {{ y = DFT<onesided = 1>(x) }}"
        add(length, parse(text), [[(1, length, 1)], [(4, length, 1)]])
    text = f"g (float[B, {FREE}, 1] x) => (float[B, ?, 2] y) {{ y = DFT<onesided = 1>(x) }}"
    add(FREE, parse(text), [[(1, 1, 1)], [(4, 1_000_000, 1)]])
    command = [environment("rtx") / "bin/python", Path(__file__).with_name("build_engines.py")]
    done = subprocess.run(
        command, input=json.dumps([*jobs.values()]), stdout=subprocess.PIPE, text=True, check=True
    )
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    return dict(zip(jobs, map(json.loads, lines), strict=True))


@pytest.mark.parametrize("name", [*BUILT, *LONG, FREE])
def test_an_engine_is_built(name, outcomes):
    assert outcomes[name].get("engine_bytes", 0) > 0, outcomes[name]
