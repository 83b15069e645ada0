//! Devices and tensors.

use std::ffi::c_void;
use std::ptr::NonNull;

use dftops_runtime::dlpack::{Loan, Managed};
use dftops_runtime::{DataType, Device, DeviceKind, Error, Tensor};

use super::{deliver, deliver_handle, free, items};
use crate::arguments::{array, choice, null, required};
use crate::status::{Failure, Status, guarded};

/// In the order of their codes, from 1.
const DTYPES: [DataType; 13] = {
    use DataType::*;
    [F16, BF16, F32, F64, Bool, I8, I16, I32, I64, U8, U16, U32, U64]
};
/// In the order of their codes, from 0.
const DEVICE_KINDS: [DeviceKind; 3] = [DeviceKind::Cpu, DeviceKind::Cuda, DeviceKind::WebGpu];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CDevice {
    kind: i32,
    ordinal: u32,
}

#[repr(C)]
pub struct CTensorInfo {
    dtype: i32,
    device: CDevice,
    rank: usize,
    shape: *const usize,
    strides: *const isize,
    size_bytes: usize,
}

impl CDevice {
    pub fn open(self) -> Result<Device, Failure> {
        Ok(match (choice("the device's kind", self.kind, 0, &DEVICE_KINDS)?, self.ordinal) {
            (DeviceKind::Cuda, ordinal) => Device::cuda(ordinal as usize)?,
            (DeviceKind::WebGpu, 0) if cfg!(feature = "webgpu") => Device::webgpu()?,
            // The wheel builds the runtime once, with WebGPU. Since nothing here calls that code,
            // the linker leaves it out of this library.
            (DeviceKind::WebGpu, 0) => return Err(Error::NotBuilt(DeviceKind::WebGpu).into()),
            (_, 0) => Device::cpu()?,
            (kind, _) => {
                return Err(Failure::invalid(format!("the ordinal of {kind} is always 0")));
            }
        })
    }
}

fn dtype_of(code: i32) -> Result<DataType, Failure> {
    choice("dtype", code, 1, &DTYPES)
}

fn position<T: PartialEq>(meanings: &[T], meaning: T) -> i32 {
    meanings.iter().position(|each| *each == meaning).expect("the header has a code for each")
        as i32
}

#[unsafe(no_mangle)]
pub extern "C" fn dftops_device_wait(device: CDevice) -> Status {
    guarded(|| Ok(device.open()?.wait()?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_new(
    dtype: i32,
    rank: usize,
    shape: *const usize,
    data: *const u8,
    size_bytes: usize,
    device: CDevice,
    result: *mut *mut Tensor,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        deliver_handle(result, || {
            let (dtype, shape, device) =
                (dtype_of(dtype)?, array("shape", shape, rank)?, device.open()?);
            Ok(match (data.is_null(), size_bytes) {
                (true, 0) => Tensor::zeros(dtype, shape, &device)?,
                _ => Tensor::from_bytes(dtype, shape, items("data", data, size_bytes)?)?
                    .to(&device)?,
            })
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_describe(
    tensor: *const Tensor,
    result: *mut CTensorInfo,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        deliver(result, || {
            let tensor = required("tensor", tensor)?;
            let kind = position(&DEVICE_KINDS, tensor.device().kind());
            Ok(CTensorInfo {
                dtype: position(&DTYPES, tensor.dtype()) + 1,
                device: CDevice { kind, ordinal: tensor.device().ordinal() as u32 },
                rank: tensor.shape().len(),
                shape: tensor.shape().as_ptr(),
                strides: tensor.strides_elems().as_ptr(),
                size_bytes: tensor.size_bytes(),
            })
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_read(
    tensor: *const Tensor,
    data: *mut u8,
    size_bytes: usize,
) -> Status {
    // SAFETY: the header's contract, and the size is checked.
    guarded(|| unsafe {
        let dense = required("tensor", tensor)?.to(&Device::cpu()?)?.contiguous()?;
        let bytes = dense.bytes().unwrap_or_default();
        if items("data", data, size_bytes)?.len() != bytes.len() {
            let needed_bytes = bytes.len();
            return Err(Failure::invalid(format!(
                "{dense} takes {needed_bytes} bytes, not {size_bytes}"
            )));
        }
        data.copy_from(bytes.as_ptr(), size_bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_to(
    tensor: *const Tensor,
    device: CDevice,
    result: *mut *mut Tensor,
) -> Status {
    // SAFETY: the header's contract.
    unsafe { deliver_handle(result, || Ok(required("tensor", tensor)?.to(&device.open()?)?)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_view(
    tensor: *const Tensor,
    dtype: i32,
    rank: usize,
    shape: *const usize,
    offset_bytes: usize,
    result: *mut *mut Tensor,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        deliver_handle(result, || {
            let (tensor, shape) = (required("tensor", tensor)?, array("shape", shape, rank)?);
            Ok(tensor.viewed_as(dtype_of(dtype)?, shape, offset_bytes)?)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_from_dlpack(
    managed: *mut c_void,
    result: *mut *mut Tensor,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        // Taken first, so that every failure gives it back.
        let loan =
            NonNull::new(managed).map(|managed| Loan::new(Managed::Versioned(managed.cast())));
        deliver_handle(result, || Ok(loan.ok_or_else(|| null("managed"))?.into_tensor()?))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_to_dlpack(
    tensor: *const Tensor,
    result: *mut NonNull<c_void>,
) -> Status {
    // SAFETY: the header's contract.
    unsafe { deliver(result, || Ok(required("tensor", tensor)?.to_dlpack()?)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_tensor_free(tensor: *mut Tensor) {
    // SAFETY: the header's contract.
    unsafe { free(tensor) }
}
