//! One operator for one dtype: its signature, and the life of its kernels.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use dftops_core::DType;
use dftops_core::operator::{self, Attribute, Node, Operator};
use dftops_onnx::rewrite::THIN_PRODUCT;
use ort_sys::OrtCustomOpInputOutputCharacteristic::{self as Presence, *};
use ort_sys::{
    ONNXTensorElementDataType as ElementType, OrtApi, OrtCustomOp, OrtKernelContext, OrtKernelInfo,
    OrtMemType, OrtShapeInferContext, OrtStatusPtr,
};

use super::{API_VERSION, c_name, shapes, thin_product};
use crate::host::{Api, Context, Failure, KernelInfo, Result, TensorInfo};
use crate::kernel;

#[repr(C)]
pub struct CustomOp {
    table: OrtCustomOp,
    pub api: Api,
    pub operator: Operator,
    pub dtype: DType,
    name: CString,
}

impl CustomOp {
    pub fn new(api: Api, operator: Operator, dtype: DType) -> Self {
        let table = OrtCustomOp {
            version: API_VERSION,
            GetName: Some(name),
            GetExecutionProviderType: Some(cpu_provider),
            GetInputTypeCount: Some(input_count),
            GetInputType: Some(input_type),
            GetInputCharacteristic: Some(input_presence),
            GetInputMemoryType: Some(memory_type),
            GetVariadicInputMinArity: Some(zero),
            GetVariadicInputHomogeneity: Some(zero),
            GetOutputTypeCount: Some(output_count),
            GetOutputType: Some(output_type),
            GetOutputCharacteristic: Some(output_presence),
            GetVariadicOutputMinArity: None,
            GetVariadicOutputHomogeneity: None,
            InferOutputShapeFn: Some(infer_shape),
            CreateKernelV2: Some(create_kernel),
            KernelComputeV2: Some(compute),
            KernelDestroy: Some(destroy_kernel),
            CreateKernel: None,
            KernelCompute: None,
            GetStartVersion: None,
            GetEndVersion: None,
            GetMayInplace: None,
            ReleaseMayInplace: None,
            GetAliasMap: None,
            ReleaseAliasMap: None,
        };
        Self { table, api, operator, dtype, name: c_name(operator.name()) }
    }

    /// It has the signature of a complex product: two tensors, and no attributes.
    pub fn thin_product(api: Api) -> Self {
        let like = Self::new(api, Operator::ComplexMul, DType::F32);
        let table = OrtCustomOp {
            InferOutputShapeFn: None,
            KernelComputeV2: Some(compute_thin_product),
            ..like.table
        };
        Self { table, name: c_name(THIN_PRODUCT), ..like }
    }

    /// The host does not list a node's attributes, so one with an unknown name goes unnoticed.
    pub fn node(&self, attribute: impl Fn(&CStr) -> Option<Attribute>) -> Result<Node> {
        let names = self.operator.attributes().iter().map(|&(name, _)| name);
        let given = names.filter_map(|name| Some((name, attribute(&c_name(name))?)));
        Ok(Node::new(self.operator, given)?)
    }
}

struct Kernel {
    api: Api,
    node: Node,
}

impl Kernel {
    fn run(&self, context: &Context) -> Result<()> {
        let inputs = context.inputs()?;
        let needed = self.node.operator().tensor_inputs();
        let (tensors, lengths) = match inputs.split_at_checked(needed) {
            Some((tensors, [])) => (tensors, Vec::new()),
            Some((tensors, [lengths])) => match operator::lengths_in_shape(&lengths.shape) {
                Some(lens) => (tensors, lens.iter().map(|&len| len as i64).collect()),
                None => (tensors, lengths.integers()?),
            },
            _ => return Err(operator::Error::InputCount { got: inputs.len(), needed }.into()),
        };
        context.run(&kernel::call(&self.node, tensors, &lengths)?, tensors)
    }
}

