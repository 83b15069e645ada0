//! `LSTM`, `GRU` and `RNN`.
//!
//! One matrix product gives the input's share of the gates at all times. The steps then follow one
//! another: as kernels on any device, or in the usual case on the CPU as one loop.

mod activation;
mod in_kernels;
mod in_one_loop;

use activation::Activation;
use dftops_kernel::Expr;

use super::arguments::{ints_of, sizes};
use super::{Arguments, Body, Operator, Outputs, Run, onnx};
use crate::{DataType, Device, Error, Tensor, ops};

pub(super) fn operators() -> Vec<Operator> {
    let layer = |name, inputs, own: &'static str, run: Run| {
        let shared =
            "activation_alpha activation_beta activations clip direction hidden_size layout";
        let mut operator = onnx(name, 3..=inputs, shared, Body::Kernels { data: inputs, run });
        operator.attributes.extend(own.split_whitespace());
        operator.reading_on_host(SEQUENCE_LENS)
    };
    vec![
        layer("GRU", 6, "linear_before_reset", |it| {
            run(it, Kind::Gru { resets_product: it.attributes.flag("linear_before_reset", false)? })
        }),
        layer("LSTM", 8, "input_forget", |it| {
            run(it, Kind::Lstm { is_coupled: it.attributes.flag("input_forget", false)? })
        }),
        layer("RNN", 6, "", |it| run(it, Kind::Plain)),
    ]
}

const SEQUENCE_LENS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    /// The reset gate scales the candidate's product, or else the state before that.
    Gru {
        resets_product: bool,
    },
    /// If its gates are coupled, it forgets as much as it takes in.
    Lstm {
        is_coupled: bool,
    },
}

impl Kind {
    /// The number of its gates, of its states, and its usual activations.
    fn parts(self) -> (usize, usize, &'static [&'static str]) {
        match self {
            Self::Plain => (1, 1, &["Tanh"]),
            Self::Gru { .. } => (3, 1, &["Sigmoid", "Tanh"]),
            Self::Lstm { .. } => (4, 2, &["Sigmoid", "Tanh", "Tanh"]),
        }
    }
}

/// A checked call. Its tensors are on one device, in float32 or float64.
struct Layer {
    kind: Kind,
    directions: Vec<Direction>,
    steps: usize,
    hidden_len: usize,
    /// The steps of each sequence of the batch.
    lens: Vec<usize>,
    dtype: DataType,
    device: Device,
}

struct Direction {
    is_reversed: bool,
    /// `[steps, batch, gates * hidden]`: the input's share of the gates, with the biases.
    given: Tensor,
    /// `[gates * hidden, hidden]`
    weights: Tensor,
    /// `[hidden]`: the bias of the last gate's product. It is in `given`, unless a GRU resets it.
    candidate_bias: Tensor,
    /// `[batch, hidden]` each: the hidden state, and an LSTM's cell.
    states: Vec<Tensor>,
    /// `[3 * hidden]`
    peepholes: Option<Tensor>,
    activations: Vec<Activation>,
}

fn run(it: &Arguments, kind: Kind) -> Outputs {
    let is_batch_first = it.attributes.flag("layout", false)?;
    let layer = Layer::new(it, kind, is_batch_first)?;
    // `[direction, batch, steps + states, hidden]`: the output of each step, then the last states.
    let history = if layer.suits_one_loop() { layer.in_one_loop() } else { layer.in_kernels() }?;
    let history = history.converted(it.tensor(0)?.dtype())?;

    let order = if is_batch_first { [1, 2, 0, 3] } else { [2, 0, 1, 3] };
    let outputs = history.sliced(2, 0, layer.steps, 1)?.permuted(&order);
    let states = (layer.steps..history.shape()[2]).map(|at| {
        let shape = [layer.directions.len(), layer.lens.len(), layer.hidden_len];
        let state = history.sliced(2, at, 1, 1)?.reshaped(&shape)?;
        if is_batch_first { state.permuted(&[1, 0, 2]) } else { Ok(state) }
    });
    [outputs].into_iter().chain(states).collect()
}

