"""The formats that `dftops run` reads and writes, and the files that it leaves alone."""

import gzip
import io
import os
import pickle
import wave
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper
from support import dftops

X, GAINS = np.arange(6, dtype=np.float32).reshape(2, 3), np.float32([1, 2, 4])
HEAD = '<ir_version: 9, opset_import: ["": 20]>'


def model_of(graph):
    return onnx.parser.parse_model(HEAD + graph)


def scaling():
    model = model_of("g (float[2,3] x) => (float[2,3] y) { y = Mul(x, gains) }")
    model.graph.initializer.append(numpy_helper.from_array(GAINS, "gains"))
    return model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(scaling(), "m.onnx")
    np.save("x.npy", X)


def run(*arguments):
    return dftops("run", *arguments, "--device", "cpu")


def refusal(*arguments):
    return dftops("run", *arguments, "--device", "cpu", status=2).stderr


@pytest.mark.parametrize("read", ["big/m.onnx", "big/weights.npz", "x.npy"])
def test_no_path_to_a_file_that_is_read_is_written(read):
    os.mkdir("big")
    external = {"save_as_external_data": True, "location": "weights.npz", "size_threshold": 0}
    onnx.save(scaling(), "big/m.onnx", **external)
    os.symlink(read, "soft.npz")
    os.link(read, "hard.npz")
    before = Path(read).read_bytes()
    for output in read, f"big/../{read}", "soft.npz", "hard.npz":
        assert "would replace" in refusal("big/m.onnx", "--input", "x.npy", "--output", output)
        assert Path(output).read_bytes() == before


def test_the_outputs_name_chooses_its_format():
    for name in "y.npy", "Y.NPY", "y.pb", "y.npz":
        run("m.onnx", "--input", "x.npy", "--output", name)
    proto = onnx.load_tensor("y.pb")
    assert proto.name == "y"
    for got in (
        np.load("y.npy"),
        np.load("Y.NPY"),
        numpy_helper.to_array(proto),
        *np.load("y.npz").values(),
    ):
        assert_array_equal(got, X * GAINS, strict=True)


def test_a_format_that_cannot_be_written_is_refused():
    onnx.save(model_of("g (float x) => (float a, float b) { a = Neg(x) b = Abs(x) }"), "two.onnx")
    assert ".npz, .npy and .pb" in refusal("m.onnx", "--output", "y.csv")
    assert "name an .npz" in refusal("two.onnx", "--output", "y.npy")
    assert "name an .npz" in refusal("two.onnx", "--output", "y.pb")
    assert not list(Path().glob("y.*"))


def test_an_inputs_contents_tell_its_format():
    np.savez("keyed.npz", x=X)
    onnx.save_tensor(numpy_helper.from_array(X), "x.pb")
    for source, name in ("keyed.npz", "a.npy"), ("x.npy", "b.npz"), ("x.pb", "c"):
        os.rename(source, name)
        run("m.onnx", "--input", name, "--output", f"{name}.npy")
        assert_array_equal(np.load(f"{name}.npy"), X * GAINS)


def test_an_input_that_its_dtype_cannot_hold_is_refused():
    np.save("x.npy", X.astype(np.float64) * 1e39)
    assert "float32, which cannot hold 1e39" in refusal("m.onnx", "--input", "x.npy")


def write_ort(path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = path
    onnxruntime.InferenceSession("m.onnx", options)


def write_wav(path):
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(64))


def write_checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))


def holding(contents):
    return lambda path: Path(path).write_bytes(contents)


def as_text(path):
    onnx.save(scaling(), path)


UNKNOWN = "damaged, cut short, or of another format"
OTHER_FILES = {
    "m.onnxtxt": (as_text, "ONNX model as text"),
    "m.textproto": (as_text, "ONNX model as text"),
    "m.json": (as_text, "ONNX model as text"),
    "m.ort": (write_ort, "ONNX Runtime's own format"),
    "m.engine": (holding(b"ftrt" + bytes(60)), "TensorRT engine"),
    "m.onnx.gz": (holding(gzip.compress(b"model")), "gzip"),
    "m.pt": (write_checkpoint, "PyTorch checkpoint"),
    "m.pkl": (holding(pickle.dumps([1.0])), "pickle"),
    "m.xml": (holding(b'<?xml version="1.0"?><net/>'), "it is text"),
    "x.csv": (holding(b"\xef\xbb\xbf0,1,2\r\n3,4,5\r\n"), "it is text"),
    "x.wav": (write_wav, "WAV"),
    "x.raw": (holding(X.tobytes()), UNKNOWN),
}


@pytest.mark.parametrize("name", OTHER_FILES)
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_another_format_is_named_beside_those_that_are_taken(name):
    write, found = OTHER_FILES[name]
    write(name)
    message = refusal(name)
    assert found in message and "ONNX's binary format (.onnx)" in message
    for argument in name, f"x={name}":
        message = refusal("m.onnx", "--input", argument)
        assert found in message and ".npy or .npz, or ONNX's TensorProto (.pb)" in message


def test_a_model_and_an_array_are_not_taken_for_each_other():
    onnx.save_tensor(numpy_helper.from_array(X), "x.pb")
    assert "it is a NumPy array" in refusal("x.npy")
    assert "it is one tensor" in refusal("x.pb")
    assert "it is an ONNX model" in refusal("m.onnx", "--input", "m.onnx")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_called_so(save):
    save(file := io.BytesIO(), x=X)
    whole = file.getvalue()
    in_data = whole.index(b"PK\1\2") - 5
    for contents in whole[:-30], whole[:in_data] + b"\xff" + whole[in_data + 1 :]:
        Path("x.npz").write_bytes(contents)
        assert "not a readable .npz file: it is damaged" in refusal("m.onnx", "--input", "x.npz")
