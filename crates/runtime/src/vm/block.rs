//! Links the programs that are nested in a step.

use super::control::Flow;
use super::link::{Action, Code, Setting};
use crate::{Block, DataType, Device, Error, Len, MAX_NESTING, Program, Step, Tensor};

/// A step that runs blocks. Its inputs are its operands, and then each block's captures.
pub(super) struct Nested {
    pub flow: Flow,
    /// Of the step in its program.
    position: usize,
    /// In the order of their names in [`Flow::block_names`].
    pub blocks: Vec<LinkedBlock>,
}

pub(super) struct LinkedBlock {
    /// Its inputs are the parameters, and then the captures that are not constants.
    pub code: Code,
    pub parameters: usize,
    pub captures: usize,
    /// For each output, a stack of none of it.
    pub empty_stacks: Vec<Tensor>,
    /// As a loop's body: whether it never ends the loop.
    pub keeps_condition: bool,
}

impl Nested {
    pub fn unlinked(flow: Flow, position: usize) -> Self {
        Self { flow, position, blocks: Vec::new() }
    }

    /// `reads` has the slots of what `step` reads. Constants go into the blocks that capture them,
    /// and the slots that are still read are returned.
    fn linked(
        &self,
        step: &Step,
        reads: &[Option<usize>],
        constant: impl Fn(usize) -> Option<Tensor>,
        setting: Setting,
    ) -> Result<(Self, Vec<Option<usize>>), Error> {
        step.attributes.check_among(self.flow.attribute_names())?;
        let names = self.flow.block_names();
        if !step.blocks.keys().eq(names) {
            return Err(invalid!("it takes the graphs {names:?}"));
        } else if setting.depth > MAX_NESTING {
            return Err(Error::TooDeep);
        }
        let (operands, captured) = reads.split_at(step.inputs.len());
        let (mut reads, mut captured, mut blocks) =
            (operands.to_vec(), captured.iter(), Vec::new());
        for block in step.blocks.values() {
            let mut program = block.program.clone();
            let mut inputs: Vec<_> = block.parameters.iter().map(String::as_str).collect();
            for (name, &slot) in block.captures.iter().zip(&mut captured) {
                if let Some(tensor) =
                    constant(slot.ok_or_else(|| invalid!("a capture has no name"))?)
                {
                    program.constant(name, tensor);
                } else {
                    inputs.push(name);
                    reads.push(slot);
                }
            }
            let code = Code::nested(&program, &inputs, setting)?;
            blocks.push(LinkedBlock::new(block, code, inputs.len())?);
        }
        Ok((Self { blocks, ..*self }, reads))
    }
}

/// It follows the folding of constants, so that blocks can go on with them.
pub(super) fn link_blocks(
    code: &mut Code,
    program: &Program,
    inputs: usize,
    setting: Setting,
) -> Result<(), Error> {
    for at in 0..code.instructions.len() {
        let instruction = &code.instructions[at];
        if let Action::Nested(nested) = &instruction.action {
            let (step, constant) =
                (&program.steps[nested.position], |slot| code.constant(slot, inputs).cloned());
            let linked = nested.linked(step, &instruction.inputs, constant, setting);
            let (nested, reads) = linked.map_err(|error| error.in_step(&step.label))?;
            code.instructions[at].action = Action::Nested(nested.into());
            code.instructions[at].inputs = reads;
        }
    }
    Ok(())
}

impl LinkedBlock {
    fn new(block: &Block, code: Code, inputs: usize) -> Result<Self, Error> {
        let empty_stacks = (0..code.outputs.len()).map(|position| {
            let declared = block.declared_outputs.get(position).and_then(Option::as_ref);
            let lens = declared.and_then(|it| it.shape.as_ref()).into_iter().flatten();
            let lens = lens.map(|&len| if let Len::Fixed(len) = len { len } else { 0 });
            let shape: Vec<_> = [0].into_iter().chain(lens).collect();
            Tensor::unwritten(
                declared.map_or(DataType::F32, |it| it.dtype),
                &shape,
                &Device::host(),
            )
        });
        Ok(Self {
            parameters: block.parameters.len(),
            captures: inputs - block.parameters.len(),
            empty_stacks: empty_stacks.collect::<Result<_, _>>()?,
            keeps_condition: keeps_condition(&code, inputs),
            code,
        })
    }
}

/// Whether the first output is the second input, or is always true.
fn keeps_condition(code: &Code, inputs: usize) -> bool {
    const CONDITION: usize = 1;
    let Some(mut slot) = code.outputs.first().copied() else { return false };
    for step in code.instructions.iter().rev().filter(|step| step.function == "onnx.Identity") {
        if let ([Some(input)], true) = (&step.inputs[..], step.outputs == [Some(slot)]) {
            slot = *input;
        }
    }
    slot == CONDITION || code.constant(slot, inputs).is_some_and(|it| it.bytes() == Some(&[1]))
}
