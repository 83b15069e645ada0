"""The one conversion of a tensor argument. PyTorch keeps state that DLPack cannot express."""

import sys
from collections.abc import Callable
from typing import Any


def detached(x: Any) -> Any:
    """`x` in the same memory, outside autograd. It is an error if that loses a gradient."""
    if not _is_torch(x):
        return x
    torch = sys.modules["torch"]
    if _has_tangent(torch, x) or (x.requires_grad and torch.is_grad_enabled()):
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


def host_capsule(x: Any) -> Any:
    """The DLPack capsule of a plain tensor of floats on the CPU, or else `None`.

    The protocol's own methods take longer than a small transform.
    """
    torch = sys.modules.get("torch")
    if torch is None or type(x) is not torch.Tensor:
        return None
    if x.requires_grad or not x.is_cpu or x.layout is not torch.strided or x.is_neg():
        return None
    dtype = x.dtype
    has_plain_floats = not x.is_conj() if dtype.is_complex else dtype.is_floating_point
    if not has_plain_floats or dtype.itemsize == 1:
        return None
    return None if _has_tangent(torch, x) else torch.to_dlpack(x)


def is_pending(x: Any) -> bool:
    """Whether its memory lacks a negation or a conjugation that its values have."""
    return _is_torch(x) and bool(x.is_neg() or x.is_conj())


def _has_tangent(torch: Any, x: Any) -> bool:
    forward = torch.autograd.forward_ad
    # Outside `dual_level` no tensor has one.
    is_possible = getattr(forward, "_current_level", 0) >= 0
    return is_possible and forward.unpack_dual(x).tangent is not None


def _is_torch(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))
