"""The manual's examples run, and its links lead somewhere. web/test has the TypeScript ones."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from rpc_programs import Command, Proxy
from support import ROOT, run

PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

# What each page's examples take for granted. The file model.onnx takes a 1x192x64x64 "x".
COMMON = """
import os
import dftops, numpy as np
x = array = images = np.ones((1, 192, 64, 64), np.float32)
"""
GIVEN = {
    "README": """
import torch
class Blur(torch.nn.Module):
    def forward(self, x):
        return torch.fft.irfft2(torch.fft.rfft2(x) * 0.5)
model, example, inputs = Blur().eval(), torch.from_numpy(x), {"x": x}
""",
    "api": """
import scipy.fft, scipy.signal
tokens, weights = np.ones((3, 14, 14)), np.ones((14, 8), complex)
audio = a = np.ones(4000)
window = b = np.hanning(400)
""",
    "onnxruntime": "import onnxruntime",
    "pytorch": """
import torch
x, model = torch.ones(1, 3, 20, 2), lambda x: torch.fft.rfft2(x)
weights1 = weights2 = torch.ones(3, 5, 2, 1, dtype=torch.complex64)
""",
    "rewriting": "import onnx; model = onnx.load('model.onnx')",
    "rpc": """
from dftops import runtime as rt
address, kernel, values = os.environ["ADDRESS"], rt.kernel(lambda x: abs(x + 1).log()), x
""",
    "runtime": """
import torch
from dftops import runtime as rt
torch_tensor, library = torch.ones(3), rt.Module({})
program, cache = rt.Program.from_onnx("model.onnx"), rt.TensorCache()
cache["param_0"] = array
cache.save("weights")
""",
}
# tests/tvm has these calls, in an environment with TVM.
NEEDS_TVM = "tvm_ffi"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)


@pytest.fixture
def address():
    proxy = Proxy()
    peer = Command("--join", proxy.address, "--device", "cpu")
    yield proxy.address
    peer.kill()
    proxy.kill()


def as_python(block):
    """The `dftops` commands of a shell block. Its others install, test, or need a GPU."""
    commands = re.findall(r"^(?:dftops |PLUGINS=).*", block, re.M)
    return "\n".join(f"subprocess.run(['bash', '-c', {it!r}], check=True)" for it in commands)


@pytest.mark.parametrize("page", [it for it in PAGES if blocks(it, "(?:python|sh)")])
def test_the_commands_and_the_python_run_in_the_order_of_the_page(
    page, address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/rfft2.onnx", "model.onnx")
    steps = [
        block if language == "python" else as_python(block)
        for language, block in blocks(page, "(python|sh)")
        if NEEDS_TVM not in block
    ]
    # A newcomer pastes the guide, so it may take nothing for granted.
    given = "" if page == "guide" else COMMON + GIVEN.get(page, "")
    Path("page.py").write_text("\n".join(["import subprocess", given, *steps]))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(sys.executable, "page.py", ADDRESS=address, PATH=path)


@pytest.mark.parametrize(("language", "suffix"), [("c", "c"), ("rust", "rs")])
def test_the_c_and_the_rust_are_lines_of_examples_that_run(language, suffix):
    examples = "".join(path.read_text() for path in ROOT.glob(f"examples/*.{suffix}"))
    lines = [line for page in PAGES for it in blocks(page, language) for line in it.splitlines()]
    assert lines and [line for line in lines if line.strip() not in examples] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_the_readme_lists_every_page():
    text = PAGES["README"].read_text()
    assert [name for name in PAGES if f"](docs/{name}.md) |" not in text] == ["README"]
