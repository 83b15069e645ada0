"""ONNX Runtime's `InferenceSession`, with the model's Fourier transforms run by dftops."""

import contextlib
import os
import tempfile
import threading
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from dftops import _native, library_path

try:
    import onnxruntime
except ModuleNotFoundError as error:
    advice = "pip install onnxruntime, or onnxruntime-gpu"
    raise ModuleNotFoundError(f"{error}: {advice}", name=error.name) from None
from onnxruntime.capi import onnxruntime_pybind11_state as _host

__all__ = ["InferenceSession"]

_Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]] | None

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
# Older releases lack that entry, but follow links from a model's folder to its data.
_HAS_DATA_FOLDER = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 21)
_OWN_DOMAIN_ONLY = "dftops.own_domain_only"
# Several threads may share options. One that changes or loads with them holds their lock.
_LOCKS: WeakKeyDictionary[Any, threading.Lock] = WeakKeyDictionary()

# The operators of ours that each GPU provider runs itself. All of them run a complex product that
# is written in standard operators, for which "ComplexMul" stands too.
_ON_GPUS = {
    "CUDAExecutionProvider": {"Rfft", "Irfft", "ComplexMul", "ComplexMulConj"},
    "TensorrtExecutionProvider": {"STFT", "ComplexMul"},
    "NvTensorRTRTXExecutionProvider": {"STFT", "ComplexMul"},
    "WebGpuExecutionProvider": {"DFT", "ComplexMul"},
    "MIGraphXExecutionProvider": {"ComplexMul"},
    "ROCMExecutionProvider": {"ComplexMul"},
}


class InferenceSession(onnxruntime.InferenceSession):  # type: ignore[misc]
    """The stock class, on the model as `dftops.rewrite` fuses and repairs it.

    The model's file is never changed. Our operators are registered in `sess_options`.
    """

    _model_path: str | None
    _model_bytes: bytes | None

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: onnxruntime.SessionOptions | None = None,
        providers: _Providers = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self.__options = sess_options
        self.__working_folder = os.getcwd() if _is_relative(path_or_bytes) else ""
        super().__init__(path_or_bytes, sess_options, providers, provider_options, **kwargs)

    def _create_inference_session(self, providers: _Providers, *others: Any) -> None:
        """The stock class calls it for each load, that of `set_providers` too."""
        listed = {each[0] if isinstance(each, tuple) else each for each in providers or ()}
        spared = _on_gpus(listed & set(onnxruntime.get_available_providers()))
        # Only a load tells which providers start, and which ones the options hold.
        try:
            operators = self.__load(spared, providers, *others)
        except _host.NotImplemented:
            if not spared:
                raise
            self.__load(set(), providers, *others)
            return
        started = _on_gpus(self.get_providers())
        if (started ^ spared) & operators:
            self.__load(started, providers, *others)

    def __load(self, spared: set[str], *arguments: Any) -> set[str]:
        """Gives the model's operators that we could run."""
        options = self.__options or onnxruntime.SessionOptions()
        given = self._model_path, self._model_bytes
        path = self._model_path and os.path.join(self.__working_folder, self._model_path)
        with _LOCKS.setdefault(options, threading.Lock()), contextlib.ExitStack() as afterwards:
            _set_entry(options, _OWN_DOMAIN_ONLY, "1")
            options.register_custom_ops_library(library_path())
            self.__given_folder = _entry(options, _DATA_FOLDER)
            model = _rewritten(path or self._model_bytes, options, spared)
            try:
                if model and model.is_changed:
                    # A compiled context is written beside the model, and would go with our copy.
                    writes_beside = _entry(options, "ep.context_enable") == "1"
                    self._model_path = None if writes_beside else _as_file(model, path, afterwards)
                    self._model_bytes = None if self._model_path else model.take_bytes()
                if model and model.data_folder and not self._model_path:
                    _set_entry(options, _DATA_FOLDER, os.fspath(model.data_folder))
                self._sess_options = options
                super()._create_inference_session(*arguments)
            finally:
                self._model_path, self._model_bytes = given
                # Options cannot be copied, and a folder left in them would mislead the next model.
                if self.__options:
                    _set_entry(options, _DATA_FOLDER, self.__given_folder)
        return model.operators if model else set()

    def get_session_options(self) -> onnxruntime.SessionOptions:
        """The session's copy of its options, without the data folder that served this model."""
        copy = super().get_session_options()
        _set_entry(copy, _DATA_FOLDER, self.__given_folder)
        return copy


def _is_relative(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and not os.path.isabs(model)


def _on_gpus(providers: Iterable[str]) -> set[str]:
    return {operator for name in providers for operator in _ON_GPUS.get(name, ())}


def _entry(options: onnxruntime.SessionOptions, key: str) -> str:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return ""


def _set_entry(options: onnxruntime.SessionOptions, key: str, value: str) -> None:
    """The host logs a warning for each entry that is set again."""
    if _entry(options, key) != value:
        options.add_session_config_entry(key, value)


def _rewritten(
    source: str | bytes | None, options: onnxruntime.SessionOptions, spared: set[str]
) -> _native.SessionModel | None:
    """`None` for what is left to the stock class, which reports its faults."""
    if isinstance(source, str) and os.path.isfile(source):
        with open(source, "rb") as file:
            start = file.read(8)
    elif isinstance(source, bytes):
        start = source[:8]
    else:
        return None
    if start.endswith(b"ORTM"):
        return None
    options.register_custom_ops_library(_native.__file__)
    folder = _entry(options, _DATA_FOLDER) or None
    try:
        return _native.SessionModel(source, folder, sorted(spared))
    except _native.InvalidModel as error:
        raise _host.InvalidGraph(str(error)) from None
    except ValueError as error:
        warnings.warn(f"dftops leaves the model as it is: {error}", stacklevel=6)
        return None


def _as_file(
    model: _native.SessionModel, original: str | None, afterwards: contextlib.ExitStack
) -> str | None:
    """ONNX Runtime loads a file in a third of the memory that bytes take.

    A model that came as bytes may be secret, and never goes to a disk. The file has the original's
    name, which providers' caches go by.
    """
    if not original or (model.data_files and _HAS_DATA_FOLDER):
        return None
    try:
        folder = afterwards.enter_context(tempfile.TemporaryDirectory(prefix="dftops-"))
        model.move_to_file(path := os.path.join(folder, os.path.basename(original)))
    except OSError:
        if model.data_files:
            raise
        return None  # The system may be read-only.
    if model.data_folder:
        for name in {os.path.normpath(name).split("/")[0] for name in model.data_files}:
            os.symlink(model.data_folder / name, os.path.join(folder, name))
    return path
