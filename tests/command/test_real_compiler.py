"""NVIDIA's real NVRTC and ptxas take our kernels."""

import json
import re

import pytest
from shapes import GROUPS
from support import ON_STAND_IN, ROOT, dftops, environment, run

SHAPES = {
    "x".join(map(str, case.shape)): ",".join(map(str, case.axes)) for case in GROUPS["models"]
}
ARCHITECTURES = [75, 80, 86, 89, 90, 100, 120]
VARIANTS = ["", "--inverse", "--filter", "--dtype=f16", "--inverse --dtype=bf16"]


def kernels(shape, axes, variant, architecture, **settings):
    request = ["--shape", shape, "--axes", axes, *variant.split(), "--device", f"sm_{architecture}"]
    report = json.loads(dftops("plan", *request, "--compile", "--json", **settings).stdout)
    assert report["strategy"] != "cufft"
    return [each["kernel"] for each in report["passes"]]


@pytest.mark.sweep
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_benchmark_shapes_compile_without_spills(shape, variant, architecture):
    for kernel in kernels(shape, SHAPES[shape], variant, architecture):
        assert kernel["local_bytes"] == 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_first_nvrtc_of_cuda_12_compiles_them_too(variant):
    cuda_12 = {
        "on": [ON_STAND_IN, "--without", "nvrtc", "--without", "cufft"],
        "VIRTUAL_ENV": environment("cuda12"),
        "STAND_IN_CUDA": 12,
        "STAND_IN_GPUS": "",
    }
    assert "NVRTC     12.0" in dftops("doctor", **cuda_12).stdout
    for shape in ("9x19x38", "9x23x400"):
        for kernel in kernels(shape, "1,2", variant, 90, **cuda_12):
            assert kernel["local_bytes"] == 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_shipped_ptx_assembles_without_spills(architecture, tmp_path):
    (ptxas,) = environment("cuda13").glob("lib/*/site-packages/nvidia/cu13/bin/ptxas")
    ptx = ROOT / "cuda/kernels/staging.ptx"
    log = run(ptxas, "-v", f"-arch=sm_{architecture}", ptx, "-o", tmp_path / "cubin").stderr
    assert set(re.findall(r"(\d+) bytes stack frame", log)) == {"0"}


def test_compiling_for_a_plan_uses_the_cache(tmp_path):
    first, again = (kernels("3x45", "1", "", 90, DFTOPS_CACHE_DIR=tmp_path) for _ in range(2))
    assert first == again and len(list(tmp_path.glob("kernels/*.cubin"))) == 1
