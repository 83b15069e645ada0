"""Each operator that PyTorch's own table lists for complex tensors, on PyTorch's sample inputs."""

import pytest
import torch
from dftops.torch import ExportError, export
from exporting import assert_same, run
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

SAMPLES = 3
OPERATORS = {each.full_name: each for each in op_db if torch.cfloat in each.supported_dtypes("cpu")}
# By the start of their names. These are not functions of dense tensors that a file could hold.
NO_FUNCTIONS = (
    *("empty", "new_empty", "resize", "sparse", "to_sparse", "jiterator", "item", "_refs"),
    *("rand", "normal", "uniform", "nn.functional.feature_alpha_dropout.with_train"),
    *("nn.functional.dropout2d", "nn.functional.dropout3d", "bfloat16", "as_strided.partial_views"),
)
# Each must be refused by name, or by the check, for at least one of its samples.
REFUSED = """
    abs allclose argwhere as_strided_scatter cholesky_inverse cholesky_solve corrcoef cov equal
    geqrf linalg.cholesky_ex linalg.cond linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
    linalg.householder_product linalg.ldl_factor linalg.ldl_factor_ex linalg.ldl_solve
    linalg.lstsq linalg.lstsq.grad_oriented linalg.lu linalg.lu_factor linalg.lu_factor_ex
    linalg.lu_solve linalg.matrix_norm linalg.matrix_rank linalg.matrix_rank.hermitian
    linalg.matrix_sqrth linalg.norm.subgradients_at_zero linalg.pinv linalg.pinv.hermitian
    linalg.pinv.singular linalg.polar linalg.qr linalg.slogdet linalg.svd linalg.svdvals
    logcumsumexp logdet lu lu_solve lu_unpack matrix_exp narrow nn.functional.conv_transpose2d
    nn.functional.conv_transpose3d nn.functional.pad.replicate_negative nonzero_static norm.nuc
    ormqr pca_lowrank pinverse put scatter svd svd_lowrank triangular_solve
""".split()  # noqa: SIM905


def on_samples(operator):
    """One function of the complex tensors of several samples, and those tensors."""
    torch.manual_seed(0)
    samples = [
        (each.input, each.args, each.kwargs) for each in operator.sample_inputs("cpu", torch.cfloat)
    ]

    def is_full(sample):
        tensors = [x for x in pytree.tree_leaves(sample) if isinstance(x, torch.Tensor)]
        return all(x.numel() for x in tensors)

    samples = list(filter(is_full, samples))
    leaves, structure = pytree.tree_flatten(samples[:: -max(1, len(samples) // SAMPLES)][:SAMPLES])
    are_inputs = [isinstance(x, torch.Tensor) and x.is_complex() for x in leaves]

    def function(*inputs):
        given = iter(inputs)
        values = [
            next(given) if is_input else x for x, is_input in zip(leaves, are_inputs, strict=True)
        ]
        chosen = pytree.tree_unflatten(values, structure)
        return [operator.op(first, *args, **kwargs) for first, args, kwargs in chosen]

    return function, [x.clone() for x, is_input in zip(leaves, are_inputs, strict=True) if is_input]


@pytest.mark.sweep(most=10)
@pytest.mark.parametrize("name", [name for name in OPERATORS if not name.startswith(NO_FUNCTIONS)])
def test_it_matches_pytorch_or_is_known_to_be_refused(name, tmp_path):
    function, inputs = on_samples(OPERATORS[name])
    path = tmp_path / "model.onnx"
    if name in REFUSED:
        with pytest.raises(ExportError, match=r"cannot export (aten|prims|torch)\.|the file"):
            export(function, inputs, path)
        return
    export(function, inputs, path, check=False)
    expected = [torch.as_tensor(each) for each in pytree.tree_leaves(function(*inputs))]
    assert_same(run(path, *inputs), expected, limit=1e-4)
