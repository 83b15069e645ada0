//! The steps between ONNX's shapes and layouts.

use super::{Error, Form};
use crate::dim::{Algebra, Numbers};
use crate::{Call, DType, Element, Holding, Layout, Request};

/// How a host holds one of a node's tensors.
#[derive(Clone, Copy)]
pub(super) struct HostTensor<'a> {
    pub name: &'static str,
    /// Of the transform's side. The host's tensor may hold less of it.
    pub is_complex: bool,
    pub form: Form,
    /// The host's axis `k` is the transform's axis `perm[k]`. Empty if they are in one order.
    pub perm: &'a [usize],
}

impl HostTensor<'_> {
    pub const fn plain(name: &'static str, is_complex: bool) -> Self {
        HostTensor { name, is_complex, form: Form::Pairs, perm: &[] }
    }

    /// The transform's shape, from the host's.
    pub fn elements<A: Algebra>(self, algebra: &A, host: &[A::Dim]) -> Result<Vec<A::Dim>, Error> {
        let mut host = host.to_vec();
        if let Some(axis) = self.parts_axis(host.len().saturating_sub(1))? {
            let is_pair = |&len: &A::Dim| matches!(algebra.known(len), None | Some(2));
            host.get(axis).filter(|len| is_pair(len)).ok_or_else(|| self.lacks_parts())?;
            host.remove(axis);
        }
        self.unpermuted(&host)
    }

    /// The host's shape, from the transform's.
    pub fn dims<A: Algebra>(self, algebra: &A, elements: &[A::Dim]) -> Result<Vec<A::Dim>, Error> {
        let mut dims = self.permuted(elements)?;
        if let Some(axis) = self.parts_axis(dims.len())? {
            dims.insert(axis, algebra.constant(2));
        }
        Ok(dims)
    }

    pub fn layout(self, dtype: DType, elements: &[usize]) -> Result<Layout, Error> {
        if let Form::Planes(axis) = self.form {
            let host = Layout::dense(Element::Real(dtype), &self.dims(&Numbers, elements)?)?;
            let mut strides = host.strides_elems().to_vec();
            let plane_stride = strides.remove(axis);
            let strides = [self.unpermuted(&strides)?, vec![plane_stride]].concat();
            return Ok(Layout::strided(host.element(), &[elements, &[2]].concat(), &strides)?);
        }
        let has_pairs = self.is_complex && self.form == Form::Pairs;
        let element = if has_pairs { Element::Complex(dtype) } else { Element::Real(dtype) };
        let host = Layout::dense(element, &self.permuted(elements)?)?;
        if self.perm.is_sorted() {
            return Ok(host);
        }
        Ok(Layout::strided(element, elements, &self.unpermuted(host.strides_elems())?)?)
    }

    /// With no rolls.
    pub fn holding(self) -> Holding {
        Holding { parts: self.form.parts(), rolls: Vec::new() }
    }

    /// Where the host's shape has its axis of 2, beside the `rank` others.
    fn parts_axis(self, rank: usize) -> Result<Option<usize>, Error> {
        match self.form {
            Form::Pairs => Ok(self.is_complex.then_some(rank)),
            Form::Planes(axis) if axis <= rank => Ok(Some(axis)),
            Form::Planes(_) => Err(self.lacks_parts()),
            Form::Real | Form::Magnitude | Form::Power => Ok(None),
        }
    }

    fn lacks_parts(self) -> Error {
        match self.form {
            Form::Planes(axis) => Error::Planes { tensor: self.name, axis },
            _ => Error::Components(self.name),
        }
    }

    /// The call that writes this tensor, whose shape in the transform is `elements`.
    pub fn written_by(
        self,
        request: Request,
        input: Layout,
        operand: Option<Layout>,
        elements: &[usize],
    ) -> Result<Call, Error> {
        let output = self.layout(input.element().dtype(), elements)?;
        let mut call = Call::new(request, input, operand, output)?;
        call.output_shape = self.dims(&Numbers, elements)?;
        Ok(call)
    }

    fn permuted<T: Copy>(self, values: &[T]) -> Result<Vec<T>, Error> {
        Ok(self.order(values.len())?.into_iter().map(|axis| values[axis]).collect())
    }

    fn unpermuted<T: Copy>(self, values: &[T]) -> Result<Vec<T>, Error> {
        let mut restored = values.to_vec();
        for (axis, &value) in self.order(values.len())?.into_iter().zip(values) {
            restored[axis] = value;
        }
        Ok(restored)
    }

    fn order(self, rank: usize) -> Result<Vec<usize>, Error> {
        match self.perm.len() {
            0 => Ok((0..rank).collect()),
            listed if listed == rank => Ok(self.perm.to_vec()),
            listed => Err(Error::PermRank { listed, rank }),
        }
    }
}
