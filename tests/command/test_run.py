"""`dftops run`"""

import os
import pickle
import re
import signal
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import MODELS, ON_STAND_IN, ROOT, assert_close, dftops, run

SIGNAL = np.random.default_rng(0).standard_normal((3, 5, 6)).astype(np.float32)


def node(operator, source, target, **attributes):
    name = f"to_{target}"
    return helper.make_node(operator, [source], [target], name, None, "com.microsoft", **attributes)


def save_model(path, nodes, inputs, outputs, dtype=TensorProto.FLOAT, initializers=()):
    inputs = [helper.make_tensor_value_info(name, dtype, shape) for name, shape in inputs.items()]
    outputs = [helper.make_tensor_value_info(name, dtype, None) for name in outputs]
    onnx.save(helper.make_model(helper.make_graph(nodes, "", inputs, outputs, initializers)), path)


def as_pairs(spectrum):
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("rfft.onnx", [node("Rfft", "x", "y")], {"x": ["batch", 5, 6]}, ["y"])
    np.save("x.npy", SIGNAL)


def outputs_of(*arguments, **options):
    dftops("run", *arguments, "--output", "out.npz", **options)
    return dict(np.load("out.npz"))


def test_the_example_runs_on_seeded_inputs_and_says_where():
    text = dftops("run", ROOT / "examples/rfft2.onnx", CUDA_VISIBLE_DEVICES="").stdout
    for part in ("device  cpu", "no GPU works", "1x192x64x64 float32 (seeded)", "x64x33x2", " ms"):
        assert part in text


def test_auto_takes_a_gpu_that_works_and_no_other():
    assert "device  cuda" in dftops("run", "rfft.onnx", on=[ON_STAND_IN]).stdout
    for broken in ({"STAND_IN_GPUS": ""}, {"STAND_IN_FAIL": "cuModuleLoadData"}):
        assert "device  cpu" in dftops("run", "rfft.onnx", on=[ON_STAND_IN], **broken).stdout
        dftops("run", "rfft.onnx", "--device", "cuda", on=[ON_STAND_IN], status=2, **broken)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_graph_with_several_inputs_and_outputs_matches_numpy(device, dtype):
    a, b = SIGNAL.astype(dtype), SIGNAL.reshape(9, 5, 2).astype(dtype)
    nodes = [
        node("Rfft", "a", "/fft/spectrum", signal_ndim=3, normalized=1),
        node("Irfft", "/fft/spectrum", "a=again", signal_ndim=3, normalized=1),
        node("Irfft", "b", "from_b", signal_ndim=2),
        node("Rfft", "constant", "from_constant"),
    ]
    expected = {
        "/fft/spectrum": as_pairs(np.fft.rfftn(a.astype(float), norm="ortho")),
        "a=again": a,
        "from_b": np.fft.irfft2(b.astype(float) @ [1, 1j]),
        "from_constant": as_pairs(np.fft.rfft(b.astype(float))),
    }
    kind = helper.np_dtype_to_tensor_dtype(a.dtype)
    constant = helper.make_tensor("constant", kind, b.shape, b.flatten())
    save_model("m.onnx", nodes, {"a": a.shape, "b": None}, expected, kind, [constant])
    np.savez_compressed("in.npz", a=a, b=b)

    got = outputs_of("m.onnx", "--input", "in.npz", "--device", device, on=[ON_STAND_IN])
    assert got.keys() == expected.keys()
    for name, value in got.items():
        assert value.dtype == dtype
        assert_close(value, expected[name])


def test_bfloat16_is_read_from_float32_and_written_as_it():
    save_model("m.onnx", [node("Rfft", "x", "y")], {"x": None}, ["y"], TensorProto.BFLOAT16)
    np.save("x.npy", np.float32([1, 2, 3, 4]))
    assert outputs_of("m.onnx", "--input", "x.npy")["y"].tolist() == [[10, 0], [-2, 2], [-2, 0]]


def test_every_form_of_an_array_gives_the_same_result():
    np.save("fortran é.npy", np.asfortranarray(SIGNAL))
    np.save("big=endian.npy", SIGNAL.astype(">f4"))
    np.save("double.npy", SIGNAL.astype(np.float64))
    onnx.save_tensor(numpy_helper.from_array(SIGNAL), "x.pb")
    np.savez("extra.npz", x=SIGNAL, labels=np.arange(3))
    files = ("x.npy", "fortran é.npy", "big=endian.npy", "double.npy", "x.pb")
    for argument in (*files, *(f"x={file}" for file in files), "extra.npz"):
        got = outputs_of("rfft.onnx", "--input", argument)["y"]
        assert_close(got, as_pairs(np.fft.rfft(SIGNAL.astype(float))))


