"""Solves small linear systems, real or complex, as a beamformer does. ONNX has no operator for it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from dftops.torch._export.errors import Unsupported

# The graph has a step for each row.
_MOST_ROWS = 64


def _eliminate(matrix: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """The solution and the determinant, by Gauss-Jordan elimination with partial pivoting."""
    size = matrix.shape[-1]
    if not isinstance(size, int) or size > _MOST_ROWS:
        raise Unsupported(f"the matrix must have a fixed size, of at most {_MOST_ROWS} rows")
    batch = torch.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])  # type: ignore[no-untyped-call]
    rows = torch.cat([each.expand(*batch, -1, -1) for each in (matrix, right)], -1)
    numbers = torch.arange(size).unsqueeze(-1)
    determinant = matrix.new_ones(batch)
    for step in range(size):
        # The columns that are done have been dropped.
        best = rows[..., step:, :1].abs().argmax(-2, keepdim=True) + step
        is_best, is_current = numbers == best, numbers == step
        pivot_row = (rows * is_best).sum(-2, keepdim=True)
        pivot = pivot_row[..., :1]
        determinant = determinant * torch.where(best == step, pivot, -pivot)[..., 0, 0]
        rows = torch.where(is_best, rows[..., step : step + 1, :], rows)
        scaled = pivot_row[..., 1:] / pivot
        rows = torch.where(is_current, scaled, rows[..., 1:] - rows[..., :1] * scaled)
    return rows, determinant


def _solve(matrix: Tensor, right: Tensor, *, left: bool = True) -> Tensor:
    if not left:
        return _solve(matrix.mT, right.mT).mT
    if right.dim() == 1 or (right.dim() == matrix.dim() - 1 and right.shape == matrix.shape[:-1]):
        return _eliminate(matrix, right.unsqueeze(-1))[0].squeeze(-1)
    return _eliminate(matrix, right)[0]


def _inverse(matrix: Tensor) -> Tensor:
    return _eliminate(matrix, torch.eye(matrix.shape[-1]).to(matrix.dtype))[0]


def _determinant(matrix: Tensor) -> Tensor:
    determinant = _eliminate(matrix, matrix[..., :1])[1]
    # A singular matrix has a pivot of 0, and the steps after it give NaN.
    is_singular = determinant.isnan() & ~matrix.isnan().any(-1).any(-1)
    return torch.where(is_singular, 0, determinant)


def _without_info(function: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    """For the `_ex` forms, whose second result is 0 unless the matrix is singular."""

    def call(matrix: Tensor, *args: Any, check_errors: bool = False, **kwargs: Any) -> Any:
        is_singular = _determinant(matrix) == 0
        return function(matrix, *args, **kwargs), is_singular.to(torch.int32)

    return call


_ATEN = torch.ops.aten
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    _ATEN.linalg_solve.default: _solve,
    _ATEN.linalg_solve_ex.default: _without_info(_solve),
    _ATEN.linalg_inv.default: _inverse,
    _ATEN.linalg_inv_ex.default: _without_info(_inverse),
    _ATEN.inverse.default: _inverse,
    _ATEN.linalg_det.default: _determinant,
    _ATEN.det.default: _determinant,
}
