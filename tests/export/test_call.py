"""The arguments of `export`, what it leaves alone, its assertions, its check and its errors."""

import dataclasses
import inspect
import logging
import re
import warnings

import onnx
import pytest
import torch
from dftops.torch import ExportError, export
from dftops.torch._export import writing
from exporting import FREE, assert_exports, assert_same, noise, run
from torch import fft, nn
from torch.export import Dim

X = noise(2, 8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def line_of(function, text):
    """A pattern for the place of the line that holds the text."""
    lines, first = inspect.getsourcelines(function)
    (offset,) = (at for at, line in enumerate(lines) if text in line)
    return rf'test_call\.py", line {first + offset}, in {function.__name__}\n.*{re.escape(text)}'


def declared(values):
    return {
        each.name: [axis.dim_param or axis.dim_value for axis in each.type.tensor_type.shape.dim]
        for each in values
    }


@dataclasses.dataclass
class Result:
    spectrum: torch.Tensor
    nothing: None
    energy: torch.Tensor


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = nn.Parameter(noise(2, 1, dtype=torch.cfloat))
        self.register_buffer("offset", noise(2, 1, dtype=torch.cfloat).conj())

    def forward(self, pair, power, *, mask):
        z = fft.fft(pair["x"] + pair["z"]) * self.gains + self.offset
        return Result(z * mask, None, z.abs() ** power)


def test_nested_arguments_names_and_complex_tensors_at_both_ends(path):
    def arguments(n):
        return {"x": noise(2, n), "z": noise(2, n, dtype=torch.cfloat).conj()}, noise(n)

    model, (pair, mask), half = Nested(), arguments(6), Dim("half")
    shapes = {"pair": {"x": {1: 2 * half}, "z": {-1: 2 * half}}, "power": None, "mask": [2 * half]}
    names = {"input_names": ["signal"], "output_names": ["spectrum", "energy"]}
    export(model, (pair, 2), path, kwargs={"mask": mask}, dynamic_shapes=shapes, **names)
    graph = onnx.load(path).graph
    inputs = {"signal": [2, "2*half"], "pair_z": [2, "2*half", 2], "mask": ["2*half"]}
    assert declared(graph.input) == inputs
    assert list(declared(graph.output)) == ["spectrum", "energy"]
    assert {"gains", "offset"} <= {each.name for each in graph.initializer}
    pair, mask = arguments(10)
    expected = model(pair, 2, mask=mask)
    assert_same(run(path, pair, mask), [expected.spectrum, expected.energy])


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout())
        self.register_buffer("calls", torch.zeros(()))
        self.cache, self.seen = None, []

    def forward(self, x):
        self.calls += 1
        self.cache = torch.rand(3)
        self.seen.append(1)
        return fft.rfft(self.layers(x.mul_(2)))


def test_the_model_its_inputs_and_the_process_stay_as_they_were(path):
    def state():
        tensors = [*model.state_dict().values(), x, torch.get_rng_state()]
        flags = [each.training for each in model.modules()]
        flags += [each.requires_grad for each in model.parameters()]
        process = torch.is_grad_enabled(), logging.root.manager.disable, list(warnings.filters)
        return [each.tolist() for each in tensors], flags, process, model.cache, list(model.seen)

    model, x = Stateful(), X.clone()
    model.layers[1].eval()
    export(fft.rfft, x, path)  # The first export imports packages, which add filters of warnings.
    before = state()
    export(model, x, path, dynamic_shapes=({0: "batch"},))
    export(lambda x: model(x).real, x, path.with_name("real.onnx"))
    assert state() == before
    assert len(list(path.parent.iterdir())) == 2
    assert_same(run(path, x), model.eval()(x.clone()))


def test_assertions_and_questions_about_constants_do_not_stop_it(path):
    def function(x):
        z = fft.rfft(x)
        assert (z.abs() > 0).all(), f"the least is {z.abs().min()}"
        assert not z.isnan().any() and -100 < float(x.min()) <= x.max().item()
        assert torch.allclose(fft.irfft(z, x.shape[-1]), x, atol=1e-4)
        if x.max() > 100 or x.min() < -100:
            message = "out of range"
            raise ValueError(message)
        if x.max() > 1:
            print("the signal clips at", x.max())
        return z * 2 if torch.hann_window(4).sum() > 1 else z

    assert_exports(function, path, [X], [noise(3, 11)])


def test_an_assertion_needs_no_source(path):
    scope = {}
    exec("def f(x):\n for _ in 'ab':\n  assert x.sum() < 99 or x.sum() > 0\n return x * 1j", scope)
    assert_exports(scope["f"], path, [X])


def branches(x):
    if x.sum() > 0:
        x = -x
    assert x.sum() <= 0
    return fft.rfft(x)


def branches_on_a_filled_constant(x):
    sums = torch.zeros(2)
    sums[0] = x.sum()
    return x if sums.sum() > 0 else -x


def has_no_rule(x):
    z = fft.fft(x)[:, :2]
    return torch.linalg.eigvals(z)


def has_no_onnx_operator(x):
    y = fft.rfft(x).real
    return torch.special.zeta(y.abs() + 2, 1)