def test_a_complex_array_is_taken_as_pairs():
    save_model("m.onnx", [node("Irfft", "x", "y")], {"x": ["a", "b", "c", "d"]}, ["y"])
    np.save("x.npy", np.asfortranarray(np.fft.rfft(SIGNAL)))
    assert_close(outputs_of("m.onnx", "--input", "x.npy")["y"], SIGNAL)
    assert "16x16x16x2" in dftops("run", "m.onnx").stdout


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_an_empty_batch_gives_an_empty_result(device):
    np.save("x.npy", SIGNAL[:0])
    got = outputs_of("rfft.onnx", "--input", "x.npy", "--device", device, on=[ON_STAND_IN])
    assert got["y"].shape == (0, 5, 4, 2)


def refusal(*arguments):
    return dftops("run", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("bad_node", "cause"),
    [
        (node("Rfft", "x", "y", onesided=0), "onesided is 0"),
        (node("Rfft", "x", "y", signal_ndim=2.0), "must be an integer"),
        (node("Rfft", "x", "y", signal_ndim=3), "needs rank 3"),
        (node("Irfft", "x", "y"), "must end in an axis of 2"),
        (node("Rfft", "nowhere", "y"), 'reads "nowhere"'),
        (node("ComplexMul", "x", "y"), "takes at least 2 input(s)"),
        (node("Gelu", "x", "y"), "holds com.microsoft::Gelu"),
        (helper.make_node("Relu", ["x"], ["y"], "to_y", alpha=1.0), 'no attribute "alpha"'),
        (helper.make_node("Rfft", ["x"], ["y"], "to_y"), "holds Rfft"),
    ],
)
def test_a_bad_node_is_named_with_its_file_and_cause(bad_node, cause):
    save_model("bad.onnx", [bad_node], {"x": [4, 4]}, ["y"])
    message = refusal("bad.onnx")
    assert "bad.onnx" in message and '"to_y"' in message and cause in message


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!doctype html>", "web page"),
        (b"PK\3\4" + bytes(26), "PyTorch checkpoint"),
        (pickle.dumps({"weight": [1.0]}, 2), "PyTorch checkpoint"),
        ((60).to_bytes(8, "little") + b'{"weight":{"dtype":"F32"', "safetensors"),
        ((MODELS / "contrib_rfft2/model.onnx").read_bytes()[:90], "cut short"),
    ],
)
def test_a_file_that_is_no_model_is_called_what_it_is(tmp_path, contents, cause):
    (tmp_path / "bad.onnx").write_bytes(contents)
    assert cause in refusal("bad.onnx")


def test_graphs_that_nest_too_deeply_are_refused(tmp_path):
    model = onnx.ModelProto()
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add().attribute.add().g
    graph.name = "innermost"
    (tmp_path / "deep.onnx").write_bytes(model.SerializeToString())
    assert "nested too deeply" in refusal("deep.onnx")


def test_a_misspelt_strategy_is_no_reason_to_use_the_cpu():
    assert "DFTOPS_STRATEGY" in dftops("run", "rfft.onnx", DFTOPS_STRATEGY="x", status=2).stderr


def test_a_model_that_declares_a_huge_input_is_refused():
    for shape, cause in (([2**40] * 2, "too large"), ([2**25] * 2, "not enough memory")):
        save_model("bad.onnx", [node("Rfft", "x", "y")], {"x": shape}, ["y"])
        assert cause in refusal("bad.onnx")


