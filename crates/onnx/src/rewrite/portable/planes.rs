//! Complex tensors as two real ones, and their arithmetic in standard operators.

use dftops_core::operator::Attribute;

use crate::rewrite::writer::{Wire, Writer};

/// `im` is absent where it is zero.
#[derive(Clone, Copy)]
pub struct Planes {
    pub re: Wire,
    pub im: Option<Wire>,
}

impl Planes {
    pub fn real(re: Wire) -> Self {
        Self { re, im: None }
    }

    /// Of a tensor whose last axis holds the parts.
    pub fn split(writer: &Writer, complex: Wire) -> Self {
        let [re, im] = [0, 1].map(|part| {
            writer.op_with("Gather", &[complex, writer.int(part)], &[("axis", Attribute::Int(-1))])
        });
        Self { re, im: Some(im) }
    }

    pub fn join(self, writer: &Writer) -> Wire {
        let parts = [self.re].into_iter().chain(self.im);
        let parts: Vec<_> =
            parts.map(|part| writer.over_signed_axes("Unsqueeze", part, &[-1])).collect();
        writer.concat(&parts, -1)
    }

    pub fn map(self, each: impl Fn(Wire) -> Wire) -> Self {
        Self { re: each(self.re), im: self.im.map(each) }
    }

    pub fn scaled(self, writer: &Writer, factor: Option<Wire>) -> Self {
        factor.map_or(self, |factor| self.map(|plane| writer.op("Mul", &[plane, factor])))
    }

    pub fn conjugate(self, writer: &Writer) -> Self {
        Self { im: self.im.map(|im| writer.op("Neg", &[im])), ..self }
    }

    /// `product` is `Mul` or `MatMul`.
    pub fn times(self, writer: &Writer, product: &str, other: Self) -> Self {
        let term = |a: Option<Wire>, b: Option<Wire>| Some(writer.op(product, &[a?, b?]));
        let re = writer.op(product, &[self.re, other.re]);
        let crossed = [term(Some(self.re), other.im), term(self.im, Some(other.re))];
        Self {
            re: term(self.im, other.im).map_or(re, |both| writer.op("Sub", &[re, both])),
            im: crossed.into_iter().flatten().reduce(|a, b| writer.op("Add", &[a, b])),
        }
    }
}
