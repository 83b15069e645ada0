"""Exports PyTorch models that hold transforms, and has transforms on real tensors.

`export` takes a model as it is written. The other functions compute with PyTorch, gradients
included, and every exporter writes them as nodes of the domain `dftops`. For them a spectrum ends
in an axis of 2, as from `torch.view_as_real`, which `dim` does not count.
"""

from dftops.torch._export import ExportError, export
from dftops.torch._fft import irfftn, rfftn, spectral_conv
from dftops.torch._stft import istft, stft

__all__ = ["ExportError", "export", "irfftn", "istft", "rfftn", "spectral_conv", "stft"]