def test_bad_inputs_are_named_with_their_cause(tmp_path):
    np.save("shape.npy", SIGNAL[0])
    np.save("ints.npy", np.arange(3))
    np.save("text.npy", np.array(["a"]))
    np.save("complex.npy", SIGNAL * 1j)
    np.savez("keys.npz", SIGNAL)
    (tmp_path / "short.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-4])
    causes = {
        "x=shape.npy": 'shape.npy: input "x" must be ?x5x6 float32, but is 5x6',
        "x=ints.npy": "must be ?x5x6 float32, but is 3 int64",
        "x=text.npy": "text.npy: its dtype is '<U1'",
        "x=complex.npy": "must be real, but is complex",
        "x=short.npy": "short.npy: 3x5x6 float32 takes 360 bytes, but there are 356",
        "x=absent.npy": "absent.npy: No such file",
        "x=rfft.onnx": "rfft.onnx: this is not an array: it is an ONNX model",
        "z=x.npy": 'no input "z"; its inputs are ["x"]',
        "keys.npz": 'keys.npz: its keys are ["arr_0"]',
    }
    for argument, cause in causes.items():
        assert cause in refusal("rfft.onnx", "--input", argument)
    assert "given twice" in refusal("rfft.onnx", "--input", "x.npy", "--input", "x.npy")


def test_a_failed_run_or_write_leaves_the_old_output_whole(tmp_path):
    (tmp_path / "out.npz").write_text("old")
    refusal("rfft.onnx", "--input", "x=absent.npy", "--output", "out.npz")
    assert "would replace" in refusal("rfft.onnx", "--output", "./rfft.onnx")
    assert "would replace" in refusal("rfft.onnx", "--input", "x=x.npy", "--output", "x.npy")
    small_files = ["bash", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "bash"]
    dftops("run", "rfft.onnx", "--output", "out.npz", on=small_files, status=2)
    assert (tmp_path / "out.npz").read_text() == "old"
    assert sorted(os.listdir()) == ["out.npz", "rfft.onnx", "x.npy"]


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_output_whole(tmp_path):
    (tmp_path / "out.npz").write_text("old")
    # The system ends the process at its first byte past the limit. Python would ignore that signal.
    script = """
import resource, signal
from dftops.__main__ import main
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
main()
"""
    arguments = ["run", "rfft.onnx", "--output", "out.npz"]
    run(sys.executable, "-c", script, *arguments, status=-signal.SIGXFSZ)
    assert (tmp_path / "out.npz").read_text() == "old"


def test_the_profile_shows_which_steps_ran_on_the_host():
    model = MODELS / "dft_ifft2_complex_f64/model.onnx"
    for device, place in (("cpu", "cpu"), ("webgpu", "host")):
        text = dftops("run", model, "--profile", "--device", device).stdout
        assert re.search(rf"profile +[\d.]+ +[\d.]+% +1 +{place} +dftops.Fft\n", text)
        assert "MB of live tensors" in text


def test_integers_and_booleans_are_read_and_written():
    graph = """f (int32[n] a, uint8[n] b) => (bool[n] less, int64[n] wide) {
        c = Cast <to = 6> (b) less = Less(a, c) wide = Cast <to = 7> (a)
    }"""
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {graph}'), "m.onnx")
    np.savez("in.npz", a=np.int32([-3, 300]), b=np.uint8([0, 200]))
    got = outputs_of("m.onnx", "--input", "in.npz")
    np.testing.assert_array_equal(got["less"], np.array([True, False]), strict=True)
    np.testing.assert_array_equal(got["wide"], np.int64([-3, 300]), strict=True)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/fixtures/numpy/*")), ids=lambda it: it.name
)
def test_each_version_of_numpys_formats_is_read(path):
    save_model("m.onnx", [helper.make_node("Neg", ["x"], ["y"])], {"x": None}, ["y"])
    assert (outputs_of("m.onnx", "--input", path)["y"] == -np.arange(24).reshape(2, 3, 4)).all()


def test_names_from_a_model_stay_text(tmp_path):
    name = '../\x1b[2J\x9b*/"); oops(\r'
    nodes = [
        helper.make_node("Neg", [name], ["t" + name], name),
        node("Rfft", "t" + name, "y" + name),
    ]
    save_model("m.onnx", nodes, {name: [99]}, ["y" + name])
    save_model("bad.onnx", [helper.make_node(name, [name], ["y"], name)], {name: [1]}, ["y"])
    running = ["run", "m.onnx", "--profile", "--output", "out.npz", "--device", "webgpu"]
    results = [
        dftops(*running, DFTOPS_DUMP_KERNELS="dump"),
        dftops("rewrite", "m.onnx", "-o", "new.onnx", "--for", "portable", "--check"),
        dftops("run", "bad.onnx", status=2),
    ]
    text = "".join(done.stdout + done.stderr for done in results)
    assert "oops" in text and text.replace("\n", "").isprintable()
    sources = [path.name + path.read_text() for path in tmp_path.glob("dump/*")]
    assert sources and "oops" not in "".join(sources)
