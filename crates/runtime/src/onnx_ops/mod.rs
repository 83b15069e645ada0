//! ONNX's operators and ours. `docs/kernels.md` lists them, and each is a packed function too.

mod arguments;
mod attributes;
mod elementwise;
mod fourier;
mod indexing;
mod movement;
mod order;
mod random;
mod recurrent;
mod reduction;
mod resize;
mod shapes;
mod signal;
mod spatial;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

pub use arguments::onnx_dtype;
pub(crate) use arguments::{Arguments, axis, unpacked};
pub use attributes::{Attribute, Attributes};
use dftops_kernel::{Expr, MAX_INPUTS};
pub(crate) use elementwise::Operands;
pub(crate) use movement::pad_fill;
pub(crate) use spatial::convolution_geometry;

use crate::fallback::on_device_or_host;
use crate::fork::once;
use crate::vm::Flow;
use crate::{DataType, Device, Error, Function, Generator, Tensor, Value, ops};

/// Before the names of ONNX's own operators, whose domain is empty.
pub const ONNX_DOMAIN: &str = "onnx";

type Outputs = Result<Vec<Tensor>, Error>;
type Run = fn(&Arguments) -> Outputs;

pub(crate) struct Operator {
    /// With its domain.
    pub name: String,
    inputs: RangeInclusive<usize>,
    attributes: Vec<&'static str>,
    pub body: Body,
    /// An input that stands among the data, but says what to do.
    setting: Option<usize>,
    function: OnceLock<Function>,
}

/// How an operator works, and so where its inputs must be. Those after the first `data` say what to
/// do, and are read on the host.
#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// It can be fused with its neighbours.
    Elementwise(fn(&Operands) -> Result<Expr, Error>),
    /// It reads no element of its inputs, and answers on the host.
    Shape(Run),
    /// It gives views of its first input, wherever that is.
    View(Run),
    /// It reads only the type of its second input.
    Like(Run),
    Kernels {
        data: usize,
        run: Run,
    },
    /// As `Kernels`, with half precision widened before the first and rounded after the last.
    Wide {
        data: usize,
        run: Run,
    },
    Fourier(dftops_core::operator::Operator),
    Host(Run),
    /// It draws numbers on the host. Of its input it reads the elements, or only the shape and the type.
    Random {
        reads_input: bool,
        draw: fn(&Arguments, &mut Generator) -> Outputs,
    },
}

/// Where an input must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It holds the numbers that are worked on.
    Device,
    /// It says what to do.
    Host,
    /// Its elements are not read.
    Anywhere,
}

impl Place {
    /// For work on `device`: where the input goes, unless it stays where it is.
    pub fn beside(self, device: &Device) -> Option<Device> {
        match self {
            Self::Device => Some(device.clone()),
            Self::Host => Some(Device::host()),
            Self::Anywhere => None,
        }
    }
}

fn operators() -> &'static BTreeMap<String, Operator> {
    static OPERATORS: OnceLock<BTreeMap<String, Operator>> = OnceLock::new();
    let tables = [
        elementwise::operators,
        fourier::operators,
        indexing::operators,
        movement::operators,
        order::operators,
        random::operators,
        recurrent::operators,
        reduction::operators,
        resize::operators,
        shapes::operators,
        signal::operators,
        spatial::operators,
    ];
    once(&OPERATORS, || {
        tables.iter().flat_map(|table| table()).map(|it| (it.name.clone(), it)).collect()
    })
}

/// Whether a program's step may name this without any function being registered.
pub fn exists(name: &str) -> bool {
    find(name).is_some() || Flow::named(name).is_some()
}

pub(crate) fn find(name: &str) -> Option<&'static Operator> {
    operators().get(name)
}

pub(crate) fn functions() -> impl Iterator<Item = (String, Function)> {
    operators().values().map(|operator| (operator.name.clone(), operator.function()))
}

/// One of ONNX's own. Its attributes' names are separated by spaces.
fn onnx(
    name: &str,
    inputs: RangeInclusive<usize>,
    attributes: &'static str,
    body: Body,
) -> Operator {
    let attributes = attributes.split_whitespace().collect();
    Operator {
        name: format!("{ONNX_DOMAIN}.{name}"),
        inputs,
        attributes,
        body,
        setting: None,
        function: OnceLock::new(),
    }
}

fn one(tensor: Result<Tensor, Error>) -> Outputs {
    Ok(vec![tensor?])
}

impl Operator {
    fn reading_on_host(self, position: usize) -> Self {
        Self { setting: Some(position), ..self }
    }

    /// An attribute that it does not know could change the meaning, so that is refused.
    pub fn check(&self, inputs: usize, attributes: &Attributes) -> Result<(), Error> {
        let (least, most) = (*self.inputs.start(), *self.inputs.end());
        if !self.inputs.contains(&inputs) {
            let bound = if inputs < least {
                format!("at least {least}")
            } else {
                format!("at most {most}")
            };
            return Err(invalid!("it takes {bound} input(s), but has {inputs}"));
        }
        attributes.check_among(&self.attributes)
    }

