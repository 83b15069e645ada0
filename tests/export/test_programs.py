"""Short programs that PyTorch's own exporters refuse, and the graphs that they become."""

import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from dftops.torch import export
from exporting import assert_exports, assert_same, noise, operators, run
from torch import fft
from torch import view_as_real as pairs

WINDOW = torch.hann_window(16)


def low_bins(x):
    z = torch.zeros(2, 5, dtype=torch.cfloat)
    z[:, :2] = fft.rfft(x)[:, :2]
    return fft.irfft(z)


def loud_bins(x):
    z = fft.rfft(x)
    return pairs(torch.where(z.abs() > 1, z, z * 2))


def round_trip(x):
    z = torch.stft(x, 16, 4, window=WINDOW, return_complex=True)
    return torch.istft(z, 16, 4, window=WINDOW, length=x.shape[-1])


ON_ROWS = {
    "a new axis": lambda x: pairs(fft.rfft(x)[:, None]),
    "pad": lambda x: pairs(F.pad(fft.rfft(x), (0, 1))),
    "a real tensor times 1j": lambda x: fft.irfft(x.cos() + 1j * x.sin()),
    "exp": lambda x: pairs(fft.rfft(x).exp()),
    "covariance": lambda x: pairs(torch.einsum("af,bf->abf", z := fft.rfft(x), z.conj())),
    "one row": lambda x: pairs(fft.rfft(x)[0]),
    "chosen rows": lambda x: pairs(fft.rfft(x)[torch.tensor([1, 0])]),
    "where": loud_bins,
    "square": lambda x: pairs(fft.rfft(x) ** 2),
    "expand": lambda x: pairs(fft.rfft(x).expand(3, 2, 5)),
    "chunk": lambda x: pairs(fft.rfft(x).chunk(2)[0]),
    "assignment": low_bins,
}
# A function, the shapes of its input, and the opset. The older exporter was the way to opset 17.
PROGRAMS = {name: (function, [(2, 8)], None) for name, function in ON_ROWS.items()} | {
    "a free length": (round_trip, [(1, 64), (1, 37), (1, 200)], None),
    "rfft2 in opset 17": (lambda x: fft.irfft2(fft.rfft2(x)), [(4, 4)], 17),
    "stft in opset 17": (
        lambda x: torch.stft(x, 16, 4, window=WINDOW, return_complex=True).abs(),
        [(1, 64)],
        17,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_matches_pytorch(name, tmp_path):
    function, shapes, opset = PROGRAMS[name]
    runs = [[noise(*shape)] for shape in shapes]
    assert_exports(function, path := tmp_path / "m.onnx", *runs, opset_version=opset)
    versions = {each.domain: each.version for each in onnx.load(path).opset_import}
    assert opset in (None, versions[""])


def test_a_portable_file_needs_only_stock_onnx_runtime(tmp_path):
    export(loud_bins, x := noise(2, 8), path := tmp_path / "m.onnx", target="portable")
    assert_same(run(path, x, session=onnxruntime.InferenceSession), loud_bins(x))


GAINS, MIXING = noise(6, 5, dtype=torch.cfloat), noise(3, 4, 2, 3, dtype=torch.cfloat)


def low_modes(x):
    z = torch.zeros(x.shape[0], 4, x.shape[2], x.shape[3] // 2 + 1, dtype=torch.cfloat)
    z[:, :, :2, :3] = torch.einsum("bixy,ioxy->boxy", fft.rfft2(x)[:, :, :2, :3], MIXING)
    return fft.irfft2(z, x.shape[2:])


def overlap_add(x):
    frames = fft.irfft(torch.polar(x, x), 16, dim=1) * WINDOW[:, None]
    return F.fold(frames, (1, 4 * x.shape[-1] + 12), (1, 16), stride=(1, 4))


def linear_convolution(x):
    n = 2 * x.shape[-1]
    return fft.irfft(fft.rfft(x, n) * fft.rfft(x.tanh()[0], n), n)[..., : x.shape[-1]]


# A function, the shapes of its input, and how many nodes of some kinds it becomes.
GRAPHS = {
    "filter": (
        lambda x: fft.irfft2(fft.rfft2(x, norm="ortho") * GAINS, norm="ortho"),
        [(2, 6, 8), (3, 6, 8)],
        {"SpectralFilter": 1, "Fft": 0, "Mul": 0},
    ),
    "real gains": (
        lambda x: fft.irfft2(fft.rfft2(x) * GAINS.abs()),
        [(2, 6, 8)],
        {"SpectralFilter": 1, "Fft": 0, "ReduceL2": 0},
    ),
    "linear convolution": (linear_convolution, [(2, 8), (2, 13)], {"SpectralFilter": 1, "Fft": 1}),
    "low modes": (
        low_modes,
        [(2, 3, 8, 8)],
        {"Fft": 2, "MatMul": 1, "Slice": 0, "Pad": 0, "ScatterND": 0, "Einsum": 0},
    ),
    "low modes of any grid": (
        low_modes,
        [(2, 3, 8, 8), (1, 3, 11, 9)],
        {"Fft": 2, "MatMul": 1, "Pad": 0, "ScatterND": 0},
    ),
    "istft": (round_trip, [(3, 64), (2, 41)], {"Stft": 1, "Istft": 1, "Transpose": 0}),
    "overlap-add": (overlap_add, [(2, 9, 5), (2, 9, 7)], {"Istft": 1, "Col2Im": 0}),
    "a transform of constants": (
        lambda x: x * fft.fft(torch.hamming_window(8)).real,
        [(2, 8)],
        {"Fft": 0, "Cos": 0, "Mul": 1},
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_the_graph_is_lean(name, tmp_path):
    function, shapes, wanted = GRAPHS[name]
    assert_exports(function, path := tmp_path / "m.onnx", *([noise(*shape)] for shape in shapes))
    found = operators(path)
    assert {operator: found[operator] for operator in wanted} == wanted, found
