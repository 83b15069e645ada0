//! A recurrent layer as a product and a few kernels for each step.

use dftops_kernel::Expr;

use super::{Direction, Kind, Layer};
use crate::tensor::Draft;
use crate::{DataType, Error, Tensor, ops};

impl Layer {
    pub(super) fn in_kernels(&self) -> Result<Tensor, Error> {
        let mut history = Draft::new(self.dtype, &self.history_shape(), &self.device)?;
        let (batch, shortest) = (self.lens.len(), self.lens.iter().copied().min());
        let Some(shortest) = shortest else { return Ok(history.finished()) };
        let zero = ops::scalar(self.dtype, 0.0)?;
        for (number, direction) in self.directions.iter().enumerate() {
            let mut note = |at: usize, state: &Tensor| {
                let state = state.reshaped(&[1, batch, 1, self.hidden_len])?;
                history.write(&state, |whole| whole.sliced(0, number, 1, 1)?.sliced(2, at, 1, 1))
            };
            let mut states = direction.states.clone();
            for step in 0..self.steps {
                let time = if direction.is_reversed { self.steps - 1 - step } else { step };
                let given = &direction.given;
                let given = given.sliced(0, time, 1, 1)?.reshaped(&given.shape()[1..])?;
                let next = self.step(direction, &given, &states)?;
                if time < shortest {
                    note(time, &next[0])?;
                    states = next;
                    continue;
                }
                // A sequence that has ended gives zeros, and keeps its states.
                let flags = self.lens.iter().map(|&len| f64::from(time < len));
                let goes_on = Tensor::from_values(DataType::Bool, &[batch, 1], flags)?;
                let chosen = |(new, old): (&Tensor, &Tensor)| {
                    let choice = Expr::input(0).select(Expr::input(1), Expr::input(2));
                    ops::map("sequence_mask", choice, &[&goes_on, new, old])
                };
                note(time, &chosen((&next[0], &zero))?)?;
                states = next.iter().zip(&states).map(chosen).collect::<Result<_, _>>()?;
            }
            for (at, state) in (self.steps..).zip(&states) {
                note(at, state)?;
            }
        }
        Ok(history.finished())
    }

    /// The next states.
    fn step(
        &self,
        direction: &Direction,
        given: &Tensor,
        states: &[Tensor],
    ) -> Result<Vec<Tensor>, Error> {
        let (len, hidden, activations) = (self.hidden_len, &states[0], &direction.activations);
        // Of the gates from `first` on, which lie along the last axis.
        let part = |gates: &Tensor, first: usize, count: usize| {
            gates.sliced(gates.shape().len() - 1, first * len, count * len, 1)
        };
        let weights = direction.weights.permuted(&[1, 0])?;
        let product = |state, first, count| ops::matmul(state, &part(&weights, first, count)?);
        let [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5].map(Expr::input);
        let sum = a.clone() + &b;

        match self.kind {
            Kind::Plain => {
                let inputs = [given, &product(hidden, 0, 1)?];
                Ok(vec![ops::map("rnn", activations[0].of_gate(sum), &inputs)?])
            }
            Kind::Gru { resets_product } => {
                let own = product(hidden, 0, if resets_product { 3 } else { 2 })?;
                let inputs = [&part(given, 0, 2)?, &part(&own, 0, 2)?];
                let gates = ops::map("gru_gates", activations[0].of_gate(sum.clone()), &inputs)?;
                let (update, reset) = (part(&gates, 0, 1)?, part(&gates, 1, 1)?);
                let own = if resets_product {
                    let inputs = [&part(&own, 2, 1)?, &direction.candidate_bias, &reset];
                    ops::map("gru_reset", sum.clone() * &c, &inputs)?
                } else {
                    product(&ops::map("gru_reset", a * b, &[hidden, &reset])?, 2, 1)?
                };
                let next = (1.0 - c.clone()) * activations[1].of_gate(sum) + c * d;
                Ok(vec![ops::map("gru", next, &[&part(given, 2, 1)?, &own, &update, hidden])?])
            }
            Kind::Lstm { is_coupled } => {
                let gates = ops::map("lstm_gates", sum, &[given, &product(hidden, 0, 4)?])?;
                let gate = |number| part(&gates, number, 1);
                let peephole =
                    |number| direction.peepholes.iter().map(move |all| part(all, number, 1));
                // In both kernels the cell comes first, and any peepholes last.
                let opened = |gate: Expr, peephole: Expr| match direction.peepholes {
                    Some(_) => activations[0].of_gate(gate + peephole * &a),
                    None => activations[0].of_gate(gate),
                };
                let taken = opened(b.clone(), e);
                let candidate = taken.clone() * activations[1].of_gate(c.clone());
                let (cell, peepholes) = match is_coupled {
                    true => ((1.0 - taken) * &a + candidate, 1),
                    false => (opened(d.clone(), f) * &a + candidate, 2),
                };
                let inputs = [Ok(states[1].clone()), gate(0), gate(3), gate(2)].into_iter();
                let inputs = inputs.chain(peephole(0).chain(peephole(2)).take(peepholes));
                let cell = run("lstm_cell", cell, inputs)?;
                let hidden = opened(b, c) * activations[2].of(a.clone());
                let inputs = [Ok(cell.clone()), gate(1)].into_iter().chain(peephole(1));
                Ok(vec![run("lstm", hidden, inputs)?, cell])
            }
        }
    }
}

/// A kernel, on as many of `inputs` as it reads.
fn run(
    name: &str,
    expr: Expr,
    inputs: impl Iterator<Item = Result<Tensor, Error>>,
) -> Result<Tensor, Error> {
    let kernel = dftops_kernel::Kernel::new(name, expr)?;
    let inputs = inputs.take(kernel.input_count()).collect::<Result<Vec<_>, _>>()?;
    ops::run(&kernel, &inputs.iter().collect::<Vec<_>>())
}
