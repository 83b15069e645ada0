//! Where a node's factor is applied, so that no sum overflows unless the result does.

use dftops_core::dim::Algebra;
use dftops_core::{DType, Gain};

use crate::rewrite::writer::{Len, Wire, Writer};

/// A factor of magnitude under 1 goes before the sums, and a larger one after them.
#[derive(Clone, Copy)]
pub struct Scale {
    pub before: Option<Wire>,
    pub after: Option<Wire>,
}

impl Scale {
    /// `gain` times the product of `lens` to a `power` that is not positive.
    pub fn new(writer: &Writer, dtype: DType, gain: Gain, lens: &[Len], power: f64) -> Self {
        let known =
            lens.iter().filter_map(|&len| writer.known(len)).map(|len| (len as f64).powf(power));
        let known = known.product::<f64>() * f64::from(gain.factor());
        let free = lens.iter().filter(|&&len| power != 0.0 && writer.known(len).is_none());
        let free = free.map(|&len| {
            let len = writer.cast(writer.scalar(len), dtype.into());
            writer.op("Pow", &[len, writer.real(dtype, power)])
        });
        let constant = |value: f64| (value != 1.0).then(|| writer.real(dtype, value));
        match free.reduce(|a, b| writer.op("Mul", &[a, b])) {
            free if known.abs() <= 1.0 => {
                Self { before: product(writer, free, constant(known)), after: None }
            }
            None => Self { before: None, after: constant(known) },
            free => {
                let (size, one) =
                    (product(writer, free, constant(known.abs())), writer.real(dtype, 1.0));
                let [before, after] =
                    ["Min", "Max"].map(|bound| size.map(|size| writer.op(bound, &[size, one])));
                Self { before: product(writer, before, constant(known.signum())), after }
            }
        }
    }
}

/// A factor that is absent is 1.
pub fn product(writer: &Writer, left: Option<Wire>, right: Option<Wire>) -> Option<Wire> {
    left.into_iter().chain(right).reduce(|a, b| writer.op("Mul", &[a, b]))
}
