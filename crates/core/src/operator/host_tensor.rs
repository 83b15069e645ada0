//! The steps between ONNX's shapes and layouts.

use super::Error;
use crate::dim::{Algebra, Numbers};
use crate::{Call, DType, Element, Layout, Request};

/// How a host holds one of a node's tensors.
#[derive(Clone, Copy)]
pub(super) struct HostTensor<'a> {
    pub name: &'static str,
    pub is_complex: bool,
    /// The host's axis `k` is the transform's axis `perm[k]`. Empty if they are in one order.
    pub perm: &'a [usize],
}

impl HostTensor<'_> {
    pub const fn plain(name: &'static str, is_complex: bool) -> Self {
        HostTensor { name, is_complex, perm: &[] }
    }

    /// The transform's shape, from the host's.
    pub fn elements<A: Algebra>(self, algebra: &A, host: &[A::Dim]) -> Result<Vec<A::Dim>, Error> {
        let host = match host.split_last() {
            _ if !self.is_complex => host,
            Some((&last, rest)) if matches!(algebra.known(last), None | Some(2)) => rest,
            _ => return Err(Error::Components(self.name)),
        };
        self.unpermuted(host)
    }

    /// The host's shape, from the transform's.
    pub fn dims<A: Algebra>(self, algebra: &A, elements: &[A::Dim]) -> Result<Vec<A::Dim>, Error> {
        let mut dims = self.permuted(elements)?;
        dims.extend(self.is_complex.then(|| algebra.constant(2)));
        Ok(dims)
    }

    pub fn layout(self, dtype: DType, elements: &[usize]) -> Result<Layout, Error> {
        let element = if self.is_complex { Element::Complex(dtype) } else { Element::Real(dtype) };
        let host = Layout::dense(element, &self.permuted(elements)?)?;
        if self.perm.is_sorted() {
            return Ok(host);
        }
        Ok(Layout::strided(element, elements, &self.unpermuted(host.strides_elems())?)?)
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
