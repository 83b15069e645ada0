"""Compares the promised interfaces with their snapshots in tests/api, or with --write records them.

A snapshot holds what the manual and its references show a program how to call. It leaves out the
variants of Rust's errors, and the traits and methods that only the language or a derive brings.
It needs the wheel installed, `cargo doc -p dftops` and `scripts/build-web`.
"""

import difflib
import html
import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MODULES = ["", ".fft", ".onnxruntime", ".rpc", ".runtime", ".runtime.ops", ".runtime.sampling"]
OTHER_CRATES_TYPES = {"struct.Complex", "struct.bf16", "struct.f16"}
HIDDEN = set(dir(object)) | {"__dict__", "__module__", "__weakref__"}
PROMISED_TRAITS = r"(?:Add|Sub|Mul|Div|Neg|Default|FromStr|Number|Scalar|From<(?!Error>))"


def one_line(code: str) -> str:
    return " ".join(code.split())


def without_comments(code: str) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", code, flags=re.S)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def c() -> Iterator[str]:
    code = without_comments((ROOT / "include/dftops.h").read_text())
    return map(one_line, filter(str.strip, code.splitlines()))


def flags() -> Iterator[str]:
    command = Path(sys.executable).with_name("dftops")
    for name in re.findall(r"^  (?!help)(\w+)  ", output_of(command, "--help"), re.M):
        usage = output_of(command, name, "-h")
        yield name
        for flag, text in re.findall(r"^ +((?:-\w, )?--[\w-]+|[<\[]\S+)(.*)", usage, re.M):
            yield " ".join([name, flag, *re.findall(r"\[(?:default|possible values): .*?\]", text)])


def python() -> Iterator[str]:
    def described(name: str, value: object) -> str:
        try:
            parameters = inspect.signature(value).parameters.values()  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return name
        return name + str(inspect.Signature([it.replace(annotation=it.empty) for it in parameters]))

    for path in [*(f"dftops{each}" for each in [*MODULES, ".torch"]), "trt_dft_plugins"]:
        module = importlib.import_module(path)
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield described(f"{path}.{name}", value)
            ours = [it for it in getattr(value, "__mro__", []) if "dftops" in it.__module__]
            for member in sorted({member for each in ours for member in vars(each)} - HIDDEN):
                if not member.startswith("_"):
                    yield described(f"{path}.{name}.{member}", getattr(value, member))
                elif member.endswith("__") and callable(getattr(value, member)):
                    yield f"{path}.{name}.{member}"
    yield from importlib.import_module("dftops.runtime").function_names()


def rust() -> Iterator[str]:
    """From rustdoc's pages, since its JSON needs a nightly compiler."""
    folder = ROOT / "target/doc/dftops"
    for page in sorted(folder.rglob("*.*.html")):
        name = page.relative_to(folder).with_suffix("")
        if page.stem in OTHER_CRATES_TYPES:
            yield str(name)
            continue
        own = re.split('id="(?:synthetic|blanket)-implementations"', page.read_text())[0]
        found = re.findall(r'class="(?:rust item-decl|code-header)">(.*?)</(?:pre|h\d)>', own, re.S)
        for code in found:
            plain = html.unescape(re.sub("<summary.*?</summary>|<.*?>", "", code))
            line = one_line(without_comments(plain))
            if page.stem.endswith("Error"):
                line = line.partition(" {")[0]
            if re.match(rf"(#\[\w+\])*pub |impl(<\w+>)? {PROMISED_TRAITS}", line):
                yield f"{name}: {line}"


def typescript() -> Iterator[str]:
    return map(one_line, output_of("node", ROOT / "web/test/support/api.js").splitlines())


def main() -> None:
    changes: list[str] = []
    for interface in c, flags, python, rust, typescript:
        path, lines = ROOT / f"tests/api/{interface.__name__}.txt", list(interface())
        if "--write" in sys.argv:
            path.write_text("".join(f"{line}\n" for line in lines))
        recorded = path.read_text().splitlines()
        changes += difflib.unified_diff(recorded, lines, str(path), "now", n=0, lineterm="")
    if changes:
        advice = "What was released must keep working. If it does, record this with --write."
        sys.exit("\n".join([*changes, advice]))


if __name__ == "__main__":
    main()
