"""Each way to build dftops outside the checkout. Those that use git take its last commit."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

import pytest
from installing import UV, assert_command_works, assert_package_works, new_environment
from support import ROOT, run

URL = ROOT.as_uri()


@pytest.fixture(autouse=True)
def _shared_builds_of_other_crates(monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "target/install"))


def pip_install(requirement):
    environment = new_environment(Path("env").absolute(), "pip")
    run(environment / "bin/pip", "install", "--no-cache-dir", requirement, timeout=3600)
    return environment


def test_the_sdist():
    run(UV, "build", "--sdist", "--python", sys.executable, "--out-dir", "dist", ROOT)
    (archive,) = Path("dist").glob("*.tar.gz")
    assert_package_works(pip_install(archive))


def test_pip_from_git():
    assert_package_works(pip_install(f"git+{URL}"))


def test_cargo_install_from_git():
    run("cargo", "install", "--git", URL, "--root", "root", timeout=3600)
    assert_command_works("root/bin/dftops")


@pytest.mark.parametrize(
    ("package", "library", "entry_point"),
    [
        ("dftops-capi", "libdftops.so", "RegisterCustomOps"),
        ("trt-dft-plugins", "libtrt_dft_plugins.so", "getCreators"),
    ],
)
def test_a_library_alone(package, library, entry_point):
    manifest = f"--manifest-path={ROOT}/Cargo.toml"
    run("cargo", "build", "--locked", "--release", manifest, "-p", package, timeout=3600)
    built = Path(os.environ["CARGO_TARGET_DIR"], "release", library)
    assert hasattr(ctypes.CDLL(built), entry_point)


def test_a_rust_project_that_depends_on_git():
    run("cargo", "init", "--name", "user", "--vcs", "none")
    run("cargo", "add", "dftops", "--git", URL)
    shutil.copy(ROOT / "examples/transforms.rs", "src/main.rs")
    assert "delayed is" in run("cargo", "run", timeout=3600).stdout
