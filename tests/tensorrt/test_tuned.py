"""`dftops tune` readies the very kernels that the plugins ask for."""

import onnx
from onnx import numpy_helper
from plugin_host import Host
from support import MODELS, ON_STAND_IN, assert_close, dftops

CASE = MODELS / "lama_dynamic"


def test_after_tuning_an_export_its_engine_needs_no_compiler(tmp_path):
    x, y = (onnx.load_tensor(CASE / f"test_data_set_0/{name}_0.pb") for name in ("input", "output"))
    rewritten, cache = tmp_path / "rewritten.onnx", {"DFTOPS_CACHE_DIR": tmp_path}
    dftops("rewrite", CASE / "model.onnx", "-o", rewritten, "--for", "tensorrt")

    def tuned(model, **settings):
        shape = "input_0=" + "x".join(map(str, x.dims))
        arguments = ["tune", model, "--input-shape", shape, "--seconds", "0"]
        done = dftops(*arguments, on=[ON_STAND_IN], **cache, **settings)
        assert done.stderr == ""
        return done.stdout

    no_compiler = {"STAND_IN_FAIL": "nvrtcCompileProgram"}
    report = tuned(CASE / "model.onnx")
    assert report.count("winner") == 2 and tuned(rewritten, **no_compiler) == report

    host = Host(tmp_path, **cache, **no_compiler)
    ((got,),) = host.run_model(onnx.load(rewritten), [[numpy_helper.to_array(x)]])
    assert_close(got, numpy_helper.to_array(y))
    assert host.log == ""
