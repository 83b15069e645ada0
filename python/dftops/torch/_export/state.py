"""Keeps the model, and the process, as the caller left them."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn


@contextlib.contextmanager
def attributes_restored(model: nn.Module) -> Iterator[None]:
    """Undoes assignments to the modules' attributes, such as those of caches."""
    saved = [(vars(module), dict(vars(module))) for module in model.modules()]
    for attributes, _ in saved:
        containers = {name: each for name, each in attributes.items() if type(each) in (dict, list)}
        attributes.update({name: copy.copy(each) for name, each in containers.items()})
    try:
        yield
    finally:
        for attributes, before in saved:
            attributes.clear()
            attributes.update(before)


@contextlib.contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """The model on the CPU and in evaluation mode, with copies of the tensors it may change."""
    copies: dict[int, Tensor] = {}

    def own(tensor: Tensor) -> Tensor:
        if not isinstance(tensor, nn.Parameter):
            return tensor.detach().to("cpu", copy=True)
        return tensor if tensor.is_cpu else nn.Parameter(tensor.cpu(), tensor.requires_grad)

    with attributes_restored(model), torch.no_grad(), torch.random.fork_rng(devices=[]):
        for module in model.modules():
            module.training = False
            for attributes in (vars(module), module._buffers, module._parameters):
                for name, each in list(attributes.items()):
                    if isinstance(each, Tensor):
                        if id(each) not in copies:
                            copies[id(each)] = own(each)
                        attributes[name] = copies[id(each)]  # type: ignore[assignment]
        yield


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """PyTorch's exporter warns of its own internals, and prints the graph when it fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)
