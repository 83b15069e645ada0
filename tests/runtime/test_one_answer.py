"""One table of calls gives the same answer, or the same error, on every device."""

import numpy as np
import pytest
import scipy.fft
from dftops import runtime as rt

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3, 6, 10)).astype(np.float32)
Z = (X + 1j * X[::-1]).astype(np.complex64)
WEIGHTS, WINDOW = Z[0, :4, :9], np.float32([0.5, 1, 0.75, 0.25])


def parts(values):
    """As ONNX holds complex numbers."""
    return np.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values


def spectra_of_frames(signals):
    padded = np.pad(signals, [(0, 0), (2, 2)], "reflect")
    return np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, 4, -1)[:, ::2] * WINDOW)


def kept_modes():
    spectrum = np.zeros((3, 8, 12), complex)
    spectrum[:, :4, :10], spectrum[:, -2:, :10] = Z[:, :4], Z[:, 4:]
    return np.fft.ifft2(spectrum)


def with_imaginary_nan(n):
    bins = np.ones((1, n // 2 + 1), np.complex64)
    bins.imag[0, 0] = np.nan
    return bins


FRAMING = {"frame_length": 4, "hop_length": 2, "pad_length": 2}
RFFT = {"real_input": 1, "onesided": 1}
IRFFT = {"onesided": 1, "inverse": 1}
CENTRED = {"modes": [3, 3], "negative_modes": [2, 0]}
MODES = {"modes": [4, 10], "negative_modes": [2, 0]}

# The function, its tensors and attributes, and the answer or some words of the error.
CALLS = {
    "padded and cut": (
        ("Fft", [X], {"axes": [1, 2], "lengths": [8, 6], **RFFT}),
        np.fft.rfft2(X, (8, 6)),
    ),
    "real for complex": (("Fft", [X], {"axes": [1], "real_input": 1}), np.fft.fft(X, axis=1)),
    "not Hermitian": (
        ("Fft", [Z], {"axes": [1, 2], "lengths": [6, 7], "onesided": 1, "inverse": 1}),
        np.fft.irfft2(Z, (6, 7)),
    ),
    **{
        f"bin 0 of {n} samples is real": (
            ("Fft", [with_imaginary_nan(n)], {"axes": [1], "lengths": [n], **IRFFT}),
            np.fft.irfft(np.ones((1, n // 2 + 1)), n),
        )
        for n in (10, 15, 131, 1009)
    },
    "kept modes": (
        ("Fft", [Z], {"axes": [1, 2], "lengths": [8, 12], "inverse": 1, **MODES}),
        kept_modes(),
    ),
    "only padding": (("Fft", [Z[:, :0]], {"axes": [1], "lengths": [2]}), 0 * Z[:, :2]),
    "no batch": (("Fft", [Z[:0]], {"axes": [1]}), Z[:0]),
    "filter": (
        ("SpectralFilter", [X, WEIGHTS], {"axes": [1, 2], "lengths": [4, 16]}),
        np.fft.irfft2(np.fft.rfft2(X, (4, 16)) * WEIGHTS)[..., :10],
    ),
    "shifted": (
        ("Fft", [Z], {"axes": [0, 2], "input_shifts": [-1, 0], "output_rolls": [0, -3]}),
        np.roll(np.fft.fftn(np.fft.ifftshift(Z, 0), axes=(0, 2)), -3, 2),
    ),
    "centred modes": (
        ("Fft", [X], {"axes": [1, 2], "output_shifts": [1, 0], **RFFT, **CENTRED}),
        np.fft.fftshift(np.fft.rfft2(X), 1)[:, 1:6, :3],
    ),
    "shifted signal": (
        ("Fft", [Z], {"axes": [1, 2], "onesided": 1, "inverse": 1, "output_shifts": [1, 1]}),
        np.fft.fftshift(np.fft.irfft2(Z), (1, 2)),
    ),
    "to planes": (
        ("Fft", [X], {"axes": [2], "perm": [0, 2, 1], "output_parts_axis": 1, **RFFT}),
        parts(np.fft.rfft(X)).transpose(0, 3, 2, 1),
    ),
    "from planes": (
        ("Fft", [np.stack([Z.real, Z.imag])], {"axes": [1], "input_parts_axis": 0}),
        np.fft.fft(Z, axis=1),
    ),
    "real parts": (("Fft", [Z], {"axes": [1, 2], "output": "real"}), np.fft.fft2(Z).real),
    "magnitudes": (
        ("Fft", [X], {"axes": [2], "lengths": [17], "output": "magnitude", **RFFT}),
        abs(np.fft.rfft(X, 17)),
    ),
    "powers of frames": (
        ("Stft", [X[0], WINDOW], {**FRAMING, "pad_mode": "reflect", "output": "power"}),
        abs(spectra_of_frames(X[0])) ** 2,
    ),
    "frames from planes": (
        (
            "Istft",
            [np.moveaxis(parts(spectra_of_frames(X[0])), -1, 1).astype(np.float32), WINDOW],
            {**FRAMING, "input_parts_axis": 1},
        ),
        X[0],
    ),
    "complex filter": (
        ("SpectralFilter", [Z, Z[0]], {"axes": [1, 2], "real_input": 0, "onesided": 0}),
        np.fft.ifft2(np.fft.fft2(Z) * Z[0]),
    ),
    "shifted and cut": (("Fft", [Z], {"axes": [2], "lengths": [4], "input_rolls": [1]}), "cut"),
    "no planes": (("Fft", [Z], {"axes": [1], "input_parts_axis": 1}), "axis 1 of length 2"),
    "stft": (("Stft", [X[0], WINDOW], {**FRAMING, "pad_mode": "reflect"}), spectra_of_frames(X[0])),
    "istft": (("Istft", [spectra_of_frames(X[0]), WINDOW], FRAMING), X[0]),
    "product": (("com.microsoft.ComplexMulConj", [Z, Z[0, 0]], {}), Z * Z[0, 0].conj()),
    "dct": (("dctn", [X], {"axes": [2, 0]}), scipy.fft.dctn(X, axes=(2, 0))),
    "dct padded and cut": (
        ("dctn", [X], {"s": [9, 4], "norm": "ortho"}),
        scipy.fft.dctn(X, s=(9, 4), norm="ortho"),
    ),
    "idct": (("idctn", [X], {"axes": [2, 0]}), scipy.fft.idctn(X, axes=(2, 0))),
    "dct 3 padded and cut": (
        ("dctn", [X], {"type": 3, "s": [9, 4], "orthogonalize": 1}),
        scipy.fft.dctn(X, 3, (9, 4), orthogonalize=True),
    ),
    "dct in half precision": (("dctn", [X[0].astype(np.float16)], {}), scipy.fft.dctn(X[0])),
    "axis out of range": (("Fft", [Z], {"axes": [3]}), "out of range"),
    "axis twice": (("dctn", [X], {"axes": [1, -2]}), "listed twice"),
    "not complex": (("Fft", [X], {"axes": [1]}), "axis of 2"),
    "modes that do not exist": (
        ("Fft", [Z], {"axes": [2], "modes": [3], "negative_modes": [9]}),
        "has only 10 bins",
    ),
    "weights of another shape": (("SpectralFilter", [X, WEIGHTS], {"axes": [2]}), "broadcast"),
    "mixed precision": (("Stft", [X[0], WINDOW.astype(np.float16)], FRAMING), "float16"),
    "long window": (("Stft", [X[0], X[0, 0]], FRAMING), "the window has shape"),
    "integers": (("dctn", [X.astype(np.int32)], {}), "takes floats"),
    "dct 4": (("dctn", [X], {"type": 4}), "must be 2 or 3"),
}


def run(device, name, arrays, attributes):
    narrowed = [it.astype(np.complex64) if np.iscomplexobj(it) else it for it in arrays]
    tensors = [rt.tensor(np.ascontiguousarray(parts(it)), device) for it in narrowed]
    return rt.get_function(name if "." in name else f"dftops.{name}")(*tensors, **attributes)


@pytest.mark.parametrize("case", CALLS)
def test_every_device_agrees(device, case):
    call, expected = CALLS[case]
    if isinstance(expected, str):
        messages = set()
        for each in [device, rt.Device("cpu")]:
            with pytest.raises((TypeError, ValueError), match=expected) as refusal:
                run(each, *call)
            messages.add((refusal.type, str(refusal.value).replace(str(each), "")))
        assert len(messages) == 1
        return
    result = run(device, *call)
    got, expected = result.numpy(), parts(expected)
    assert (result.device, got.shape) == (device, expected.shape)
    limit = 1e-3 if got.dtype == np.float16 else 1e-6
    assert np.linalg.norm(got - expected) <= limit * np.linalg.norm(expected)
