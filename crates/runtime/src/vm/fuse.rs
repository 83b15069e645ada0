//! Makes one kernel of each chain of elementwise steps.

use std::collections::{BTreeSet, HashMap};

use dftops_kernel::{Expr, Kernel, MAX_INPUTS};

use super::link::{Action, Code, Instruction};
use crate::Error;
use crate::onnx_ops::{Body, Operands};

/// Bounds a kernel's registers, and the time that fusing takes.
const MAX_FUSED_SIZE: usize = 96;

/// Elementwise steps as one expression.
struct FusedSteps {
    expr: Expr,
    /// The slots of its inputs.
    reads: Vec<usize>,
    /// The positions of its steps.
    steps: Vec<usize>,
}

/// A step joins its reader if it has no other. Arithmetic on shapes is kept apart from the data:
/// fused, it would be done again for each element, and in types that a GPU may lack.
pub(super) fn fuse(code: &mut Code, inputs: usize) -> Result<(), Error> {
    let is_data = data_slots(code, inputs);
    let mut readers = vec![BTreeSet::new(); code.slots.len()];
    for (position, step) in code.instructions.iter().enumerate() {
        step.inputs.iter().flatten().for_each(|&slot| _ = readers[slot].insert(position));
    }
    code.outputs.iter().for_each(|&slot| _ = readers[slot].insert(usize::MAX));

    let mut chains = HashMap::<usize, FusedSteps>::new();
    for (position, step) in code.instructions.iter().enumerate() {
        let chain =
            FusedSteps::of(code, inputs, position).map_err(|error| error.in_step(&step.label))?;
        let (Some(mut chain), &[Some(output)]) = (chain, &step.outputs[..]) else { continue };
        while let Some((slot, joined)) = chain.reads.iter().find_map(|&slot| {
            let is_ours = readers[slot].iter().all(|reader| chain.steps.contains(reader));
            let earlier =
                chains.get(&slot).filter(|_| is_ours && is_data[slot] == is_data[output])?;
            Some((slot, chain.after(earlier, slot)?))
        }) {
            chains.remove(&slot);
            chain = joined;
        }
        chains.insert(output, chain);
    }
    // The steps that a chain has taken in are now unread.
    for chain in chains.into_values() {
        chain.replace_last_step(&mut code.instructions)?;
    }
    Ok(())
}

/// Which slots depend on the elements of an input, and not only on its shape.
fn data_slots(code: &Code, inputs: usize) -> Vec<bool> {
    let mut is_data: Vec<_> = (0..code.slots.len()).map(|slot| slot < inputs).collect();
    for step in
        code.instructions.iter().filter(|it| !matches!(it.action.body(), Some(Body::Shape(_))))
    {
        let reads_data = step
            .inputs
            .iter()
            .take(step.action.data_inputs().max(1))
            .flatten()
            .any(|&slot| is_data[slot]);
        step.outputs.iter().flatten().for_each(|&slot| is_data[slot] = reads_data);
    }
    is_data
}

/// The input that `slot` is, among `reads`, to which it is added if need be.
fn input_for(reads: &mut Vec<usize>, slot: usize) -> Expr {
    if !reads.contains(&slot) {
        reads.push(slot);
    }
    Expr::input(reads.iter().take_while(|&&read| read != slot).count())
}

impl FusedSteps {
    /// The step at `position` alone, with scalar constants written in.
    fn of(code: &Code, inputs: usize, position: usize) -> Result<Option<Self>, Error> {
        let (step, mut reads) = (&code.instructions[position], Vec::new());
        let Some(Body::Elementwise(formula)) =
            step.action.body().filter(|_| step.inputs.len() <= MAX_INPUTS)
        else {
            return Ok(None);
        };
        let mut operand = |slot: usize| {
            let number = code
                .constant(slot, inputs)
                .filter(|it| it.shape().is_empty() && it.dtype().is_float());
            let literal = number
                .and_then(|it| Some(Expr::from(it.dtype().decode(it.bytes()?)).cast(it.dtype())));
            literal.unwrap_or_else(|| input_for(&mut reads, slot))
        };
        let inputs = step.inputs.iter().map(|slot| slot.map(&mut operand)).collect();
        let expr = formula(&Operands { inputs, attributes: &step.attributes })?;
        Ok(Some(Self { expr, reads, steps: vec![position] }))
    }

    /// This chain with `earlier` in the place of `slot`, if that is not too large.
    fn after(&self, earlier: &Self, slot: usize) -> Option<Self> {
        let mut reads = Vec::new();
        let inner: Vec<_> = earlier.reads.iter().map(|&read| input_for(&mut reads, read)).collect();
        let argument = |&read: &usize| {
            if read == slot { earlier.expr.of(&inner) } else { input_for(&mut reads, read) }
        };
        let expr = self.expr.of(&self.reads.iter().map(argument).collect::<Vec<_>>());
        let steps = [&earlier.steps[..], &self.steps].concat();
        let is_small = reads.len() <= MAX_INPUTS && expr.size().max(steps.len()) <= MAX_FUSED_SIZE;
        is_small.then_some(Self { expr, reads, steps })
    }

    fn replace_last_step(mut self, instructions: &mut [Instruction]) -> Result<(), Error> {
        self.steps.sort_unstable();
        let (first, last) = (self.steps[0], self.steps[self.steps.len() - 1]);
        let names = self
            .steps
            .iter()
            .map(|&at| instructions[at].function.rsplit('.').next().unwrap_or_default());
        let names: Vec<_> = names.collect();
        let kernel = Kernel::new(&format!("{:.48}", names.join("_").to_lowercase()), self.expr)?;
        if first != last {
            let label =
                format!("{} to {}, fused", instructions[first].label, instructions[last].label);
            let function = names.join("+");
            (instructions[last].label, instructions[last].function) = (label, function);
        }
        instructions[last].action = Action::Kernel(kernel);
        instructions[last].inputs = self.reads.into_iter().map(Some).collect();
        Ok(())
    }
}
