//! The general kernels and the cosine transforms as packed functions. Each takes tensors, and then pairs of a name and a value.

use dftops_core::Direction;
use dftops_kernel::{Expr, Kernel, Reduction};

use crate::onnx_ops::{Arguments, unpacked};
use crate::ops::{self, Border, Channels, Conv2d};
use crate::{Error, Function, Tensor, cosine};

pub(crate) fn functions() -> impl Iterator<Item = (String, Function)> {
    let reduction =
        |op: Reduction| packed(op.name(), 1, &["axes", "keepdims"], move |it| reduce(op, it));
    [
        reduction(Reduction::Sum),
        reduction(Reduction::Max),
        reduction(Reduction::Min),
        packed("matmul", 2, &[], |it| ops::matmul(it.tensor(0)?, it.tensor(1)?)),
        packed("conv2d", 2, &["layout", "strides", "dilations", "padding", "groups"], conv2d),
        packed("dctn", 1, cosine::ATTRIBUTES, |it| cosine::transform(Direction::Forward, it)),
        packed("idctn", 1, cosine::ATTRIBUTES, |it| cosine::transform(Direction::Inverse, it)),
    ]
    .into_iter()
}

fn packed(
    name: &str,
    tensors: usize,
    known: &'static [&str],
    body: impl Fn(&Arguments) -> Result<Tensor, Error> + Send + Sync + 'static,
) -> (String, Function) {
    let function = Function::new(move |values| {
        let (inputs, attributes) = unpacked(values)?;
        attributes.check_among(known)?;
        if inputs.len() != tensors {
            return Err(invalid!("it takes {tensors} tensor(s), but has {}", inputs.len()));
        }
        Ok(body(&Arguments { inputs: &inputs, attributes: &attributes, outputs: 1 })?.into())
    });
    (format!("dftops.{name}"), function)
}

fn reduce(op: Reduction, it: &Arguments) -> Result<Tensor, Error> {
    let narrow = |axes: Vec<i64>| axes.into_iter().map(|it| it.try_into().unwrap_or(isize::MAX));
    let axes: Option<Vec<_>> = it.attributes.ints("axes")?.map(|axes| narrow(axes).collect());
    let keepdims = it.attributes.flag("keepdims", false)?;
    let kernel = Kernel::new(op.name(), Expr::input(0))?.reduced(op, axes.as_deref(), keepdims);
    ops::run(&kernel, &[it.tensor(0)?])
}

fn conv2d(it: &Arguments) -> Result<Tensor, Error> {
    let attributes = it.attributes;
    // A shorter list is repeated.
    let lens = |name, default| {
        let values = attributes.ints(name)?.unwrap_or(vec![default]);
        let lens: Option<Vec<usize>> = values.iter().map(|&it| it.try_into().ok()).collect();
        let lens = lens.filter(|lens| {
            matches!(
                (lens.len(), name),
                (1, _) | (2, "strides" | "dilations" | "padding") | (4, "padding")
            )
        });
        let lens = lens.ok_or_else(|| invalid!("{name} cannot be {values:?}"))?;
        Ok::<[usize; 4], Error>(std::array::from_fn(|at| lens[at % lens.len()]))
    };
    let pair = |name| lens(name, 1).map(|[height, width, ..]| [height, width]);
    let border = match attributes.text("padding") {
        Ok(_) if attributes.choice("padding", &["valid", "same"])? == "same" => Border::Same,
        Ok(_) => Border::Valid,
        Err(_) => lens("padding", 0)
            .map(|[top, left, bottom, right]| Border::Explicit([[top, bottom], [left, right]]))?,
    };
    let is_first = attributes.choice("layout", &["NCHW", "NHWC"])? == "NCHW";
    let settings = Conv2d {
        channels: if is_first { Channels::First } else { Channels::Last },
        strides: pair("strides")?,
        dilations: pair("dilations")?,
        border,
        groups: lens("groups", 1)?[0],
    };
    ops::conv2d(it.tensor(0)?, it.tensor(1)?, &settings)
}
