//! The cosine transforms as packed functions, on any device.

use dftops_core::{Call, Cosine, CosineType, Direction, Element, Layout, Request, Scaling};

use crate::fourier::{self, float_of};
use crate::onnx_ops::Arguments;
use crate::{Error, Tensor};

/// They mean what they do in `scipy.fft.dctn`. A length must be given for each axis, or for none.
pub(crate) const ATTRIBUTES: &[&str] = &["type", "s", "axes", "norm", "orthogonalize"];

pub(crate) fn transform(direction: Direction, given: &Arguments) -> Result<Tensor, Error> {
    let (input, attributes) = (given.tensor(0)?, given.attributes);
    let lengths = attributes.ints("s")?.map(|lengths| {
        let positive = |&len: &i64| usize::try_from(len).ok().filter(|&len| len > 0);
        let checked: Option<Vec<_>> = lengths.iter().map(positive).collect();
        checked.ok_or_else(|| Error::out_of_range("s", "1 or more", &lengths))
    });
    let lengths = lengths.transpose()?;
    let count = lengths.as_ref().map_or(input.shape().len(), Vec::len);
    let axes = attributes.ints("axes")?.unwrap_or_else(|| (-(count as i64)..0).collect());
    let scaling = match attributes.choice("norm", &["backward", "ortho", "forward"])? {
        "ortho" => Scaling::Ortho,
        "forward" => Scaling::Forward,
        _ => Scaling::Backward,
    };
    let cosine_type = CosineType::try_from(attributes.int("type")?.unwrap_or(2));
    let cosine = Cosine {
        cosine_type: cosine_type.map_err(|error| invalid!("{error}"))?,
        direction,
        axes: axes.into_iter().map(|axis| axis.try_into().unwrap_or(isize::MAX)).collect(),
        lengths,
        scaling,
        orthogonalizes: attributes.int("orthogonalize")?.map(|flag| flag != 0),
    };
    let (problem, element) =
        (cosine.problem(input.shape(), false)?, Element::Real(float_of(input)?));
    let [from, to] =
        [input.shape(), &problem.shapes.output_shape].map(|shape| Layout::dense(element, shape));
    let call = Call::new(Request::Cosine(problem), from?, None, to?);
    fourier::run(&call.map_err(dftops_cpu::Error::from)?, input, None)
}
