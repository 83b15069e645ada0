"""The wheel that scripts/build-wheel makes, as a stranger gets it."""

import json
import re
import zipfile

import pytest
from installing import UV, assert_package_works, new_environment
from support import MODELS, ON_STAND_IN, ROOT, run

PERMISSIVE = {"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "CC0-1.0", "ISC", "MIT"}
PERMISSIVE |= {"Unicode-3.0", "Unlicense", "Zlib"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/build-wheel", folder, timeout=3600)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return new_environment(tmp_path_factory.mktemp("env"), wheel)


def test_it_is_manylinux_with_no_library_but_ours(wheel):
    assert re.search(r"-cp310-abi3-manylinux_2_\d+", wheel.name)
    names = [name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()]
    ours = {"_native.abi3.so", "libdftops.so", "libtrt_dft_plugins.so"}
    assert {name for name in names if ".so" in name} == ours
    assert {"LICENSE", "py.typed", "rpc.html"} <= set(names)


def test_it_needs_only_numpy_and_does_the_main_job(installed):
    packages = json.loads(run(UV, "pip", "list", "--python", installed, "--format=json").stdout)
    assert [package["name"] for package in packages] == ["dftops", "numpy"]
    assert_package_works(installed)


def test_without_nvrtc_the_general_kernels_run_on_the_host(installed):
    command = [ON_STAND_IN, "--without", "nvrtc", installed / "bin/dftops", "check"]
    done = run(*command, MODELS / "lama_odd", "--device", "cuda")
    assert "some steps run on the host" in done.stderr


def test_importing_it_starts_no_thread_and_opens_no_driver(installed):
    script = """
import os, re, numpy
threads = os.listdir("/proc/self/task")
import dftops, trt_dft_plugins
assert os.listdir("/proc/self/task") == threads
drivers = lambda: re.findall("libcuda|libcufft|libnvrtc|libvulkan", open("/proc/self/maps").read())
assert not drivers()
dftops.runtime.Device("cuda")
assert drivers()
"""
    run(ON_STAND_IN, installed / "bin/python", "-c", script)


@pytest.mark.parametrize(
    ("extra", "package"),
    [("cuda12", "nvidia-cufft-cu12"), ("cuda13", "nvidia-cufft")],
)
def test_each_extra_resolves(installed, wheel, extra, package):
    plan = run(UV, "pip", "install", "--dry-run", "--python", installed, f"{wheel}[{extra}]")
    assert f"+ {package}==" in plan.stderr


def test_nothing_installs_onnx_runtime_over_the_users_own(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        required = re.findall(r"^Requires-Dist: ([\w-]+)", archive.read(name).decode(), re.M)
    assert "numpy" in required and not [name for name in required if "onnxruntime" in name]


def test_a_c_program_builds_against_its_library(installed):
    (folder,) = installed.glob("lib/*/site-packages/dftops")
    flags = [f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-ldftops", "-lm"]
    run("cc", ROOT / "examples/transforms.c", *flags, "-o", "transforms")
    run("./transforms")


def is_permissive(expression):
    """Of an SPDX expression."""
    words = re.findall(r"[()/]|[^\s()/]+", expression.replace(" WITH LLVM-exception", ""))
    signs = {"OR": "or", "/": "or", "AND": "and", "(": "(", ")": ")"}
    return eval(" ".join(signs.get(word, str(word in PERMISSIVE)) for word in words) or "False")


def test_every_crate_that_ships_has_a_permissive_licence():
    assert not is_permissive("(MIT OR Zlib) AND GPL-3.0-only") and not is_permissive("")
    shipped = ["dftops", "dftops-capi", "dftops-python", "dftops-web", "trt-dft-plugins"]
    tree = ["cargo", "tree", "--locked", f"--manifest-path={ROOT}/Cargo.toml", "--edges=normal"]
    tree += ["--target=all", "--prefix=none", "--format={p}|{l}|"]
    lines = run(*tree, *(f"--package={name}" for name in shipped)).stdout.split("\n")
    crates = {tuple(line.split("|")[:2]) for line in lines if line}
    assert len(crates) > 100
    assert [crate for crate in crates if not is_permissive(crate[1])] == []
