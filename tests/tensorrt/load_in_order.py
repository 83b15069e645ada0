"""Loads the plugins by the steps on the command line, then checks TensorRT's registry."""

import ctypes
import importlib
import sys

import dftops
import numpy as np
from trt_dft_plugins import load_plugins


def tensorrt():
    return importlib.import_module("tensorrt_lean")


def registry():
    return tensorrt().get_plugin_registry()


def versions_of(name):
    return sorted(each.plugin_version for each in registry().all_creators if each.name == name)


def load_library():
    is_first = "1" not in versions_of("Rfft")
    handle = registry().load_library(dftops.plugin_path())
    assert handle is not None or not is_first
    return handle


def dlopen():
    tensorrt()
    ctypes.CDLL(dftops.plugin_path())


def load_and_deregister():
    registry().deregister_library(load_library())


def create(creator, *phase, **attributes):
    """From fields as a Python program writes them."""
    trt, arrays = tensorrt(), {name: np.atleast_1d(value) for name, value in attributes.items()}
    kinds = {"i": "INT64", "f": "FLOAT64", "S": "CHAR"}
    fields = []
    for name, array in arrays.items():
        kind = getattr(trt.PluginFieldType, kinds[array.dtype.kind])
        fields.append(
            trt.PluginField(name, array.view("S1") if array.dtype.kind == "S" else array, kind)
        )
    return creator.create_plugin("layer", trt.PluginFieldCollection(fields), *phase)


def check(name, attributes):
    trt = tensorrt()
    has_v2 = trt.__version__.startswith("10.") and name in ("Rfft", "Irfft")
    versions = versions_of(name)
    assert versions == (["1", "1-v2"] if has_v2 else ["1"]), versions

    creator = registry().get_creator(name, "1", "")
    assert [field.name for field in creator.field_names] == list(attributes)
    plugin = create(creator, trt.TensorRTPhase.BUILD, **attributes)
    for capability in trt.PluginCapabilityType.__members__.values():
        assert plugin.get_capability_interface(capability) is not None
    assert create(creator, trt.TensorRTPhase.BUILD, colour=1, **attributes) is None

    if has_v2:
        (creator,) = (each for each in registry().plugin_creator_list if each.name == name)
        again = creator.deserialize_plugin("layer", create(creator, **attributes).serialize())
        assert (again.plugin_type, again.plugin_version, again.num_outputs) == (name, "1-v2", 1)


CONTRIB = {"normalized": 0, "onesided": 1, "signal_ndim": 2}
FRAMES = {
    "frame_length": 16,
    "hop_length": 4,
    "pad_length": 8,
    "norm": b"ortho",
    "scale": 0.5,
    "perm": [1, 0],
}
SHIFTS = {f"{side}_{kind}": [0, 1] for side in ("input", "output") for kind in ("shifts", "rolls")}
INPUT_FORM, OUTPUT_FORM = {"input_parts_axis": -1}, {"output_parts_axis": 1, "output": b"complex"}
IN_SHAPE = {"lengths_in_shape": 1}
ATTRIBUTES = {
    "Rfft": CONTRIB,
    "Irfft": CONTRIB,
    "ComplexMul": {},
    "ComplexMulConj": {},
    "Fft": {
        "axes": [0, 1],
        "lengths": [-1, 8],
        "inverse": 0,
        "real_input": 1,
        "onesided": 1,
        "norm": b"forward",
    }
    | {"scale": 2.0, "modes": [2, 3], "negative_modes": [2, 0], "perm": [1, 0]}
    | SHIFTS
    | INPUT_FORM
    | OUTPUT_FORM
    | IN_SHAPE,
    "Stft": FRAMES | {"pad_mode": b"reflect"} | OUTPUT_FORM,
    "Istft": FRAMES | {"length": -1, "envelope": 0} | INPUT_FORM | IN_SHAPE,
    "SpectralFilter": {"axes": 1, "lengths": 0, "scale": 1.0, "perm": [1, 0]}
    | {"real_input": 0, "onesided": 0}
    | INPUT_FORM
    | OUTPUT_FORM
    | IN_SHAPE,
}

STEPS = {
    step.__name__: step
    for step in (tensorrt, load_library, dlopen, load_plugins, load_and_deregister)
}

for step in sys.argv[1:]:
    STEPS[step]()
for name, attributes in ATTRIBUTES.items():
    check(name, attributes)
