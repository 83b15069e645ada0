"""Published models, unedited, at small sizes and with random weights.

Each entry makes a model, and lists the shapes of its inputs for each run.
"""

import torch
from exporting import noise


def neuralop(name, *modes, **options):
    from neuralop import models

    return getattr(models, name)(modes, 2, 1, hidden_channels=4, n_layers=2, **options)


def physicsnemo_fno():
    from physicsnemo.models.fno import FNO

    return FNO(2, 1, latent_channels=4, num_fno_layers=2, num_fno_modes=3, padding=2)


def physicsnemo_afno():
    from physicsnemo.models.afno import AFNO

    return AFNO([16, 24], 2, 2, [2, 2], embed_dim=8, depth=2, num_blocks=2)


def sfno():
    from torch_harmonics.examples.models import SphericalFourierNeuralOperator

    return SphericalFourierNeuralOperator(
        img_size=(16, 32), scale_factor=2, embed_dim=4, num_layers=2
    )


def vocos():
    from vocos import Vocos
    from vocos.feature_extractors import MelSpectrogramFeatures
    from vocos.heads import ISTFTHead
    from vocos.models import VocosBackbone

    features = MelSpectrogramFeatures(n_fft=64, hop_length=16, n_mels=8)
    return Vocos(features, VocosBackbone(8, 16, 24, 2), ISTFTHead(16, 64, 16, padding="same"))


def htdemucs():
    from demucs.htdemucs import HTDemucs

    sizes = {"channels": 8, "nfft": 512, "depth": 3, "t_layers": 2, "t_heads": 2}
    return HTDemucs(["drums", "rest"], samplerate=2000, segment=1, **sizes)


def bs_roformer():
    from bs_roformer import BSRoformer

    frames = {"stft_n_fft": 32, "stft_hop_length": 8, "stft_win_length": 32}
    depths = {"depth": 1, "time_transformer_depth": 1, "freq_transformer_depth": 1}
    return BSRoformer(8, freqs_per_bands=(4, 5, 8), dim_head=4, heads=2, **frames, **depths)


def torchaudio(name, *arguments, **options):
    from torchaudio import transforms

    return getattr(transforms, name)(*arguments, **options)


def signals(*shapes):
    return [[noise(*shape)] for shape in shapes]


def spectra(*shapes):
    return [[noise(*shape, dtype=torch.cfloat)] for shape in shapes]


def with_masks(runs, count):
    masks = [noise(count, *z.shape[:-3], *z.shape[-2:]).sigmoid() for (z,) in runs]
    return [[*inputs, *each] for inputs, each in zip(runs, masks, strict=True)]


POWERS = [[x.square()] for (x,) in signals((2, 17, 9), (1, 17, 14))]
CHANNELS = spectra((2, 3, 5, 12), (1, 3, 5, 17))

# A function that makes the model, and the inputs of each run. The first run's are the example.
MODELS = {
    "FNO 1-D": (lambda: neuralop("FNO", 6), signals((2, 2, 16), (3, 2, 21))),
    "FNO 2-D": (lambda: neuralop("FNO", 4, 4), signals((2, 2, 12, 10), (1, 2, 9, 15))),
    "FNO 3-D": (lambda: neuralop("FNO", 4, 4, 4), signals((2, 2, 6, 8, 8), (1, 2, 7, 6, 9))),
    "TFNO": (lambda: neuralop("TFNO", 4, 4, rank=0.5), signals((2, 2, 12, 10), (1, 2, 9, 15))),
    "PhysicsNeMo FNO": (physicsnemo_fno, signals((2, 2, 12, 10), (1, 2, 9, 15))),
    "PhysicsNeMo AFNO": (physicsnemo_afno, signals((2, 2, 16, 24), (3, 2, 16, 24))),
    "SFNO": (sfno, signals((2, 3, 16, 32), (1, 3, 16, 32))),
    "Vocos": (vocos, signals((2, 256), (1, 411))),
    "HTDemucs": (htdemucs, signals((1, 2, 1500), (2, 2, 1111))),
    "BS-RoFormer": (bs_roformer, signals((2, 96), (1, 131))),
    "GriffinLim": (lambda: torchaudio("GriffinLim", 32, 4, rand_init=False), POWERS),
    "TimeStretch": (lambda: torchaudio("TimeStretch", 4, 9, 1.3), spectra((2, 9, 12), (1, 9, 17))),
    "PSD": (lambda: torchaudio("PSD"), with_masks(CHANNELS, 1)),
    "MVDR": (lambda: torchaudio("MVDR"), with_masks(CHANNELS, 2)),
    "InverseSpectrogram": (
        lambda: torchaudio("InverseSpectrogram", 16),
        spectra((2, 9, 12), (3, 9, 5)),
    ),
}
