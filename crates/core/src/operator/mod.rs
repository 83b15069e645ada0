//! The ONNX operators that dftops supplies, once for every host: their attributes, their shapes, and
//! the [`Call`] that a back end runs. `docs/operators.md` specifies them.
//!
//! In these shapes, as in ONNX, a complex tensor ends in an axis of 2.

mod attribute;
pub mod contrib;
mod error;
mod fft;
mod filter;
mod form;
mod host_tensor;
mod product;
mod short_time;
pub mod standard;
#[cfg(test)]
mod tests;

use std::fmt;

pub use attribute::{Attribute, AttributeKind};
pub use contrib::Contrib;
pub use error::Error;
pub use fft::{Fft, FftAxis};
pub use filter::Filter;
pub use form::{Form, Shift};
pub use product::Product;
pub use short_time::ShortTime;

use crate::dim::{Algebra, Numbers};
use crate::{Call, DType, Direction};

pub const DOMAIN: &str = "dftops";
pub const CONTRIB_DOMAIN: &str = "com.microsoft";
/// Of both domains.
pub const DOMAIN_VERSION: i32 = 1;
/// Tells TensorRT's parser which inputs hold lengths.
pub const SHAPE_INPUTS_ATTRIBUTE: &str = "tensorrt_plugin_shape_input_indices";
/// It is 1 if the input `lengths` is an empty tensor: see [`lengths_in_shape`]. A TensorRT plugin
/// must know that before it sees its inputs.
pub const LENGTHS_IN_SHAPE_ATTRIBUTE: &str = "lengths_in_shape";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Rfft,
    Irfft,
    ComplexMul,
    ComplexMulConj,
    Fft,
    Stft,
    Istft,
    SpectralFilter,
}

impl Operator {
    pub const ALL: [Self; 8] = [
        Self::Rfft,
        Self::Irfft,
        Self::ComplexMul,
        Self::ComplexMulConj,
        Self::Fft,
        Self::Stft,
        Self::Istft,
        Self::SpectralFilter,
    ];

    pub fn find(domain: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name() == name && each.domain() == domain)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Rfft => "Rfft",
            Self::Irfft => "Irfft",
            Self::ComplexMul => "ComplexMul",
            Self::ComplexMulConj => "ComplexMulConj",
            Self::Fft => "Fft",
            Self::Stft => "Stft",
            Self::Istft => "Istft",
            Self::SpectralFilter => "SpectralFilter",
        }
    }

    pub const fn domain(self) -> &'static str {
        match self {
            Self::Rfft | Self::Irfft | Self::ComplexMul | Self::ComplexMulConj => CONTRIB_DOMAIN,
            _ => DOMAIN,
        }
    }

    /// How many inputs hold numbers. They come first, and have the output's dtype.
    pub const fn tensor_inputs(self) -> usize {
        match self {
            Self::Rfft | Self::Irfft | Self::Fft => 1,
            _ => 2,
        }
    }

    /// Whether an int64 vector of lengths may follow those inputs.
    pub const fn takes_lengths(self) -> bool {
        matches!(self, Self::Fft | Self::Istft | Self::SpectralFilter)
    }

    pub const fn attributes(self) -> &'static [(&'static str, AttributeKind)] {
        const CONTRIB: &[(&str, AttributeKind)] = {
            let [normalized, onesided, signal_ndim] = contrib::ATTRIBUTES;
            &[
                (normalized, AttributeKind::Int),
                (onesided, AttributeKind::Int),
                (signal_ndim, AttributeKind::Int),
            ]
        };
        match self {
            Self::Rfft | Self::Irfft => CONTRIB,
            Self::ComplexMul | Self::ComplexMulConj => &[],
            Self::Fft => fft::ATTRIBUTES,
            Self::Stft => short_time::FORWARD_ATTRIBUTES,
            Self::Istft => short_time::INVERSE_ATTRIBUTES,
            Self::SpectralFilter => filter::ATTRIBUTES,
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The number of samples along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    /// What the input's shape implies.
    Default,
    Fixed(usize),
    /// The next value of the input `lengths`.
    Free,
}

/// An operator with its checked attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Contrib(Contrib),
    Product(Product),
    Fft(Fft),
    ShortTime(ShortTime),
    Filter(Filter),
}

impl Node {
    /// Attributes that only TensorRT needs are passed over.
    pub fn new<'a>(
        operator: Operator,
        attributes: impl IntoIterator<Item = (&'a str, Attribute)>,
    ) -> Result<Self, Error> {
        let given = attribute::Given::new(operator, attributes)?;
        let contrib = |direction| {
            let mut node = Contrib::new(direction);
            for name in contrib::ATTRIBUTES {
                given.int(name).map(|value| node.set(name, value)).transpose()?;
            }
            Ok(Self::Contrib(node))
        };
        match operator {
            Operator::Rfft => contrib(Direction::Forward),
            Operator::Irfft => contrib(Direction::Inverse),
            Operator::ComplexMul => Ok(Self::Product(Product { conjugates: false })),
            Operator::ComplexMulConj => Ok(Self::Product(Product { conjugates: true })),
            Operator::Fft => Fft::read(&given).map(Self::Fft),
            Operator::Stft => ShortTime::read(Direction::Forward, &given).map(Self::ShortTime),
            Operator::Istft => ShortTime::read(Direction::Inverse, &given).map(Self::ShortTime),
            Operator::SpectralFilter => Filter::read(&given).map(Self::Filter),
        }
    }

