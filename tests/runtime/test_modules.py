"""Modules, their imports and their files."""

import numpy as np
import onnx
import pytest
from dftops import runtime as rt
from numpy.testing import assert_allclose, assert_array_equal
from support import MODELS, ROOT

FIRST_FORMAT = ROOT / "tests/fixtures/module-1.dftops"
X = np.random.default_rng(0).standard_normal((5, 20), np.float32)


def sample_module():
    """What the fixture was saved from. It has each kind of thing that the format holds."""
    x, y = rt.Expr.input(0), rt.Expr.input(1)
    log_abs = rt.Kernel("log_abs", abs(x + 1).log()).split(32, "threads").split(2, "serial")
    masked = (y > 0).select(x.astype("float32"), -np.inf)
    peak = rt.Kernel("peak", masked).reduced("max", [-1], keepdims=True)
    program = rt.Program()
    program.input("x", "float32", [None, 20])
    program.input("mask", "int32")
    program.constant("mask", np.array([0, 1], np.int32))
    program.call("log_abs", ["x"], ["logs"])
    program.call("dftops.Fft", ["logs"], ["z"], axes=[-1], real_input=1, norm="ortho", scale=0.5)
    program.call("peak", ["z", "mask"], ["parts"])
    program.output("parts")
    return rt.Module({"main": program, "peak": peak}, [rt.Module({"log_abs": log_abs})])


def assert_is_the_sample(module, device):
    assert (module.names, [each.names for each in module.imports]) == (
        ["main", "peak"],
        [["log_abs"]],
    )
    got = module.function("main", device)(X)
    assert got.device == device
    expected = 0.5 * np.fft.fft(np.log(abs(X + 1)), norm="ortho").imag[..., None]
    assert_allclose(got, expected, atol=1e-5)


def test_a_saved_module_runs_on_any_device(device, tmp_path):
    sample_module().save(tmp_path / "a é.dftops")
    assert_is_the_sample(rt.Module.load(tmp_path / "a é.dftops"), device)


def test_the_first_format_opens(device):
    assert_is_the_sample(rt.Module.load(FIRST_FORMAT), device)


def test_a_model_keeps_its_results_through_a_module():
    program = rt.Program.from_onnx(MODELS / "lama_dynamic/model.onnx")
    x = onnx.numpy_helper.to_array(
        onnx.load_tensor(MODELS / "lama_dynamic/test_data_set_0/input_0.pb")
    )
    loaded = rt.Module.from_bytes(rt.Module({"lama": program}).to_bytes())
    assert_array_equal(loaded["lama"](x), rt.Vm(program).function()(x))


def test_names_are_looked_for_in_order():
    first, second = (rt.Module({"a": lambda k=k: k, f"b{k}": lambda k=k: k}) for k in (1, 2))
    outer = rt.Module({"b2": lambda: 0}, [rt.Module({}, [first]), second])
    assert [outer[name]() for name in ("a", "b1", "b2")] == [1, 1, 0]
    with pytest.raises(KeyError, match="b3"):
        outer["b3"]


def test_a_program_cannot_call_itself_nor_imports_nest_for_ever():
    program = rt.Program()
    program.call("again", [], [])
    module = rt.Module({"again": program})
    with pytest.raises(ValueError, match="again"):
        module["again"]
    for _ in range(16):
        module = rt.Module.from_bytes(rt.Module({}, [module]).to_bytes())
    with pytest.raises(ValueError, match="at most 16"):
        rt.Module({}, [module])


def test_the_system_library_has_what_is_registered():
    rt.register_function("mine.one", lambda: 1)
    assert rt.Module.system("mine.").names == ["one"]
    assert rt.Module.system("mine.")["one"]() == 1
    assert_allclose(rt.Module.system("dftops.")["matmul"](X, X.T), X @ X.T, atol=1e-5)


def test_a_refused_save_leaves_the_file(tmp_path):
    (tmp_path / "module").write_text("old")
    with pytest.raises(ValueError, match='"f" is native code or a callback'):
        rt.Module({"f": abs}).save(tmp_path / "module")
    assert (tmp_path / "module").read_text() == "old"


def test_a_cut_changed_or_newer_file_is_refused():
    whole = FIRST_FORMAT.read_bytes()
    for at in range(len(whole)):
        for data in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            with pytest.raises(ValueError, match="no module that can be read"):
                rt.Module.from_bytes(data)
    with pytest.raises(ValueError, match="version 2; upgrade"):
        rt.Module.from_bytes(whole[:8] + b"\2" + whole[9:])


@pytest.mark.parametrize(
    ("load", "taken"), [(rt.Module.load, "Module.save"), (rt.Module.load_tvm, "export_library")]
)
def test_another_format_is_named_beside_the_one_that_is_taken(tmp_path, load, taken):
    np.save(tmp_path / "x.npy", np.ones(99))
    with pytest.raises(ValueError, match=f"NumPy array.*{taken}"):
        load(tmp_path / "x.npy")