/// Stands for the pointer that the host passes back, which is to the start of a [`CustomOp`].
type This = *const OrtCustomOp;

unsafe fn this(op: This) -> &'static CustomOp {
    // SAFETY: only a `CustomOp` holds these callbacks, and none is ever freed.
    unsafe { &*op.cast() }
}

unsafe extern "system" fn name(op: This) -> *const c_char {
    // SAFETY: see `This`.
    unsafe { this(op) }.name.as_ptr()
}

extern "system" fn cpu_provider(_: This) -> *const c_char {
    ptr::null()
}

unsafe extern "system" fn input_count(op: This) -> usize {
    // SAFETY: see `This`.
    let operator = unsafe { this(op) }.operator;
    operator.tensor_inputs() + usize::from(operator.takes_lengths())
}

unsafe extern "system" fn input_type(op: This, position: usize) -> ElementType {
    // SAFETY: see `This`.
    let op = unsafe { this(op) };
    if position < op.operator.tensor_inputs() {
        TensorInfo::element_of(op.dtype)
    } else {
        ElementType::ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
    }
}

unsafe extern "system" fn input_presence(op: This, position: usize) -> Presence {
    // SAFETY: see `This`.
    if position < unsafe { this(op) }.operator.tensor_inputs() {
        INPUT_OUTPUT_REQUIRED
    } else {
        INPUT_OUTPUT_OPTIONAL
    }
}

extern "system" fn memory_type(_: This, _: usize) -> OrtMemType {
    OrtMemType::OrtMemTypeDefault
}

extern "system" fn zero(_: This) -> c_int {
    0
}

extern "system" fn output_count(_: This) -> usize {
    1
}

unsafe extern "system" fn output_type(op: This, _: usize) -> ElementType {
    // SAFETY: see `This`.
    TensorInfo::element_of(unsafe { this(op) }.dtype)
}

extern "system" fn output_presence(_: This, _: usize) -> Presence {
    INPUT_OUTPUT_REQUIRED
}

/// The host drops this status, so a faulty node is left for its kernel to report.
unsafe extern "system" fn infer_shape(
    op: This,
    context: *mut OrtShapeInferContext,
) -> OrtStatusPtr {
    // SAFETY: see `This`. The context is lent for this call.
    unsafe {
        let op = this(op);
        op.api.guarded(|| shapes::infer(op, context).or(Ok(())))
    }
}

unsafe extern "system" fn create_kernel(
    op: This,
    _: *const OrtApi,
    info: *const OrtKernelInfo,
    kernel: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: see `This`. The info is lent for this call.
    let (op, info) = unsafe { (this(op), KernelInfo::new(this(op).api, info)) };
    op.api.guarded(|| {
        let named =
            |failure: Failure| failure.within(format!("{} node {:?}", op.operator, info.name()));
        let node = op.node(|name| info.attribute(name)).map_err(named)?;
        // SAFETY: the host gives a place for the kernel, and passes it to `destroy_kernel`.
        unsafe { kernel.write(Box::into_raw(Box::new(Kernel { api: op.api, node })).cast()) };
        Ok(())
    })
}

unsafe extern "system" fn compute(
    kernel: *mut c_void,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: `create_kernel` made it.
    let kernel = unsafe { &*kernel.cast::<Kernel>() };
    // SAFETY: the context is lent for this call, by the CPU provider.
    kernel.api.guarded(|| kernel.run(&unsafe { Context::new(kernel.api, context) }))
}

unsafe extern "system" fn compute_thin_product(
    kernel: *mut c_void,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: as in `compute`.
    let api = unsafe { &*kernel.cast::<Kernel>() }.api;
    // SAFETY: as in `compute`.
    api.guarded(|| thin_product::run(&unsafe { Context::new(api, context) }))
}

unsafe extern "system" fn destroy_kernel(kernel: *mut c_void) {
    // SAFETY: `create_kernel` made it, and this is its last use.
    drop(unsafe { Box::from_raw(kernel.cast::<Kernel>()) });
}