    pub fn operator(&self) -> Operator {
        match self {
            Self::Contrib(node) if node.direction == Direction::Forward => Operator::Rfft,
            Self::Contrib(_) => Operator::Irfft,
            Self::Product(Product { conjugates: false }) => Operator::ComplexMul,
            Self::Product(_) => Operator::ComplexMulConj,
            Self::Fft(_) => Operator::Fft,
            Self::ShortTime(node) if node.direction == Direction::Forward => Operator::Stft,
            Self::ShortTime(_) => Operator::Istft,
            Self::Filter(_) => Operator::SpectralFilter,
        }
    }

    /// What [`Self::new`] makes this node from again. An absent `perm` is left out, and so is a
    /// shift or a form that does nothing.
    pub fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let values = match self {
            Self::Contrib(node) => {
                node.attributes().map(|value| Attribute::Int(value.into())).into()
            }
            Self::Product(_) => Vec::new(),
            Self::Fft(node) => node.values(),
            Self::ShortTime(node) => node.values(),
            Self::Filter(node) => node.values(),
        };
        let names = self.operator().attributes().iter().map(|&(name, _)| name);
        names.zip(values).filter(|(_, value)| *value != Attribute::ABSENT).collect()
    }

    /// Those of its input and of its result. A short-time node gives its spectrum's twice.
    pub fn forms(&self) -> [Form; 2] {
        match self {
            Self::Fft(node) => [node.input_form, node.output_form],
            Self::Filter(node) => [node.input_form, node.output_form],
            Self::ShortTime(node) => [node.form; 2],
            Self::Contrib(_) | Self::Product(_) => [Form::Pairs; 2],
        }
    }

    /// How many values the input `lengths` holds. With none, there is no such input.
    pub fn free_lengths(&self) -> usize {
        let lengths: Vec<_> = match self {
            Self::Contrib(_) | Self::Product(_) => Vec::new(),
            Self::Fft(node) => node.axes.iter().map(|axis| axis.length).collect(),
            Self::ShortTime(node) => vec![node.length],
            Self::Filter(node) => node.axes.iter().map(|&(_, length)| length).collect(),
        };
        lengths.into_iter().filter(|&length| length == Length::Free).count()
    }

    /// `inputs` are the shapes of [`Operator::tensor_inputs`], and `lengths` the values of that input.
    pub fn output_dims<A: Algebra>(
        &self,
        algebra: &A,
        inputs: &[&[A::Dim]],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        self.check_counts(inputs.len(), lengths.len())?;
        match self {
            Self::Contrib(node) => {
                node.elements(algebra, inputs[0])?;
                Fft::from(*node).output_dims(algebra, inputs[0], lengths)
            }
            Self::Product(_) => Product::output_dims(algebra, inputs[0], inputs[1]),
            Self::Fft(node) => node.output_dims(algebra, inputs[0], lengths),
            Self::ShortTime(node) => node.output_dims(algebra, inputs[0], lengths),
            Self::Filter(node) => node.output_dims(algebra, inputs[0], lengths),
        }
    }

    /// This node, applied to row-major inputs. The arguments are as for [`Self::output_dims`].
    pub fn call(
        &self,
        dtype: DType,
        inputs: &[&[usize]],
        lengths: &[usize],
    ) -> Result<Call, Error> {
        self.check_counts(inputs.len(), lengths.len())?;
        match self {
            Self::Contrib(node) => {
                node.elements(&Numbers, inputs[0])?;
                Fft::from(*node).call(dtype, inputs[0], lengths)
            }
            Self::Product(node) => node.call(dtype, inputs[0], inputs[1]),
            Self::Fft(node) => node.call(dtype, inputs[0], lengths),
            Self::ShortTime(node) => node.call(dtype, inputs[0], inputs[1], lengths),
            Self::Filter(node) => node.call(dtype, inputs[0], inputs[1], lengths),
        }
    }

    fn check_counts(&self, inputs: usize, lengths: usize) -> Result<(), Error> {
        match (self.operator().tensor_inputs(), self.free_lengths()) {
            (needed, _) if needed != inputs => Err(Error::InputCount { got: inputs, needed }),
            (_, needed) if needed != lengths => Err(Error::FreeLengths { got: lengths, needed }),
            _ => Ok(()),
        }
    }
}

/// The values of the input `lengths`, as [`Node::call`] takes them.
pub fn checked_lengths(values: &[i64]) -> Result<Vec<usize>, Error> {
    values.iter().map(|&value| value.try_into().or(Err(Error::NegativeLength(value)))).collect()
}

/// The lengths that the input `lengths` gives by its shape, `[0, lengths...]`, if it is not a vector.
pub fn lengths_in_shape<Dim>(shape: &[Dim]) -> Option<&[Dim]> {
    shape.get(1..).filter(|lengths| !lengths.is_empty())
}

impl Length {
    /// `free` yields the values of the input `lengths`.
    fn resolve<A: Algebra>(
        self,
        algebra: &A,
        free: &mut impl Iterator<Item = A::Dim>,
    ) -> Option<A::Dim> {
        match self {
            Self::Default => None,
            Self::Fixed(len) => Some(algebra.constant(len)),
            Self::Free => free.next(),
        }
    }
}
