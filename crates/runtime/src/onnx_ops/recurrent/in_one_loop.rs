//! The usual recurrent layer on the CPU. Each direction of each sequence is a loop on one thread.

use std::sync::Mutex;

use dftops_kernel::cpu::{Cell, Recurrence};

use super::{Kind, Layer};
use crate::{DataType, Error, Tensor, lock, ops};

/// A larger batch makes each step a matrix product that is worth its launch.
const MAX_BATCH: usize = 16;
/// Fewer steps do not repay rearranging the weights.
const MIN_STEPS: usize = 4;
/// Fewer multiplications in all do not repay waking a thread.
const MIN_SHARED_WORK: usize = 1 << 20;

impl Layer {
    fn cell(&self) -> Option<Cell> {
        match self.kind {
            Kind::Lstm { is_coupled: false } => Some(Cell::Lstm),
            Kind::Gru { resets_product } => Some(Cell::Gru { resets_product }),
            _ => None,
        }
    }

    pub(super) fn suits_one_loop(&self) -> bool {
        let is_usual = self.directions.iter().all(|direction| {
            direction.peepholes.is_none() && direction.activations.iter().all(|it| it.is_usual)
        });
        is_usual
            && self.cell().is_some()
            && self.device.is_host()
            && self.dtype == DataType::F32
            && (1..=MAX_BATCH).contains(&self.lens.len())
            && self.steps >= MIN_STEPS
    }

    pub(super) fn in_one_loop(&self) -> Result<Tensor, Error> {
        let (cell, [_, batch, rows, len]) = (self.cell().expect("it suits"), self.history_shape());
        let mut history = Tensor::zeros(self.dtype, &self.history_shape(), &self.device)?;
        let dense = self.directions.iter().map(|it| {
            let states = ops::concat(&it.states.iter().collect::<Vec<_>>(), 1)?;
            Ok([it.weights.contiguous()?, it.candidate_bias.contiguous()?, states])
        });
        let dense = dense.collect::<Result<Vec<_>, Error>>()?;
        let sequences = history.elements_mut::<f32>().chunks_exact_mut(rows * len);
        let sequences: Vec<_> = sequences.map(Mutex::new).collect();
        let recurrences: Vec<_> = dense.iter().map(|_| std::sync::OnceLock::new()).collect();

        dftops_cpu::Cpu::new().with_engine(|engine| {
            let task = |number: usize| {
                let (side, member) = (number / batch, number % batch);
                let (direction, [weights, bias, initial]) = (&self.directions[side], &dense[side]);
                let recurrence = recurrences[side].get_or_init(|| {
                    Recurrence::new(cell, weights.elements(), bias.elements(), len, engine)
                });
                let mut sequence = lock(&sequences[number]);
                let (outputs, states) = sequence.split_at_mut(self.steps * len);
                states
                    .copy_from_slice(&initial.elements()[member * states.len()..][..states.len()]);
                let given = direction.given.elements().chunks_exact(direction.given.shape()[2]);
                let steps = given.skip(member).step_by(batch).zip(outputs.chunks_exact_mut(len));
                let steps = steps.take(self.lens[member]);
                match direction.is_reversed {
                    true => recurrence.run(steps.rev(), states),
                    false => recurrence.run(steps, states),
                }
            };
            let work = (sequences.len() * self.steps).saturating_mul(dense[0][0].len());
            match engine.threads.filter(|_| work >= MIN_SHARED_WORK && sequences.len() > 1) {
                Some(threads) => threads.for_each(sequences.len(), &task),
                None => (0..sequences.len()).for_each(task),
            }
        })?;
        drop(sequences);
        Ok(history)
    }
}
