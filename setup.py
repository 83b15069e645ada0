"""Builds the wheel's libraries. All else about the package is in pyproject.toml."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

# Each library's place in the wheel, and the file that Cargo makes for it.
LIBRARIES = {
    "dftops._native": "libdftops_native.so",
    "dftops.libdftops": "libdftops.so",
    "trt_dft_plugins.libtrt_dft_plugins": "libtrt_dft_plugins.so",
}
# `wheel_packages` in scripts/lib.sh names the same, so that the tests reuse this build.
PACKAGES = ["dftops-python", "dftops-capi", "trt-dft-plugins"]


def run_cargo() -> dict[str, Path]:
    """Returns the files that it built, by name.

    One call compiles each crate once. With a call for each library, as setuptools-rust makes, the
    crates that they share would get other features each time, and be compiled again.
    """
    if not (cargo := shutil.which(os.environ.get("CARGO", "cargo"))):
        raise CompileError("building dftops needs Rust 1.94 or later, and cargo was not found")
    command = [cargo, "build", "--release", "--lib", "--message-format=json-render-diagnostics"]
    command += [f"--package={name}" for name in PACKAGES]
    settings = {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1", **os.environ}
    done = subprocess.run(command, env=settings, stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise CompileError("cargo failed, for the reason that it gives above")
    messages = map(json.loads, done.stdout.splitlines())
    paths = [Path(path) for message in messages for path in message.get("filenames", [])]
    return {path.name: path for path in paths}


class BuildRust(build_ext):
    def build_extensions(self) -> None:
        built = run_cargo()
        for name, file in LIBRARIES.items():
            shipped = Path(self.get_ext_fullpath(name))
            shipped.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built[file], shipped)

    def get_ext_filename(self, fullname: str) -> str:
        """The libraries that other hosts load keep their own names, without a module's suffix."""
        path = Path(*fullname.split("."))
        return f"{path}.so" if path.name.startswith("lib") else f"{path}.abi3.so"


class BuildPython(build_py):
    """Adds the page that `dftops rpc` serves, if `scripts/build-web` has made it."""

    def run(self) -> None:
        super().run()
        built, shipped = Path("web/dist"), Path(self.build_lib, "dftops/_web")
        shutil.rmtree(shipped, ignore_errors=True)
        if (built / "rpc.html").is_file():
            shipped.mkdir(parents=True)
            for name in "rpc.html", "rpc.js", "dftops.wasm":
                shutil.copy(built / name, shipped)


setup(
    ext_modules=[Extension(name, [], py_limited_api=True) for name in LIBRARIES],
    cmdclass={"build_py": BuildPython, "build_ext": BuildRust},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
