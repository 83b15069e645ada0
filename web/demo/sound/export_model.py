"""Exports the model of the demo's sound page, as model.onnx and model.onnx.data beside this file.

It needs torch and onnxscript, and nothing of dftops.
"""

from pathlib import Path

import torch
from torch import Tensor

# eraser.ts has the same two numbers.
FRAME_LENGTH = 2048
HOP_LENGTH = 512


class Eraser(torch.nn.Module):
    """Scales each frequency of a sound at each moment."""

    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(FRAME_LENGTH))

    def forward(self, sound: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """`sound` is `[1, samples]`, and `gains` is `[bins, frames]`.

        Returns the new sound, and the power of the old one as `[1, bins, frames]`.
        """
        spectrum = torch.stft(
            sound, FRAME_LENGTH, HOP_LENGTH, window=self.window, return_complex=True
        )
        parts = torch.view_as_real(spectrum)
        # Indexing proves that the product has the spectrum's frames, so dftops fuses the inverse.
        frames = torch.arange(spectrum.shape[-1])
        kept = torch.view_as_complex(parts * gains.index_select(1, frames)[..., None])
        result = torch.istft(kept, FRAME_LENGTH, HOP_LENGTH, window=self.window)
        return result, parts.square().sum(-1)


def main() -> None:
    frames, free = 20, torch.export.Dim.DYNAMIC
    program = torch.onnx.export(
        Eraser().eval(),
        (torch.zeros(1, (frames - 1) * HOP_LENGTH), torch.ones(FRAME_LENGTH // 2 + 1, frames)),
        input_names=["sound", "gains"],
        output_names=["result", "power"],
        dynamic_shapes=({1: free}, {1: free}),
        verbose=False,
    )
    assert program is not None
    # The exporter notes each node's stack trace, with the paths of the machine that ran it.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(Path(__file__).with_name("model.onnx"), external_data=True)


if __name__ == "__main__":
    main()
