"""The one conversion of a tensor argument. PyTorch keeps state that DLPack cannot express."""

import sys
from collections.abc import Callable
from typing import Any


def detached(x: Any) -> Any:
    """`x` in the same memory, outside autograd. It is an error if that loses a gradient."""
    if not _is_torch(x):
        return x
    torch = sys.modules["torch"]
    has_tangent = torch.autograd.forward_ad.unpack_dual(x).tangent is not None
    if has_tangent or (x.requires_grad and torch.is_grad_enabled()):
        raise RuntimeError(
            "this call would lose a tensor's gradient; use dftops.torch, which keeps it, "
            "or pass tensor.detach(), or call under torch.no_grad()"
        )
    return x.detach() if x.requires_grad else x


def readable(x: Any) -> Any:
    """`x` with memory that holds its values. A pending negation or conjugation costs a copy."""
    return detached(x).resolve_conj().resolve_neg() if _is_torch(x) else x


def write(out: Any, fill: Callable[[Any], None]) -> None:
    """Gives `out` the values that `fill` writes into the memory of its argument."""
    target = readable(out)
    fill(target)
    if not _is_torch(out):
        return
    if is_pending(out):
        out.detach().copy_(target)
    elif not out.is_inference():
        # Autograd then refuses a backward pass that needs the old values.
        sys.modules["torch"].autograd.graph.increment_version(out)


def is_pending(x: Any) -> bool:
    """Whether its memory lacks a negation or a conjugation that its values have."""
    return _is_torch(x) and bool(x.is_neg() or x.is_conj())


def _is_torch(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))
