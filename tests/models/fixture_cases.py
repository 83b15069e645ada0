"""The list of the fixtures: what each one covers, and how it is exported."""

import copy
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from fixture_modules import (
    RecurrentMask,
    afno,
    call,
    contrib_filter,
    contrib_irfft,
    contrib_rfft,
    contrib_rfft2_for_dynamo,
    fourier_unit,
    global_filter,
    inverse_stft,
    log_mel,
    long_conv,
    overlap_add_by_scatter,
    spectral_conv,
    spectrum_2d,
    spectrum_and_signal,
    vocoder_head,
    widen,
    windowed,
)
from onnx import helper, numpy_helper
from torch import fft, nn
from torch import view_as_complex as as_complex
from torch import view_as_real as as_real


@dataclasses.dataclass
class Case:
    name: str
    covers: str
    # Builds the module; called after the random generator is seeded.
    module: Callable[[], nn.Module]
    # The input's shape in each data set.
    shapes: Sequence[tuple[int, ...]]
    dynamic: Sequence[int] = ()
    dynamo: bool = True
    opset: int | None = None
    optimize: bool = True
    dtype: torch.dtype = torch.float32
    # Turns float64 noise of the given shape into the input.
    prepare: Callable = lambda x: x
    # Supplies a hand-built graph; the module then only computes the outputs.
    graph: Callable[[], onnx.ModelProto] | None = None
    # Edits the exported model in place.
    patch: Callable[[onnx.ModelProto], None] | None = None


def single_node(
    op, operands, shape_in, shape_out, opset, elem=onnx.TensorProto.FLOAT, **attributes
):
    """One node; operands are its constant inputs after the signal, None to omit one."""
    names = ["" if value is None else f"operand_{i}" for i, value in enumerate(operands)]
    named = zip(names, operands, strict=True)
    constants = [numpy_helper.from_array(np.asarray(v), n) for n, v in named if n]
    graph = helper.make_graph(
        [helper.make_node(op, ["input_0", *names], ["output_0"], **attributes)],
        "main_graph",
        [helper.make_tensor_value_info("input_0", elem, shape_in)],
        [helper.make_tensor_value_info("output_0", elem, shape_out)],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def cast_scatter_indices(model):
    """ScatterND needs int64 indices; the export of torch.istft gives it int32."""
    nodes = []
    for node in copy.deepcopy(list(model.graph.node)):
        if node.op_type == "ScatterND":
            wide = f"{node.output[0]}_indices"
            nodes.append(
                helper.make_node("Cast", [node.input[1]], [wide], to=onnx.TensorProto.INT64)
            )
            node.input[1] = wide
        nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)


CONTRIB = {"dynamo": False, "opset": 15}