def fixes_a_size(x):
    y = fft.fft(x)
    return y[:, : int(x.shape[1]) // 2]


def differs_when_exported(x):
    z = fft.rfft(x).exp()
    z = z * (1.01 if torch.compiler.is_exporting() else 1)
    return fft.irfft(z).sin()


def differs_at_odd_sizes(x):
    if x.shape[1] % 2:
        x = x.flip(1)
    return fft.rfft(x)


ERRORS = {
    branches: (r"__bool__: .* depends on a tensor's values", "if x.sum()"),
    branches_on_a_filled_constant: ("depends on a tensor's values", "sums.sum()"),
    has_no_rule: (r"cannot export aten\.\w*eig", "eigvals"),
    has_no_onnx_operator: (r"cannot export \w+\.\w*zeta", "zeta"),
    fixes_a_size: ("axis 1 of x cannot be free", "int(x.shape[1])"),
    differs_when_exported: (r"differs by .*\nIt begins at torch.Tensor.mul", "1.01"),
    differs_at_odd_sizes: (r"\[2, 11\].*\nIt begins where PyTorch calls .*flip", "flip"),
}


@pytest.mark.parametrize("function", ERRORS, ids=lambda function: function.__name__)
def test_an_error_names_the_operation_and_the_line_and_keeps_the_old_file(function, path):
    message, text = ERRORS[function]
    path.write_text("old")
    with pytest.raises(ExportError, match=f"(?s){message}.*{line_of(function, text)}"):
        export(function, X, path, dynamic_shapes=({1: FREE},))
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_an_example_of_zeros_does_not_hide_a_difference(path):
    with pytest.raises(ExportError, match="differs by"):
        export(lambda x: x * (1 + torch.compiler.is_exporting()), torch.zeros(3), path)


def phase(x):
    """The first frame is symmetric, so rounding decides between pi and -pi in its bins."""
    return torch.stft(x, 64, window=torch.hann_window(64), return_complex=True).angle()


@pytest.mark.filterwarnings("error:output")
def test_jumps_of_a_phase_are_no_difference_and_hide_none(path):
    export(phase, x := noise(2, 4000), path)
    with pytest.raises(ExportError, match="differs by"):
        export(lambda x: phase(x) + 2 * torch.compiler.is_exporting(), x, path)


def test_randomness_that_cannot_be_repeated_is_told(path):
    with pytest.warns(UserWarning, match="output 0 could not be checked: it is random"):
        export(lambda x: fft.rfft(x * torch.bernoulli(x.sigmoid())), noise(8, 64), path)


def test_a_seeded_draw_is_not_taken_for_a_random_one(path):
    with pytest.raises(ExportError, match=r"(torch|aten)\.randn"):
        export(lambda x: x * noise(8), X, path)


def test_bfloat16_is_checked(path):
    layer, x = nn.Linear(8, 8, dtype=torch.bfloat16), X.bfloat16()
    export(lambda x: fft.rfft(layer(x).float()).abs().bfloat16(), x, path, target="tensorrt")
    assert onnx.load(path).graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
    with pytest.raises(ExportError, match="differs by"):
        export(lambda x: layer(x) + torch.compiler.is_exporting(), x, path)


@pytest.mark.parametrize("options", [{"check": False}, {"tolerance": 0.9}], ids=str)
def test_the_check_can_be_waived_or_widened(options, path):
    export(differs_when_exported, X / 4, path, **options)
    assert path.exists()


def test_a_bound_on_a_free_size_is_told(path):
    with pytest.warns(UserWarning, match="only while axis 1 of x is at most 500"):
        export(lambda x: x * 1j if x.shape[1] <= 500 else x, X, path, dynamic_shapes=({1: FREE},))


def test_a_cache_of_the_longest_input_does_not_bound_the_file(path):
    class Caching(nn.Module):
        turns = torch.empty(0)

        def forward(self, x):
            if x.shape[1] > self.turns.shape[0]:
                self.turns = torch.exp(1j * torch.arange(x.shape[1]))
            return x * self.turns[: x.shape[1]]

    (model := Caching())(X)
    assert_exports(model, path, [X], [noise(2, 30)])


def test_a_recurrent_layer_keeps_a_free_length(path):
    class Masker(nn.Module):
        def __init__(self):
            super().__init__()
            self.memory = nn.LSTM(5, 5, batch_first=True)

        def enhance(self, x):
            z = torch.stft(x, 8, window=torch.hann_window(8), return_complex=True).mT
            return z * self.memory(z.abs())[0]

    assert_exports(Masker().enhance, path, [noise(2, 20)], [noise(2, 33)])


def test_both_branches_of_a_cond_may_be_complex(path):
    def function(x):
        return torch.cond(x.sum() > 0, lambda z: z * 1j, lambda z: fft.ifft(z), (fft.fft(x),))

    assert_exports(function, path, [X.abs()], [-X.abs()])


def test_a_large_model_has_its_weights_beside_it(path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 1000)
    layer = nn.Linear(8, 300, dtype=torch.cfloat)
    export(layer, z := fft.fft(X), path)
    assert sorted(each.name for each in path.parent.iterdir()) == ["model.onnx", "model.onnx.data"]
    assert_same(run(path, z), layer(z))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "tensorflow"}, "the target must be"),
        ({"opset_version": 11}, "must be 17 or more"),
        ({"dynamic_shapes": {"y": {0: "n"}}}, r"for the arguments \['x'\]"),
        ({"dynamic_shapes": ({2: "n"},)}, "which has 2 axes"),
        ({"output_names": ["x"]}, "different names"),
    ],
    ids=str,
)
def test_a_wrong_argument_is_named(options, message, path):
    with pytest.raises(ValueError, match=message):
        export(lambda x: fft.rfft(x), X, path, **options)
