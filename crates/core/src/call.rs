//! A request with its checked tensors: the one thing that every back end takes.

use crate::request::Demand;
use crate::stage::Stage;
use crate::{DType, Element, Layout, Request, lower};

/// Why a tensor does not suit a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TensorError {
    #[error("the {tensor} has shape {got:?}, but must have {needed:?}")]
    Shape { tensor: &'static str, got: Vec<usize>, needed: Vec<usize> },
    #[error("the {tensor} is {got}, but must be {}", if got.is_complex() { "real" } else { "complex" })]
    Element { tensor: &'static str, got: Element },
    #[error("the tensors mix float64 with {0}; either all of them or none must be float64")]
    MixedPrecision(DType),
    #[error("the output's strides may put two elements in one place; each needs its own")]
    OutputStrides,
    #[error("the {tensor} is null, or not aligned to its {dtype} numbers")]
    Misaligned { tensor: &'static str, dtype: DType },
    #[error("the output shares memory with the {0}; it needs memory of its own")]
    Overlap(&'static str),
}

/// A request, and the layouts of tensors that suit it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    input: Layout,
    operand: Option<Layout>,
    output: Layout,
    request: Request,
    /// The shape of the tensor that a host makes for the output. In ONNX it has the axes in the
    /// host's order, and an axis of 2 for a complex number's parts.
    pub output_shape: Vec<usize>,
}

impl Call {
    /// `operand` is the second input: a window, weights, or the other factor.
    ///
    /// # Panics
    /// If the request takes an operand and none is given, or the other way round.
    pub fn new(
        request: Request,
        input: Layout,
        operand: Option<Layout>,
        output: Layout,
    ) -> Result<Self, TensorError> {
        let demands = request.demands();
        assert_eq!(demands.1.is_some(), operand.is_some(), "the request decides the inputs");
        check(demands.0, &input)?;
        check(demands.2, &output)?;
        if let (Some(demand), Some(operand)) = (demands.1, &operand) {
            check(demand, operand)?;
        }
        if !output.is_nested() {
            return Err(TensorError::OutputStrides);
        }
        let dtypes = [Some(&input), Some(&output), operand.as_ref()]
            .map(|layout| Some(layout?.element().dtype()));
        let narrow = dtypes.into_iter().flatten().find(|&dtype| dtype != DType::F64);
        if let Some(narrow) = narrow.filter(|_| dtypes.contains(&Some(DType::F64))) {
            return Err(TensorError::MixedPrecision(narrow));
        }
        Ok(Self { output_shape: output.shape().into(), request, input, operand, output })
    }

    /// What the call does, in order. There are no stages if the output is empty.
    ///
    /// A back end asks when it plans, so a call whose plan is cached does not pay for them.
    pub fn stages(&self) -> Vec<Stage> {
        lower::stages(self)
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn input(&self) -> &Layout {
        &self.input
    }

    pub fn operand(&self) -> Option<&Layout> {
        self.operand.as_ref()
    }

    pub fn output(&self) -> &Layout {
        &self.output
    }

    /// The type of the arithmetic, and of temporaries and tables.
    pub fn precision(&self) -> DType {
        self.input.element().dtype().precision()
    }

    /// Checks the addresses of the elements at index zero. A missing operand's is not looked at.
    pub fn check_addresses(
        &self,
        input: usize,
        operand: usize,
        output: usize,
    ) -> Result<(), TensorError> {
        let span = |tensor, layout: &Layout, address: usize| {
            let (dtype, span) = (layout.element().dtype(), layout.span_bytes());
            let is_usable = address != 0 && address.is_multiple_of(dtype.size_bytes());
            if !is_usable && !layout.is_empty() {
                return Err(TensorError::Misaligned { tensor, dtype });
            }
            Ok(address.wrapping_add_signed(span.start)..address.wrapping_add_signed(span.end))
        };
        let written = span("output", &self.output, output)?;
        let second = self.request.demands().1.zip(self.operand());
        let second = second.map(|(demand, layout)| (demand.name, layout, operand));
        for (name, layout, address) in [("input", &self.input, input)].into_iter().chain(second) {
            let read = span(name, layout, address)?;
            if read.start.max(written.start) < read.end.min(written.end) {
                return Err(TensorError::Overlap(name));
            }
        }
        Ok(())
    }
}

fn check(demand: Demand, layout: &Layout) -> Result<(), TensorError> {
    let (tensor, got) = (demand.name, layout.element());
    let planes: &[usize] = if demand.has_planes { &[2] } else { &[] };
    if layout.shape().split_at_checked(demand.shape.len()) != Some((demand.shape, planes)) {
        let (got, needed) = (layout.shape().into(), [demand.shape, planes].concat());
        return Err(TensorError::Shape { tensor, got, needed });
    }
    if demand.is_complex == Some(!got.is_complex()) {
        return Err(TensorError::Element { tensor, got });
    }
    Ok(())
}