CASES = [
    Case(
        "contrib_rfft2",
        "The basic `autograd.Function` export, 2x4",
        contrib_rfft(2),
        [(2, 3, 2, 4)],
        **CONTRIB,
    ),
    Case(
        "contrib_irfft2",
        "Its inverse, fed a true spectrum",
        contrib_irfft(2),
        [(2, 3, 2, 4)],
        prepare=spectrum_2d,
        **CONTRIB,
    ),
    Case(
        "contrib_rfft2_height1",
        "A transformed axis of length 1",
        contrib_rfft(2),
        [(1, 1, 1, 4)],
        **CONTRIB,
    ),
    Case(
        "contrib_irfft2_height1",
        "A transformed axis of length 1, inverse",
        contrib_irfft(2),
        [(1, 1, 1, 4)],
        prepare=spectrum_2d,
        **CONTRIB,
    ),
    Case("contrib_rfft1_odd", "Odd length 45", contrib_rfft(1), [(2, 3, 45)], **CONTRIB),
    Case(
        "contrib_irfft1_nonhermitian",
        "Imaginary parts in the DC and Nyquist bins, to be ignored",
        contrib_irfft(1),
        [(3, 16, 2)],
        **CONTRIB,
    ),
    Case(
        "contrib_filter3d",
        "Three-dimensional forward and inverse around a gain",
        contrib_filter(3, (6,)),
        [(2, 2, 5, 6, 10)],
        **CONTRIB,
    ),
    Case(
        "contrib_rfft2_dynamic",
        "Free batch, height and width; the second width is odd",
        contrib_rfft(2),
        [(2, 3, 8, 16), (1, 3, 9, 21)],
        dynamic=(0, 2, 3),
        **CONTRIB,
    ),
    Case(
        "contrib_irfft2_dynamic",
        "Free batch, height and bin count",
        contrib_irfft(2),
        [(2, 3, 8, 16), (3, 3, 7, 10)],
        dynamic=(0, 2, 3),
        prepare=spectrum_2d,
        **CONTRIB,
    ),
    Case(
        "contrib_filter2d_fp16",
        "float16 throughout at 12x20, not powers of two",
        contrib_filter(2, (11,)),
        [(2, 3, 12, 20)],
        dtype=torch.float16,
        **CONTRIB,
    ),
    Case(
        "contrib_afno",
        "AFNO block: transposes and ortho scaling around the nodes",
        afno(contrib=True),
        [(1, 9, 18, 8)],
        **CONTRIB,
    ),
    Case(
        "contrib_rfft2_dynamo",
        "The same node written by `torch.onnx.ops.symbolic`",
        call(contrib_rfft2_for_dynamo),
        [(2, 3, 6, 10)],
    ),
    Case(
        "dft_rfft2_opset18",
        "What the `contrib_rfft2` module becomes without `dynamo=False`",
        contrib_rfft(2),
        [(2, 3, 2, 4)],
        opset=15,
    ),
    Case(
        "dft_irfft2_opset18",
        "What the `contrib_irfft2` module becomes without `dynamo=False`",
        contrib_irfft(2),
        [(2, 3, 2, 4)],
        prepare=spectrum_2d,
        opset=15,
    ),
    Case(
        "dft_rfft_axis0_prime",
        "Prime length 97 on axis 0, norm `forward`",
        call(lambda x: as_real(fft.rfft(x, dim=0, norm="forward"))),
        [(97, 3)],
    ),
    Case(
        "dft_irfft_odd",
        "Odd `n` = 13, norm `ortho`, opset 17",
        call(lambda x: fft.irfft(as_complex(x), n=13, norm="ortho")),
        [(2, 3, 7, 2)],
        opset=17,
    ),
    Case(
        "dft_ifft2_complex_f64",
        "Complex to complex in float64, norm `ortho`",
        call(lambda x: as_real(fft.ifft2(as_complex(x), norm="ortho"))),
        [(2, 6, 15, 2)],
        dtype=torch.float64,
    ),
    Case(
        "dft_shared_spectrum",
        "A spectrum with two consumers, two outputs, `optimize=False`",
        call(spectrum_and_signal),
        [(2, 3, 6, 10)],
        optimize=False,
    ),
    Case(
        "dft_rfft2_fp16_cast",
        "float16 model that casts to float32 around the transform",
        call(lambda x: as_real(fft.rfft2(widen(x), norm="ortho")).to(x.dtype)),
        [(2, 3, 12, 15)],
        dtype=torch.float16,
    ),
    Case(
        "dft_rfft_fp16",
        "Hand-built float16 node, length 30",
        call(lambda x: as_real(fft.rfft(x[..., 0]))),
        [(4, 30, 1)],
        dtype=torch.float16,
        graph=lambda: single_node(
            "DFT", [], [4, 30, 1], [4, 16, 2], 17, onnx.TensorProto.FLOAT16, axis=1, onesided=1
        ),
    ),
    Case(
        "afno",
        "AFNO block: axes (1, 2) of NHWC, norm `ortho`",
        afno(contrib=False),
        [(1, 9, 18, 8)],
    ),
    Case(
        "lama_odd",
        "LaMa Fourier unit at 15x21, width restored by `s=`",
        fourier_unit,
        [(1, 4, 15, 21)],
    ),
    Case(
        "lama_dynamic",
        "LaMa Fourier unit, free batch and size; see note 1",
        fourier_unit,
        [(2, 4, 16, 16), (1, 4, 12, 19)],
        dynamic=(0, 2, 3),
    ),
    Case(
        "fno1d_dynamic",
        "FNO spectral convolution, free batch and length",
        spectral_conv(1, "backward"),
        [(2, 3, 64), (3, 3, 45)],
        dynamic=(0, 2),
    ),
    Case(
        "fno2d",
        "FNO spectral convolution, norm `forward`",
        spectral_conv(2, "forward"),
        [(2, 3, 16, 20)],
    ),
    Case(
        "fno3d",
        "FNO spectral convolution over three axes, odd last one",
        spectral_conv(3, "backward"),
        [(1, 3, 8, 6, 11)],
    ),
    Case(
        "gfnet_dynamic_batch",
        "GFNet global filter at 14x14, complex weights",
        global_filter,
        [(2, 14, 14, 8), (1, 14, 14, 8)],
        dynamic=(0,),
    ),
    Case(
        "fnet_dynamic",
        "FNet: real part of `fft2` of a real tensor, free batch and length",
        call(lambda x: fft.fft2(x).real),
        [(2, 20, 24), (1, 33, 24)],
        dynamic=(0, 1),
    ),
    Case(
        "long_conv_dynamic",
        "FFT convolution with `n` = 2L, free batch and L; see note 1",
        long_conv,
        [(2, 4, 100), (1, 4, 77)],
        dynamic=(0, 2),
    ),
    Case(
        "whisper_log_mel_dynamic",
        "Log-mel front end, `n_fft` 400, hop 160, free batch and length",
        log_mel,
        [(2, 8000), (1, 5555)],
        dynamic=(0, 1),
    ),
    Case(
        "stft_rank2_signal",
        "The TorchScript exporter's STFT, normalised; see note 2",
        windowed(
            lambda x, w: torch.stft(x, 64, 16, window=w, normalized=True, return_complex=False), 64
        ),
        [(2, 400)],
        dynamo=False,
        opset=17,
    ),
    Case(
        "vocos_head_dynamic",
        "Inverse STFT written as `irfft` and `fold`, free batch and frames",
        vocoder_head,
        [(2, 66, 12), (1, 66, 21)],
        dynamic=(0, 2),
    ),
    Case(
        "istft_as_exported",
        "`torch.istft` exactly as exported; invalid ONNX, see note 3",
        windowed(inverse_stft, 32),
        [(1, 17, 12, 2)],
    ),
    Case(
        "istft_repaired",
        "`torch.istft` with its indices cast to int64",
        windowed(inverse_stft, 32),
        [(1, 17, 12, 2)],
        patch=cast_scatter_indices,
    ),
    Case(
        "lstm_mask",
        "A denoiser: `torch.stft`, a mask from an LSTM, and `torch.istft`",
        RecurrentMask,
        [(1, 256)],
        patch=cast_scatter_indices,
    ),
    Case(
        "overlap_add_by_scatter_elements",
        "Inverse STFT written as `irfft` and `scatter_add`, free frames",
        windowed(overlap_add_by_scatter, 64),
        [(2, 33, 9, 2), (2, 33, 14, 2)],
        dynamic=(2,),
    ),
]

NOTES = """\
Notes:

1. The exporter records wrong symbolic shapes (`value_info`) for some `DFT`
   outputs, and they are kept. ONNX Runtime 1.32 fails on these models with a
   buffer-reuse shape mismatch; they run once `value_info` is removed.
2. The signal has rank 2 where the specification asks for rank 3. The full ONNX
   check rejects it; ONNX Runtime runs it.
3. `ScatterND` gets int32 indices. ONNX Runtime 1.32 refuses to load it.

`contrib_*` models from the TorchScript exporter declare only the rank of their
outputs. `Irfft` gives 2(m - 1) samples for m bins and divides by the size.

Limits on the largest difference divided by the largest expected magnitude: 1e-5 for float32, \
2e-3 for float16,
1e-12 for float64. `make_fixtures.py DIR` writes the cases again, byte for byte.
"""
