"""The shapes that are timed."""

import math
import random
from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Case:
    """A batch of signals. The batch is the first axis, or the last if `channels_last`."""

    batch: int
    lengths: tuple[int, ...]
    origin: str = ""
    channels_last: bool = False
    # For a filter: the weights have this many channels, and repeat along the batch.
    channels: int = 0
    dtype: str = "float32"

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.lengths, self.batch) if self.channels_last else (self.batch, *self.lengths)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis + (not self.channels_last) for axis in range(len(self.lengths)))

    @property
    def name(self) -> str:
        signal = "x".join(map(str, self.lengths))
        return f"{signal} x {self.batch}" if self.channels_last else f"{self.batch} x {signal}"


def _drawn(seed: int) -> Case:
    """Any lengths, of rank 1 to 3, in a batch of up to a few million samples."""
    draw = random.Random(seed)
    rank = draw.choice([1, 2, 2, 3])
    lengths = tuple(round(8 * [0, 1024, 40, 6][rank] ** draw.random()) for _ in range(rank))
    batch = max(1, round(2 ** draw.uniform(17, 22) / math.prod(lengths)))
    channels_last = batch > 1 and draw.random() < 0.25
    return Case(batch, lengths, "channels last" if channels_last else "", channels_last)


def _thin(seed: int) -> Case:
    """A few long signals, or every fourth time one to three images."""
    draw = random.Random(f"thin {seed}")
    if seed % 4 == 3:
        return Case(draw.randint(1, 3), tuple(round(64 * 16 ** draw.random()) for _ in range(2)))
    length = round(2000 * 1000 ** draw.random())
    if seed % 4 == 0:
        length = 1 << round(math.log2(length))
    elif seed % 4 == 1:
        smooth = (2**a * 3**b * 5**c * 7**d for a, b, c, d in product(*map(range, (22, 5, 5, 3))))
        length = min(smooth, key=lambda each: abs(each - length))
    return Case(round(max(1, min(1000, 2**22 / length)) ** draw.random()), (length,))


GROUPS = {
    "models": [
        Case(3072, (14, 14), "GFNet"),
        Case(640, (64, 64), "FNO"),
        Case(192, (64, 64), "LaMa, 512 px"),
        Case(192, (135, 240), "LaMa, 1080p"),
        Case(768, (90, 180), "FourCastNet"),
        Case(768, (90, 180), "FourCastNet, channels last", channels_last=True),
        Case(64, (256, 256), "images"),
        Case(20, (720, 1440), "weather grid"),
        Case(256, (61, 127), "primes"),
        Case(3000, (400,), "Whisper"),
        Case(256, (16384,), "long convolution"),
    ],
    "filters": [
        Case(3072, (14, 14), "GFNet", channels=384),
        Case(640, (64, 64), channels=32),
        Case(768, (90, 180), channels=192),
        Case(256, (16384,), "long convolution", channels=128),
        Case(16, (131072,), "long convolution", channels=16),
    ],
    "others": [
        Case(1024, (28, 28)),
        Case(128, (100, 100)),
        Case(64, (121, 240)),
        Case(32, (32, 32, 32)),
        Case(3, (64, 64)),
        Case(3, (224, 224)),
        Case(3, (1024, 1024)),
        Case(1024, (1024,)),
        Case(2, (48000,)),
        Case(1, (1 << 20,)),
        Case(1, (100_003,), "prime"),
    ],
    "types": [
        Case(batch, lengths, dtype, dtype=dtype)
        for dtype in ["complex64", "float64", "complex128"]
        for batch, lengths in [(192, (64, 64)), (1, (320, 320)), (1000, (400,)), (4, (32768,))]
    ],
    "complex": [
        Case(batch, lengths, origin, dtype="complex64")
        for batch, lengths, origin in [
            (1, (256, 256), "MRI"),
            (24, (256, 256), "MRI"),
            (24, (320, 320), "fastMRI"),
            (1, (640, 368), "fastMRI"),
            (15, (640, 368), "fastMRI"),
            (2000, (16, 16), "FreeU"),
            (500, (32, 32), "FreeU"),
        ]
    ],
    "thin": [_thin(seed) for seed in range(20)],
    "random": [_drawn(seed) for seed in range(12)],
}

# Fourier neural operators, and the modes that they keep.
KEPT_MODES = [
    (Case(batch, lengths), modes)
    for batch, lengths, counts in [
        (640, (64, 64), [12, 16]),
        (640, (85, 85), [12]),
        (160, (128, 128), [16, 32]),
        (64, (256, 256), [12, 32]),
        (1280, (1024,), [16, 32]),
        (640, (8192,), [16, 32]),
        (20, (64, 64, 64), [12]),
    ]
    for modes in counts
]
