//! Shape inference: the operators' own rules, over axes that have a length, a name, or neither.

use std::sync::atomic::{AtomicU64, Ordering};

use dftops_core::dim::{Algebra, Numbers, Op};
use dftops_onnx::proto::DimensionProto;
use ort_sys::OrtShapeInferContext;

use super::op::CustomOp;
use crate::host::{Failure, HostAttribute, Result, TensorInfo, ask, call};

/// # Safety
/// `context` is valid.
pub unsafe fn infer(op: &CustomOp, context: *mut OrtShapeInferContext) -> Result<()> {
    let api = op.api;
    // SAFETY: the caller's word. The context owns what it lends.
    let node = op.node(|name| unsafe {
        let attribute = ask!(api, ShapeInferContext_GetAttribute(context, name.as_ptr())).ok()?;
        HostAttribute::new(api, attribute).value()
    })?;
    // SAFETY: as above.
    let inputs = (0..op.operator.tensor_inputs()).map(|position| unsafe {
        TensorInfo::read(api, ask!(api, ShapeInferContext_GetInputTypeShape(context, position))?)
    });
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let shapes: Vec<Vec<_>> =
        inputs.iter().map(|input| input.dims.iter().map(Dim::from).collect()).collect();
    let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
    // An input of unknown rank looks like a scalar, which every rule that reads it refuses.
    let dims = node.output_dims(&&Declared, &shapes, &vec![Dim::Unknown; node.free_lengths()])?;
    let dims = dims.into_iter().map(Dim::declared).collect::<Result<Vec<_>>>()?;
    // The four dtypes share the inference of whichever came first, so `op.dtype` says nothing.
    // SAFETY: as above.
    TensorInfo::lend(api, inputs[0].element.float().unwrap_or(op.dtype), &dims, |info| unsafe {
        call!(api, ShapeInferContext_SetOutputTypeShape(context, 0, info))
    })
}

#[derive(Clone, Copy)]
enum Dim<'a> {
    Known(usize),
    Named(&'a str),
    Unknown,
}

impl<'a> From<&'a DimensionProto> for Dim<'a> {
    fn from(dim: &'a DimensionProto) -> Self {
        match (dim.dim_value, &dim.dim_param) {
            (Some(len), _) => Self::Known(len as usize),
            (_, Some(name)) => Self::Named(name),
            _ => Self::Unknown,
        }
    }
}

impl Dim<'_> {
    /// The host takes no axis without a length or a name, and shares buffers between tensors whose
    /// names agree. So an unknown length gets a name that nothing else has.
    fn declared(self) -> Result<DimensionProto> {
        static NAMED: AtomicU64 = AtomicU64::new(0);

        let mut dim = DimensionProto::default();
        match self {
            Self::Known(len) => dim.set_dim_value(len.try_into().map_err(Failure::invalid)?),
            Self::Named(name) => dim.set_dim_param(name.into()),
            Self::Unknown => {
                dim.set_dim_param(format!("dftops_{}", NAMED.fetch_add(1, Ordering::Relaxed)));
            }
        }
        Ok(dim)
    }
}

struct Declared;

impl<'a> Algebra for &'a Declared {
    type Dim = Dim<'a>;

    fn constant(&self, value: usize) -> Dim<'a> {
        Dim::Known(value)
    }

    fn apply(&self, op: Op, left: Dim<'a>, right: Dim<'a>) -> Dim<'a> {
        match (left, right) {
            (Dim::Known(left), Dim::Known(right)) => Dim::Known(Numbers.apply(op, left, right)),
            _ => Dim::Unknown,
        }
    }

    fn known(&self, dim: Dim<'a>) -> Option<usize> {
        if let Dim::Known(len) = dim { Some(len) } else { None }
    }
}
