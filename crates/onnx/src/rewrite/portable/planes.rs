//! Complex tensors as two real ones, and their arithmetic in standard operators.

use dftops_core::operator::{Attribute, Form};

use crate::rewrite::writer::{Wire, Writer};

/// `im` is absent where it is zero.
#[derive(Clone, Copy)]
pub struct Planes {
    pub re: Wire,
    pub im: Option<Wire>,
}

fn parts_axis(form: Form) -> i64 {
    if let Form::Planes(axis) = form { axis as i64 } else { -1 }
}

impl Planes {
    pub fn real(re: Wire) -> Self {
        Self { re, im: None }
    }

    /// Of a tensor whose last axis holds the parts.
    pub fn split(writer: &Writer, complex: Wire) -> Self {
        Self::split_from(writer, complex, Form::Pairs)
    }

    pub fn split_from(writer: &Writer, complex: Wire, form: Form) -> Self {
        let axis = [("axis", Attribute::Int(parts_axis(form)))];
        let [re, im] =
            [0, 1].map(|part| writer.op_with("Gather", &[complex, writer.int(part)], &axis));
        Self { re, im: Some(im) }
    }

    /// One tensor. Without imaginary parts it is real.
    pub fn join(self, writer: &Writer, form: Form) -> Wire {
        let (re, Some(im)) = (self.re, self.im) else { return self.re };
        let power = || writer.op("Add", &[re, im].map(|part| writer.op("Mul", &[part, part])));
        match form {
            Form::Real => re,
            Form::Power => power(),
            Form::Magnitude => writer.op("Sqrt", &[power()]),
            Form::Pairs | Form::Planes(_) => {
                let axis = parts_axis(form);
                writer.concat(
                    &[re, im].map(|part| writer.over_signed_axes("Unsqueeze", part, &[axis])),
                    axis,
                )
            }
        }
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
