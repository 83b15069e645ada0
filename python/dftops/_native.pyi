from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, final

from numpy.typing import NDArray

__version__: str

def simd() -> str: ...
def rewrite(model: bytes, path: Path | None, target: str) -> bytes: ...
def run_command(arguments: Sequence[str]) -> int: ...

class InvalidModel(ValueError): ...

@final
class SessionModel:
    def __new__(
        cls, source: bytes | str, folder: str | None, spared: list[str]
    ) -> SessionModel: ...
    @property
    def operators(self) -> set[str]: ...
    @property
    def is_changed(self) -> bool: ...
    @property
    def data_files(self) -> set[str]: ...
    @property
    def data_folder(self) -> Path | None: ...
    def take_bytes(self) -> bytes: ...
    def move_to_file(self, path: str) -> None: ...

@final
class Tensor:
    def __new__(cls, capsule: object) -> Tensor: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def is_complex(self) -> bool: ...
    @property
    def is_double(self) -> bool: ...

@final
class Operation:
    @staticmethod
    def transform(
        kind: str,
        inverse: bool,
        axes: Sequence[int],
        lengths: Sequence[int] | None,
        norm: object,
        modes: Sequence[tuple[int, int]] | None = None,
    ) -> Operation: ...
    @staticmethod
    def filter(axes: Sequence[int], lengths: Sequence[int]) -> Operation: ...
    @staticmethod
    def stft(frame_len: int, hop_len: int, pad_mode: str | None, norm: object) -> Operation: ...
    @staticmethod
    def istft(
        frame_len: int, hop_len: int, center: bool, norm: object, samples: int | None
    ) -> Operation: ...
    @staticmethod
    def cosine(
        cosine_type: int,
        inverse: bool,
        axes: Sequence[int],
        lengths: Sequence[int],
        norm: object,
        orthogonalizes: bool | None,
    ) -> Operation: ...
    def output_shape(self, input: Sequence[int]) -> list[int]: ...
    def run(
        self,
        input: NDArray[Any] | Tensor,
        operand: NDArray[Any] | Tensor | None,
        output: NDArray[Any] | Tensor,
        threads: int,
    ) -> None: ...
    def enqueue(
        self,
        input: NDArray[Any] | Tensor,
        operand: NDArray[Any] | Tensor | None,
        output: NDArray[Any] | Tensor,
        gpu: int,
        stream: int,
        allocate: Callable[[int], Tensor] | None,
    ) -> None: ...
