"""Fourier transforms with the interface of `scipy.fft`, and those of neural networks.

Every function takes NumPy arrays and DLPack tensors without a copy, and can write to `out=`. This
module is a backend too: `scipy.fft.set_backend(dftops.fft)`.
"""

from dftops._native import simd
from dftops.fft._backend import __ua_domain__ as __ua_domain__
from dftops.fft._backend import __ua_function__ as __ua_function__
from dftops.fft._cosine import dct, dctn, idct, idctn
from dftops.fft._frequencies import fftfreq, fftshift, ifftshift, next_fast_len, rfftfreq
from dftops.fft._fused import istft, spectral_filter, stft
from dftops.fft._transforms import (
    fft,
    fft2,
    fftn,
    hfft,
    hfft2,
    hfftn,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "dct",
    "dctn",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "istft",
    "next_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "simd",
    "spectral_filter",
    "stft",
]
