//! Calls of functions between named tensors, as plain data.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::onnx_ops::{Attribute, Attributes};
use crate::{DataType, Error, Named, ShapeText, Tensor, Value};

/// What a free axis of a made-up input is given.
const SEEDED_LEN: usize = 16;
/// Of blocks within blocks. A module file can hold that many.
pub const MAX_NESTING: usize = 32;

/// Calls of functions between named tensors, in order. A [`Vm`](crate::Vm) checks and runs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    #[doc(hidden)]
    pub inputs: Vec<Input>,
    /// One that has an input's name is that input's default. A file stores them apart.
    #[doc(hidden)]
    #[serde(skip)]
    pub constants: Named,
    #[doc(hidden)]
    pub steps: Vec<Step>,
    #[doc(hidden)]
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub dtype: DataType,
    /// `None` if even the rank is free.
    pub shape: Option<Vec<Len>>,
}

/// The length of an input's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Len {
    Fixed(usize),
    Free,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// How messages name it.
    pub label: String,
    pub function: String,
    /// As in ONNX, an empty name leaves an input or an output out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Attributes,
    /// The graphs of an `If`, a `Loop` or a `Scan`, by the names of ONNX's attributes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub blocks: BTreeMap<String, Block>,
}

/// A program that a step runs. It sees only its parameters, its captures and its own constants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    /// What the step passes it, in order.
    pub parameters: Vec<String>,
    /// The values of the program around it that it reads.
    pub captures: Vec<String>,
    /// It has no inputs of its own.
    #[serde(with = "crate::module::with_constants")]
    pub program: Program,
    /// The type and the shape that each output is said to have. A loop of no iterations needs them.
    pub declared_outputs: Vec<Option<Input>>,
}

impl Block {
    /// It captures whatever `program` reads and does not define.
    pub fn new(
        parameters: Vec<String>,
        program: Program,
        declared_outputs: Vec<Option<Input>>,
    ) -> Self {
        let mut known: HashSet<_> = parameters.iter().chain(program.constants.keys()).collect();
        let mut captures = Vec::new();
        for step in &program.steps {
            captures.extend(
                step.reads().filter(|&name| !name.is_empty() && known.insert(name)).cloned(),
            );
            known.extend(&step.outputs);
        }
        captures.extend(program.outputs.iter().filter(|&name| known.insert(name)).cloned());
        Self { parameters, captures, program, declared_outputs }
    }
}

impl Step {
    /// Its inputs, and then the captures of each block.
    pub(crate) fn reads(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(self.blocks.values().flat_map(|block| &block.captures))
    }
}

impl Program {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input. With no `shape`, it may have any.
    pub fn input(&mut self, name: &str, dtype: DataType, shape: Option<&[Len]>) -> &mut Self {
        self.inputs.push(Input { name: name.into(), dtype, shape: shape.map(Vec::from) });
        self
    }

    /// Adds a tensor that steps may read. If an input has its name, it is that input's default.
    pub fn constant(&mut self, name: &str, tensor: Tensor) -> &mut Self {
        self.constants.insert(name.into(), tensor);
        self
    }

    /// Adds a call of a packed function, which gets the inputs and then each attribute's name and
    /// value. An attribute is an integer, a list of them, a float or a string.
    pub fn call(
        &mut self,
        function: &str,
        inputs: &[&str],
        outputs: &[&str],
        attributes: &[(&str, Value)],
    ) -> Result<&mut Self, Error> {
        let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
        let attribute =
            |(name, value): &(&str, Value)| Ok(((*name).into(), Attribute::try_from(value)?));
        self.steps.push(Step {
            label: format!("{} step {}", function.escape_debug(), self.steps.len()),
            function: function.into(),
            inputs: owned(inputs),
            outputs: owned(outputs),
            attributes: Attributes(attributes.iter().map(attribute).collect::<Result<_, Error>>()?),
            blocks: BTreeMap::new(),
        });
        Ok(self)
    }

    /// Adds an output.
    pub fn output(&mut self, name: &str) -> &mut Self {
        self.outputs.push(name.into());
        self
    }

    /// The inputs that have no default.
    #[doc(hidden)]
    pub fn required_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| !self.constants.contains_key(&input.name))
    }

    #[doc(hidden)]
    pub fn is_read_by(&self, value: &str, function: &str) -> bool {
        let reads = |step: &Step| step.inputs.iter().any(|input| input == value);
        self.steps.iter().any(|step| step.function == function && reads(step))
    }

    /// Noise for each required input.
    #[doc(hidden)]
    pub fn seeded_inputs(&self) -> Result<Named, Error> {
        let made = self.required_inputs().zip(0..).map(|(Input { name, dtype, shape }, seed)| {
            let lens = shape.as_ref().ok_or_else(|| Error::UnshapedInput(name.clone()))?;
            let is_complex = self.is_read_by(name, "com.microsoft.Irfft");
            let shape = lens.iter().enumerate().map(|(axis, len)| match len {
                Len::Fixed(len) => *len,
                Len::Free if is_complex && axis + 1 == lens.len() => 2,
                Len::Free => SEEDED_LEN,
            });
            Ok((name.clone(), Tensor::seeded(*dtype, &shape.collect::<Vec<_>>(), seed)?))
        });
        made.collect()
    }
}

impl Input {
    pub fn check(&self, tensor: &Tensor) -> Result<(), Error> {
        let fits = |(declared, &len): (&Len, &usize)| !matches!(*declared, Len::Fixed(fixed) if fixed != len);
        let has_shape = self.shape.as_ref().is_none_or(|lens| {
            lens.len() == tensor.shape().len() && lens.iter().zip(tensor.shape()).all(fits)
        });
        if has_shape && tensor.dtype() == self.dtype {
            return Ok(());
        }
        let shape = self.shape.as_ref().map(|lens| format!("{} ", ShapeText(lens)));
        let expected = format!("{}{}", shape.unwrap_or_default(), self.dtype);
        Err(Error::InputMismatch { name: self.name.clone(), expected, got: tensor.to_string() })
    }
}

impl fmt::Display for Len {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => len.fmt(f),
            Self::Free => f.pad("?"),
        }
    }
}