impl Layer {
    fn new(it: &Arguments, kind: Kind, is_batch_first: bool) -> Result<Self, Error> {
        let (x, recurrent) = (it.tensor(0)?, it.tensor(2)?);
        let (&[first, second, input_len], &[_, _, hidden_len]) = (x.shape(), recurrent.shape())
        else {
            return Err(invalid!("X and R need 3 axes each, but are {x} and {recurrent}"));
        };
        if !x.dtype().is_float() {
            return Err(Error::DType { expected: DataType::F32, got: x.dtype() });
        } else if it.attributes.int("hidden_size")?.is_some_and(|len| len != hidden_len as i64) {
            return Err(invalid!("hidden_size is not the last length of R, which is {recurrent}"));
        }
        let (steps, batch) = if is_batch_first { (second, first) } else { (first, second) };
        let reversals: &[_] =
            match it.attributes.choice("direction", &["forward", "reverse", "bidirectional"])? {
                "forward" => &[false],
                "reverse" => &[true],
                _ => &[false, true],
            };
        let ((gates, states, usual), count) = (kind.parts(), reversals.len());
        let gates_len = hidden_len.saturating_mul(gates);
        let dtype = if x.dtype() == DataType::F64 { DataType::F64 } else { DataType::F32 };
        let device = x.device().clone();

        let input = |position: usize, name: &str, shape: &[usize]| match it.optional(position) {
            Some(given) if (given.shape(), given.dtype()) == (shape, x.dtype()) => {
                given.converted(dtype)
            }
            Some(given) => {
                let expected = crate::ShapeText(shape);
                Err(invalid!("{name} must be {expected} {}, but is {given}", x.dtype()))
            }
            None => ops::scalar(dtype, 0.0)?.to(&device)?.broadcast_to(shape),
        };
        let by_time = |position, name, [outer, len]: [usize; 2]| match is_batch_first {
            true => input(position, name, &[batch, outer, len])?.permuted(&[1, 0, 2]),
            false => input(position, name, &[outer, batch, len]),
        };
        it.tensor(1)?;
        let rows = by_time(0, "X", [steps, input_len])?.reshaped(&[steps * batch, input_len])?;
        let weights = input(1, "W", &[count, gates_len, input_len])?;
        let recurrent = input(2, "R", &[count, gates_len, hidden_len])?;
        let biases = input(3, "B", &[count, 2 * gates_len])?;
        let initial = [(5, "initial_h"), (6, "initial_c")].into_iter().take(states);
        let initial = initial.map(|(position, name)| by_time(position, name, [count, hidden_len]));
        let initial = initial.collect::<Result<Vec<_>, _>>()?;
        let peepholes =
            it.optional(7).map(|_| input(7, "P", &[count, 3 * hidden_len])).transpose()?;
        let activations = Activation::all(it.attributes, usual, count)?;

        let direction = |(number, &is_reversed): (usize, &bool)| {
            let own = |all: &Tensor| all.sliced(0, number, 1, 1)?.reshaped(&all.shape()[1..]);
            let bias = |start, len| own(&biases)?.sliced(0, start, len, 1);
            let mut late_bias = bias(gates_len, gates_len)?;
            if kind == (Kind::Gru { resets_product: true }) {
                let of_gates = bias(gates_len, gates_len - hidden_len)?;
                late_bias = ops::padded(&of_gates, &[[0, hidden_len]], &ops::scalar(dtype, 0.0)?)?;
            }
            let product = ops::matmul(&rows, &own(&weights)?.permuted(&[1, 0])?)?;
            let sum = Expr::input(0) + (Expr::input(1) + Expr::input(2));
            let given = ops::map("gate_bias", sum, &[&product, &bias(0, gates_len)?, &late_bias])?;
            Ok(Direction {
                is_reversed,
                given: given.reshaped(&[steps, batch, gates_len])?,
                weights: own(&recurrent)?,
                candidate_bias: bias(2 * gates_len - hidden_len, hidden_len)?,
                states: initial.iter().map(own).collect::<Result<_, _>>()?,
                peepholes: peepholes.as_ref().map(own).transpose()?,
                activations: activations[number * usual.len()..][..usual.len()].into(),
            })
        };
        if hidden_len == 0 {
            return Err(Error::out_of_range("hidden_size", "at least 1", 0));
        }
        let directions =
            reversals.iter().enumerate().map(direction).collect::<Result<_, Error>>()?;
        let lens = sequence_lens(it, batch, steps)?;
        Ok(Self { kind, directions, steps, hidden_len, lens, dtype, device })
    }

    fn history_shape(&self) -> [usize; 4] {
        [self.directions.len(), self.lens.len(), self.steps + self.kind.parts().1, self.hidden_len]
    }
}

fn sequence_lens(it: &Arguments, batch: usize, steps: usize) -> Result<Vec<usize>, Error> {
    let whole = Tensor::from_slice(&[steps as i64], &[1])?.broadcast_to(&[batch])?;
    let lens = sizes("sequence_lens", &ints_of(it.optional(SEQUENCE_LENS).unwrap_or(&whole))?)?;
    if lens.len() != batch || lens.iter().any(|&len| len > steps) {
        return Err(invalid!("sequence_lens needs {batch} lengths, each of at most {steps}"));
    }
    Ok(lens)
}
