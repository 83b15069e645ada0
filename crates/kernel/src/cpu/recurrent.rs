//! The steps of an LSTM or a GRU along one sequence, in float32, with the usual activations.
//!
//! A step is too little work to repay the launches of a product and of several kernels.

use dftops_cpu::Engine;

use super::{Isa, math};

/// The outputs of a product that are summed side by side. They fill four of the widest vectors.
const PANEL_LEN: usize = 64;
/// The elements of a cache line.
const LINE_LEN: usize = 16;

/// The gates are in ONNX's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// Input, output, forget and candidate.
    Lstm,
    /// Update, reset and candidate. The reset gate scales the state before the candidate's
    /// product, or else that product.
    Gru { resets_product: bool },
}

/// One direction of a layer.
pub struct Recurrence {
    cell: Cell,
    isa: Isa,
    hidden_len: usize,
    gates: Panels,
    candidate: Panels,
    /// Of the candidate's product, in a GRU that resets that.
    candidate_bias: Vec<f32>,
}

impl Recurrence {
    /// `weights` has a row of `hidden_len` for each element of each gate.
    pub fn new(
        cell: Cell,
        weights: &[f32],
        candidate_bias: &[f32],
        hidden_len: usize,
        engine: Engine,
    ) -> Self {
        let (gates, candidate) = weights.split_at(weights.len() - hidden_len * hidden_len);
        let [gates, candidate] = [gates, candidate].map(|rows| Panels::new(rows, hidden_len));
        let isa = Isa::named(engine.simd.name());
        Self { cell, isa, hidden_len, gates, candidate, candidate_bias: candidate_bias.into() }
    }

    /// Each step brings its input's share of the gates, with the biases, and takes the new hidden
    /// state. `states` is the hidden state, followed in an LSTM by the cell's.
    pub fn run<'a>(
        &self,
        steps: impl Iterator<Item = (&'a [f32], &'a mut [f32])>,
        states: &mut [f32],
    ) {
        let len = self.hidden_len;
        let (hidden, memory) = states.split_at_mut(len);
        let mut gates = vec![0.0; (3 * len).next_multiple_of(PANEL_LEN)];
        let mut candidate = vec![0.0; len.next_multiple_of(PANEL_LEN)];
        let mut reset_hidden = vec![0.0; len];
        for (input, output) in steps {
            let (to_gates, to_candidate) = input.split_at(input.len() - len);
            self.isa.run(
                #[inline(always)]
                || {
                    self.gates.multiply(hidden, &mut gates);
                    join(&mut gates, to_gates, |own, given| 1.0 / (1.0 + math::exp(-own - given)));
                    let (first, second) = (&gates[..len], &gates[len..2 * len]);
                    if self.cell == (Cell::Gru { resets_product: false }) {
                        reset_hidden.copy_from_slice(hidden);
                        join(&mut reset_hidden, second, |state, reset| state * reset);
                        self.candidate.multiply(&reset_hidden, &mut candidate);
                    } else {
                        self.candidate.multiply(hidden, &mut candidate);
                    }
                    if self.cell == (Cell::Gru { resets_product: true }) {
                        join(&mut candidate, &self.candidate_bias, |own, bias| own + bias);
                        join(&mut candidate, second, |own, reset| own * reset);
                    }
                    join(&mut candidate, to_candidate, |own, given| math::tanh(own + given));
                    if self.cell == Cell::Lstm {
                        join(&mut candidate, first, |new, input_gate| new * input_gate);
                        join(memory, &gates[2 * len..], |old, forget_gate| old * forget_gate);
                        join(memory, &candidate, |old, new| old + new);
                        hidden.copy_from_slice(second);
                        join(hidden, memory, |output_gate, cell| output_gate * math::tanh(cell));
                    } else {
                        join(&mut candidate, first, |new, update| new * (1.0 - update));
                        join(hidden, first, |old, update| old * update);
                        join(hidden, &candidate, |old, new| old + new);
                    }
                },
            );
            output.copy_from_slice(hidden);
        }
    }
}

#[inline(always)]
fn join(targets: &mut [f32], others: &[f32], joined: impl Fn(f32, f32) -> f32) {
    for (target, &other) in targets.iter_mut().zip(others) {
        *target = joined(*target, other);
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column([f32; PANEL_LEN]);

/// A matrix as panels of [`PANEL_LEN`] rows, each stored column by column.
struct Panels(Vec<Column>);

impl Panels {
    fn new(matrix: &[f32], row_len: usize) -> Self {
        let panels = matrix.chunks(PANEL_LEN * row_len);
        let mut columns = vec![Column([0.0; PANEL_LEN]); panels.len() * row_len];
        for (panel, columns) in panels.zip(columns.chunks_mut(row_len)) {
            // Whole panels would not stay in the nearest cache, as their rows often share its sets.
            for (number, rows) in panel.chunks(LINE_LEN * row_len).enumerate() {
                for (at, column) in columns.iter_mut().enumerate() {
                    for (element, row) in
                        column.0[number * LINE_LEN..].iter_mut().zip(rows.chunks(row_len))
                    {
                        *element = row[at];
                    }
                }
            }
        }
        Self(columns)
    }

    /// `product` has room for whole panels.
    #[inline(always)]
    fn multiply(&self, vector: &[f32], product: &mut [f32]) {
        for (panel, product) in self.0.chunks(vector.len()).zip(product.as_chunks_mut().0) {
            let mut sums = [0.0; PANEL_LEN];
            for (column, &factor) in panel.iter().zip(vector) {
                for (sum, weight) in sums.iter_mut().zip(&column.0) {
                    *sum += weight * factor;
                }
            }
            *product = sums;
        }
    }
}
