//! From a program to instructions: names become slots and functions, constants are folded, and
//! each slot learns its last use.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use dftops_kernel::Kernel;
use dftops_kernel::cpu::HAS_DIRECT_PRODUCTS;

use super::block::{Nested, link_blocks};
use super::control::Flow;
use super::fuse::fuse;
use super::layer::Layer;
use super::{absorb, normalisation, order};
use crate::onnx_ops::{self, Attributes, Body, Operator, Place};
use crate::program::Step;
use crate::{Device, Error, Function, Program, Tensor, registry};

pub type Finder<'a> = &'a dyn Fn(&str) -> Result<Option<Function>, Error>;

/// What a program is linked for.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub device: &'a Device,
    pub find: Finder<'a>,
    /// How many blocks lie around it.
    pub depth: usize,
}

#[derive(Default)]
pub(super) struct Code {
    /// The constant in each, if any. The inputs have the first, and each slot is written once.
    pub slots: Vec<Option<Tensor>>,
    /// For each constant, its copy on the device, once a step has needed it.
    pub uploads: Vec<OnceLock<Tensor>>,
    pub instructions: Vec<Instruction>,
    pub outputs: Vec<usize>,
}

pub(super) struct Instruction {
    pub label: String,
    /// For fused steps, all of theirs.
    pub function: String,
    pub action: Action,
    pub attributes: Attributes,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<Option<usize>>,
    /// The slots that no later instruction reads.
    pub last_uses: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Action {
    Operator(&'static Operator),
    Kernel(Kernel),
    Layer(Box<Layer>),
    Call(Function),
    Nested(Arc<Nested>),
}

impl Action {
    pub fn body(&self) -> Option<Body> {
        if let Self::Operator(operator) = self { Some(operator.body) } else { None }
    }

    pub fn data_inputs(&self) -> usize {
        if let Self::Operator(operator) = self { operator.data_inputs() } else { usize::MAX }
    }

    pub fn place(&self, position: usize) -> Place {
        if let Self::Operator(operator) = self { operator.place(position) } else { Place::Device }
    }

    /// An operator is called directly, unless another function has taken its name.
    fn named(name: &str, find: Finder) -> Result<Option<Self>, Error> {
        Ok(match (find(name)?.or_else(|| registry::get(name)), onnx_ops::find(name)) {
            (Some(function), Some(operator)) if function == operator.function() => {
                Some(Self::Operator(operator))
            }
            (Some(function), _) => Some(Self::Call(function)),
            (None, operator) => operator.map(Self::Operator),
        })
    }
}

impl Code {
    pub fn new(program: &Program, device: &Device, find: Finder) -> Result<Self, Error> {
        let inputs: Vec<_> = program.inputs.iter().map(|input| &*input.name).collect();
        Self::nested(program, &inputs, Setting { device, find, depth: 0 })
    }

    /// With these names for its inputs.
    pub fn nested(program: &Program, inputs: &[&str], setting: Setting) -> Result<Self, Error> {
        let Setting { device, find, depth } = setting;
        let actions = actions(program, find)?;
        let (mut code, mut names) = (Self::default(), HashMap::new());
        for &input in inputs {
            names.insert(input, code.add_slot(program.constants.get(input).cloned()));
        }
        for (name, tensor) in &program.constants {
            names.entry(name).or_insert_with(|| code.add_slot(Some(tensor.clone())));
        }
        let slot = |names: &HashMap<&str, usize>, reader: &str, name: &str| {
            let unknown = || Error::UnknownValue { reader: reader.into(), value: name.into() };
            names.get(name).copied().ok_or_else(unknown)
        };
        for (position, step) in program.steps.iter().enumerate() {
            let read = |name: &String| {
                (!name.is_empty()).then(|| slot(&names, &step.label, name)).transpose()
            };
            let inputs = step.reads().map(read).collect::<Result<_, _>>()?;
            let outputs = step.outputs.iter().map(|name| {
                (!name.is_empty())
                    .then(|| *names.entry(name).insert_entry(code.add_slot(None)).get())
            });
            let action = match Flow::named(&step.function) {
                Some(flow) => &Action::Nested(Nested::unlinked(flow, position).into()),
                None => &actions[&*step.function],
            };
            let instruction = Instruction::new(step, action, inputs, outputs.collect());
            code.instructions.push(instruction.map_err(|error| error.in_step(&step.label))?);
        }
        let outputs = program.outputs.iter().map(|name| slot(&names, "an output", name));
        code.outputs = outputs.collect::<Result<_, _>>()?;

        let inputs = inputs.len();
        code.drop_unread(inputs);
        code.fold_constants(inputs, depth > 0)?;
        link_blocks(&mut code, program, inputs, Setting { depth: depth + 1, ..setting })?;
        if device.is_host() {
            absorb::form_layers(&mut code, inputs);
            code.drop_unread(inputs);
            if HAS_DIRECT_PRODUCTS {
                normalisation::expand(&mut code, inputs);
            }
        }
        fuse(&mut code, inputs)?;
        code.drop_unread(inputs);
        absorb::take_in_activations(&mut code);
        code.drop_unread(inputs);
        order::keep_channels_first(&code, inputs);
        code.uploads.resize_with(code.slots.len(), OnceLock::new);
        Ok(code)
    }

    /// The tensor in a slot, if no run can change it. The first `inputs` slots hold only defaults.
    pub fn constant(&self, slot: usize, inputs: usize) -> Option<&Tensor> {
        self.slots[slot].as_ref().filter(|_| slot >= inputs)
    }

    pub fn add_slot(&mut self, constant: Option<Tensor>) -> usize {
        self.slots.push(constant);
        self.slots.len() - 1
    }

    /// A constant on a GPU is left to run time, which can wait for it. So is a step that fails in a
    /// block, which may never run.
    fn fold_constants(&mut self, inputs: usize, is_block: bool) -> Result<(), Error> {
        let host = Device::host();
        for instruction in std::mem::take(&mut self.instructions) {
            let known = instruction.inputs.iter().map(|slot| match *slot {
                Some(slot) => {
                    self.constant(slot, inputs).filter(|it| *it.device() == host).cloned().map(Some)
                }
                None => Some(None),
            });
            let is_pure = !matches!(instruction.action.body(), None | Some(Body::Random { .. }));
            let Some(known) = known.collect::<Option<Vec<_>>>().filter(|_| is_pure) else {
                self.instructions.push(instruction);
                continue;
            };
            let outputs = crate::block_on(instruction.apply(&known, 0, None))
                .and_then(|outputs| instruction.assign(outputs).map(Vec::from_iter));
            if is_block && outputs.is_err() {
                self.instructions.push(instruction);
                continue;
            }
            for (slot, output) in outputs.map_err(|error| error.in_step(&instruction.label))? {
                self.slots[slot] = Some(output);
            }
        }
        Ok(())
    }

    /// Removes the constants and the operators that no output depends on, and notes last uses.
    fn drop_unread(&mut self, inputs: usize) {
        let mut is_read = vec![false; self.slots.len()];
        self.outputs.iter().for_each(|&slot| is_read[slot] = true);
        self.instructions.reverse();
        self.instructions.retain_mut(|step| {
            let is_wanted = step.outputs.iter().flatten().any(|&slot| is_read[slot]);
            if !is_wanted && !matches!(step.action, Action::Call(_)) {
                return false;
            }
            let used = step.inputs.iter().chain(&step.outputs).flatten().copied();
            step.last_uses =
                used.filter(|&slot| !std::mem::replace(&mut is_read[slot], true)).collect();
            true
        });
        self.instructions.reverse();
        for (slot, _) in
            self.slots.iter_mut().zip(is_read).skip(inputs).filter(|(_, is_read)| !is_read)
        {
            *slot = None;
        }
    }
}

/// Names every function that there is not, each with its first step.
fn actions<'a>(program: &'a Program, find: Finder) -> Result<HashMap<&'a str, Action>, Error> {
    let (mut actions, mut unknown) = (HashMap::new(), BTreeMap::new());
    for Step { function, label, .. } in &program.steps {
        let is_seen = actions.contains_key(&**function) || unknown.contains_key(function);
        if !is_seen && Flow::named(function).is_none() {
            match Action::named(function, find)? {
                Some(action) => _ = actions.insert(&**function, action),
                None => _ = unknown.insert(function, format!("{function:?} ({label})")),
            }
        }
    }
    if unknown.is_empty() {
        Ok(actions)
    } else {
        Err(Error::UnknownFunctions(unknown.into_values().collect()))
    }
}

impl Instruction {
    fn new(
        step: &Step,
        action: &Action,
        inputs: Vec<Option<usize>>,
        outputs: Vec<Option<usize>>,
    ) -> Result<Self, Error> {
        if !(step.blocks.is_empty() || matches!(action, Action::Nested(_))) {
            return Err(invalid!("it takes no graph"));
        } else if let Action::Operator(operator) = action {
            operator.check(inputs.len(), &step.attributes)?;
        }
        Ok(Self {
            label: step.label.clone(),
            function: step.function.clone(),
            action: action.clone(),
            attributes: step.attributes.clone(),
            inputs,
            outputs,
            last_uses: Vec::new(),
        })
    }
}
