"""Solves small linear systems, real or complex, as in a beamformer. ONNX has no such operator."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from dftops.torch._export.errors import Unsupported

# The graph has a step for each row.
_MAX_ROWS = 64


def _rows(matrix: Tensor) -> int:
    size = matrix.shape[-1]
    if not isinstance(size, int) or size > _MAX_ROWS:
        raise Unsupported(f"the matrix must have a fixed size, of at most {_MAX_ROWS} rows")
    return size


def _eliminate(matrix: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """The solution and the determinant, by Gauss-Jordan elimination with partial pivoting."""
    size = _rows(matrix)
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


def _solve_triangular(
    matrix: Tensor, right: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    triangle = matrix.triu(int(unitriangular)) if upper else matrix.tril(-int(unitriangular))
    triangle = triangle + torch.eye(matrix.shape[-1]) if unitriangular else triangle
    return _eliminate(triangle, right)[0] if left else _eliminate(triangle.mT, right.mT)[0].mT


def _cholesky(matrix: Tensor, *, upper: bool = False) -> Tensor:
    """Each step takes a column of the factor, and subtracts its outer product from the rest."""
    rest, columns = matrix.mH if upper else matrix, []
    for step in range(_rows(matrix)):
        column = rest[..., :1] / rest[..., :1, :1].real.sqrt()
        rest = rest[..., 1:, 1:] - column[..., 1:, :] * column[..., 1:, :].mH
        columns.append(torch.constant_pad_nd(column, [0, 0, step, 0]))
    lower = torch.cat(columns, -1)
    return lower.mH.resolve_conj() if upper else lower


def _without_info(function: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    """For the `_ex` forms, whose second result is 0 unless the matrix is singular."""

    def call(matrix: Tensor, *args: Any, check_errors: bool = False, **kwargs: Any) -> Any:
        result = function(matrix, *args, **kwargs)
        is_singular = ~result.isfinite().reshape(*matrix.shape[:-2], -1).all(-1)
        return result, is_singular.to(torch.int32)

    return call


_ATEN = torch.ops.aten
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    _ATEN.linalg_solve.default: _solve,
    _ATEN.linalg_solve_ex.default: _without_info(_solve),
    _ATEN.linalg_solve_triangular.default: _solve_triangular,
    _ATEN.linalg_cholesky.default: _cholesky,
    _ATEN.linalg_inv.default: _inverse,
    _ATEN.linalg_inv_ex.default: _without_info(_inverse),
    _ATEN.inverse.default: _inverse,
    _ATEN.linalg_det.default: _determinant,
    _ATEN.det.default: _determinant,
}