    /// It takes the tensors, with `None` for one that is left out, and then pairs of an attribute's
    /// name and value. It returns a tensor, or an array of them.
    pub fn function(&'static self) -> Function {
        once(&self.function, || Function::new_async(|values| self.call(values))).clone()
    }

    async fn call(&self, values: Vec<Value>) -> Result<Value, Error> {
        let (inputs, attributes) = unpacked(&values)?;
        self.check(inputs.len(), &attributes)?;
        let data = inputs.iter().enumerate().take(self.data_inputs());
        let data = data.filter(|&(position, _)| self.place(position) != Place::Host);
        let device = ops::device_of(data.filter_map(|(_, input)| input.as_ref()))?;
        let work = async |device: &Device| {
            let mut inputs = inputs.clone();
            for (position, input) in inputs.iter_mut().enumerate() {
                // A browser has to await what is read on the host.
                if let (Some(input), Some(place)) = (input, self.place(position).beside(device)) {
                    *input = input.to_async(&place).await?;
                }
            }
            self.run(&Arguments { inputs: &inputs, attributes: &attributes, outputs: 1 })
        };
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        let (outputs, _) = on_device_or_host(&device, work, &HAS_WARNED).await?;
        let outputs = outputs.iter().map(|output| output.to(&device)).collect::<Result<_, _>>();
        outputs.map(Value::from_tensors)
    }

    /// How many of its first inputs hold the numbers that it works on.
    pub fn data_inputs(&self) -> usize {
        match self.body {
            Body::Elementwise(_) | Body::Shape(_) => usize::MAX,
            Body::View(_) | Body::Like(_) => 1,
            Body::Kernels { data, .. } | Body::Wide { data, .. } => data,
            Body::Fourier(operator) => operator.tensor_inputs(),
            Body::Host(_) => 0,
            Body::Random { reads_input, .. } => usize::from(!reads_input),
        }
    }

    pub fn place(&self, position: usize) -> Place {
        match self.body {
            Body::Shape(_) | Body::Random { reads_input: false, .. } => Place::Anywhere,
            _ if position < self.data_inputs() && self.setting != Some(position) => Place::Device,
            Body::Like(_) => Place::Anywhere,
            _ => Place::Host,
        }
    }

    /// Its name in a kernel's.
    fn short_name(&self) -> String {
        self.name.rsplit('.').next().unwrap_or_default().to_lowercase()
    }

    pub fn run(&self, arguments: &Arguments) -> Outputs {
        self.run_in_iteration(arguments, 0)
    }

    /// `iteration` keeps a loop from drawing the same random numbers each time.
    pub fn run_in_iteration(&self, arguments: &Arguments, iteration: u64) -> Outputs {
        match self.body {
            Body::Random { draw, .. } => {
                draw(arguments, &mut random::generator(arguments, iteration)?)
            }
            // Only associative operators take so many inputs.
            Body::Elementwise(_) if arguments.inputs.len() > MAX_INPUTS => {
                let mut rest = arguments.inputs[1..].chunks(MAX_INPUTS - 1);
                rest.try_fold(vec![arguments.tensor(0)?.clone()], |so_far, more| {
                    let inputs = &[&[so_far.first().cloned()], more].concat();
                    self.run(&Arguments { inputs, ..*arguments })
                })
            }
            Body::Elementwise(expr) => {
                let mut positions = 0..;
                let mut next = |_| Expr::input(positions.next().unwrap_or_default());
                let inputs =
                    arguments.inputs.iter().map(|input| input.as_ref().map(&mut next)).collect();
                let expr = expr(&Operands { inputs, attributes: arguments.attributes })?;
                one(ops::map(
                    &self.short_name(),
                    expr,
                    &arguments.inputs.iter().flatten().collect::<Vec<_>>(),
                ))
            }
            Body::Wide { data, run } => in_single_precision(arguments, data, run),
            Body::Fourier(operator) => one(fourier::supplied(operator, arguments)),
            Body::Shape(run)
            | Body::View(run)
            | Body::Like(run)
            | Body::Kernels { run, .. }
            | Body::Host(run) => run(arguments),
        }
    }
}

fn in_single_precision(arguments: &Arguments, data: usize, run: Run) -> Outputs {
    let is_half = |tensor: &Tensor| matches!(tensor.dtype(), DataType::F16 | DataType::BF16);
    let first = arguments.tensor(0)?;
    let widened = arguments.inputs.iter().enumerate().map(|(position, input)| match input {
        Some(input) if position < data && is_half(input) => {
            input.converted(DataType::F32).map(Some)
        }
        _ => Ok(input.clone()),
    });
    let mut outputs =
        run(&Arguments { inputs: &widened.collect::<Result<Vec<_>, _>>()?, ..*arguments })?;
    // Further outputs are statistics, which ONNX keeps in single precision.
    if is_half(first) {
        outputs[0] = outputs[0].converted(first.dtype())?;
    }
    Ok(outputs)
}
