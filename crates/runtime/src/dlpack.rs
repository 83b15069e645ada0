//! DLPack, by which libraries lend each other tensors without a copy.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use dftops_kernel::Strided;

use crate::{DataType, Device, DeviceKind, Error, Tensor};

/// Of the structures below.
pub const VERSION: [u32; 2] = [1, 0];
const READ_ONLY: u64 = 1;
const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;
const WEBGPU: i32 = 15;
const COMPLEX: u8 = 5;

/// `DLTensor`
#[repr(C)]
pub struct Raw {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    type_code: u8,
    type_bits: u8,
    type_lanes: u16,
    shape: *const i64,
    strides_elems: *const i64,
    offset_bytes: u64,
}

/// `DLManagedTensorVersioned`
#[repr(C)]
pub struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    raw: Raw,
}

/// `DLManagedTensor`, from before version 1.
#[repr(C)]
pub struct Legacy {
    raw: Raw,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// What a [`Raw`] says, checked.
pub struct Description {
    /// Of the element at index zero.
    pub address: *mut u8,
    /// `None` for the host's memory.
    pub gpu: Option<usize>,
    pub dtype: DataType,
    /// Whether an element is two numbers of `dtype`.
    pub is_complex: bool,
    pub shape: Vec<usize>,
    pub strides_elems: Vec<isize>,
}

impl Raw {
    /// # Safety
    /// The shape and any strides have as many entries as the rank says.
    pub unsafe fn describe(&self) -> Result<Description, Error> {
        let gpu = match self.device {
            [CPU | PINNED, _] => None,
            [code, ordinal] if is_cuda(code) => Some(ordinal as usize),
            [other, _] => {
                return Err(Error::DlPack(format!(
                    "device type {other} is neither a CPU nor CUDA"
                )));
            }
        };
        let (code, bits, lanes) = (self.type_code, self.type_bits, self.type_lanes);
        let is_complex = code == COMPLEX;
        let wanted = if is_complex { (type_of(DataType::F32).0, bits / 2) } else { (code, bits) };
        let dtype = DataType::ALL.iter().find(|&&dtype| type_of(dtype) == wanted && lanes == 1);
        let &dtype = dtype.ok_or(Error::DlPackType { code, bits, lanes })?;
        let rank =
            usize::try_from(self.rank).ok().filter(|&rank| rank == 0 || !self.shape.is_null());
        let rank = rank.ok_or_else(|| Error::DlPack("the tensor has no shape".into()))?;
        // SAFETY: the caller's promise.
        let numbers =
            |start: *const i64| (0..rank).map(move |axis| unsafe { start.add(axis).read() });
        // A negative length becomes one that is too large.
        let shape: Vec<_> = numbers(self.shape).map(|len| len as usize).collect();
        let strides_elems = match self.strides_elems.is_null() {
            true => Strided::dense(dtype, &shape)?.strides_elems().into(),
            false => numbers(self.strides_elems).map(|step| step as isize).collect(),
        };
        let address = self.data.wrapping_add(self.offset_bytes as usize);
        Ok(Description { address, gpu, dtype, is_complex, shape, strides_elems })
    }
}

impl Description {
    /// A complex tensor gains an axis of 2.
    ///
    /// # Safety
    /// As for [`Tensor::from_foreign`].
    pub(crate) unsafe fn into_tensor(
        mut self,
        owner: impl Send + Sync + 'static,
    ) -> Result<Tensor, Error> {
        if self.is_complex {
            self.strides_elems.iter_mut().for_each(|step| *step = step.saturating_mul(2));
            self.strides_elems.push(1);
            self.shape.push(2);
        }
        let device = self.gpu.map_or_else(Device::cpu, Device::cuda)?;
        let Self { address, dtype, shape, strides_elems, .. } = self;
        // SAFETY: the caller's promise.
        unsafe { Tensor::from_foreign(&device, address, dtype, &shape, &strides_elems, owner) }
    }
}

/// A tensor on loan. Dropping it gives it back.
pub struct Loan(Managed);

#[derive(Clone, Copy)]
pub enum Managed {
    Versioned(NonNull<Versioned>),
    Legacy(NonNull<Legacy>),
}

// SAFETY: the structure is only read, and DLPack lets any thread call the deleter.
unsafe impl Send for Loan {}
// SAFETY: as above.
unsafe impl Sync for Loan {}

impl Loan {
    /// # Safety
    /// The structure is valid, and nobody else will call its deleter. Nothing writes to its
    /// elements while dftops reads them.
    pub unsafe fn new(managed: Managed) -> Self {
        Self(managed)
    }

    /// Lends one of ours, once its device has finished with it.
    pub fn of(tensor: &Tensor) -> Result<Self, Error> {
        Ok(Self(Managed::Versioned(lend_versioned(tensor)?)))
    }

    /// As [`Self::of`], for a borrower that knows no versions.
    pub fn legacy_of(tensor: &Tensor) -> Result<Self, Error> {
        if is_read_only(tensor) {
            return Err(Error::DlPack("a tensor that is read-only needs version 1".into()));
        }
        let (context, deleter) = (ptr::null_mut(), Some(free::<Legacy> as _));
        Ok(Self(Managed::Legacy(lend(tensor, |raw| Legacy { raw, context, deleter })?)))
    }

    /// The structure, for a borrower who will call its deleter.
    pub fn into_managed(self) -> Managed {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn describe(&self) -> Result<Description, Error> {
        // SAFETY: the structure is valid, and every version starts with its major number.
        unsafe {
            match self.0 {
                Managed::Legacy(managed) => managed.as_ref().raw.describe(),
                Managed::Versioned(managed) => match managed.cast::<u32>().read() {
                    1 => managed.as_ref().raw.describe(),
                    major => Err(Error::DlPack(format!("version {major} came where 1 is known"))),
                },
            }
        }
    }

    pub fn is_writable(&self) -> bool {
        match self.0 {
            Managed::Legacy(_) => true,
            // SAFETY: the structure is valid, and every version has the flags in this place.
            Managed::Versioned(managed) => unsafe { (*managed.as_ptr()).flags & READ_ONLY == 0 },
        }
    }

    /// For a copy that its lender cannot see, so that what is written to it would be lost.
    pub fn forbid_writes(&mut self) {
        if let Managed::Versioned(managed) = self.0 {
            // SAFETY: the structure is valid and ours, and every version has the flags in this place.
            unsafe { (*managed.as_ptr()).flags |= READ_ONLY };
        }
    }

    /// On CUDA, the work that writes it must be finished, or queued on the legacy stream.
    pub fn into_tensor(self) -> Result<Tensor, Error> {
        let description = self.describe()?;
        if let Some(ordinal) = description.gpu {
            crate::fork::claim_gpu(DeviceKind::Cuda)?;
            dftops_cuda::Gpu::open(ordinal)?.context()?.wait_for_legacy_stream()?;
        }
        // SAFETY: the loan keeps the elements alive, and its maker promised the rest.
        unsafe { description.into_tensor(self) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the structure is valid, and its deleter is ours to call, once.
        unsafe {
            match self.0 {
                Managed::Versioned(it) => (*it.as_ptr()).deleter.map(|free| free(it.as_ptr())),
                Managed::Legacy(it) => (*it.as_ptr()).deleter.map(|free| free(it.as_ptr())),
            };
        }
    }
}

impl Tensor {
    /// Borrows a `DLManagedTensorVersioned` on the CPU or on CUDA, and calls its deleter when done
    /// with it, or on failure. A complex tensor gains an axis of 2.
    ///
    /// # Safety
    /// The structure is valid, and nobody else will call its deleter. Nothing writes to its
    /// elements while dftops reads them; on CUDA, work queued on the legacy stream is waited for.
    pub unsafe fn from_dlpack(managed: NonNull<c_void>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Loan::new(Managed::Versioned(managed.cast())) }.into_tensor()
    }

    /// Lends it as a `DLManagedTensorVersioned`, once its device has finished with it. The
    /// borrower calls the deleter.
    pub fn to_dlpack(&self) -> Result<NonNull<c_void>, Error> {
        Ok(lend_versioned(self)?.cast())
    }
}

/// DLPack's type and number of a device.
pub fn device_of(device: &Device) -> [i32; 2] {
    let code = match device.kind() {
        DeviceKind::Cpu => CPU,
        DeviceKind::Cuda => CUDA,
        DeviceKind::WebGpu => WEBGPU,
    };
    [code, device.ordinal() as i32]
}

/// Whether a type of device has CUDA's memory.
pub fn is_cuda(code: i32) -> bool {
    matches!(code, CUDA | MANAGED)
}

/// DLPack's code and bits.
fn type_of(dtype: DataType) -> (u8, u8) {
    let code = match dtype {
        DataType::I8 | DataType::I16 | DataType::I32 | DataType::I64 => 0,
        DataType::BF16 => 4,
        DataType::Bool => 6,
        _ if dtype.is_float() => 2,
        _ => 1,
    };
    (code, dtype.size_bytes() as u8 * 8)
}

/// Whether its memory was lent to us to be read alone.
pub(crate) fn is_read_only(tensor: &Tensor) -> bool {
    tensor.memory().owner.downcast_ref::<Loan>().is_some_and(|loan| !loan.is_writable())
}

/// A structure for C, followed by what it points to.
#[repr(C)]
pub(crate) struct Lent<T> {
    pub head: T,
    shape_and_strides: Vec<i64>,
    tensor: Tensor,
}

impl<T> Lent<T> {
    pub fn new(tensor: &Tensor, wrap: impl FnOnce(Raw) -> T) -> Result<Self, Error> {
        let unaddressed =
            || Error::DlPack("WebGPU's memory has no address; copy it to the CPU".into());
        let data = tensor.address().ok_or_else(unaddressed)?;
        tensor.device().wait()?;
        // Some borrowers compare even the strides that are never stepped along with row-major ones.
        let dense = Strided::dense(tensor.dtype(), tensor.shape())?;
        let strides =
            if tensor.is_contiguous() { dense.strides_elems() } else { tensor.strides_elems() };
        let lens = tensor.shape().iter().map(|&len| len as i64);
        let shape_and_strides: Vec<_> =
            lens.chain(strides.iter().map(|&step| step as i64)).collect();
        let (type_code, type_bits) = type_of(tensor.dtype());
        let head = wrap(Raw {
            data,
            device: device_of(tensor.device()),
            rank: strides.len() as i32,
            type_code,
            type_bits,
            type_lanes: 1,
            shape: shape_and_strides.as_ptr(),
            strides_elems: shape_and_strides[strides.len()..].as_ptr(),
            offset_bytes: 0,
        });
        Ok(Self { head, shape_and_strides, tensor: tensor.clone() })
    }
}

fn lend_versioned(tensor: &Tensor) -> Result<NonNull<Versioned>, Error> {
    let flags = if is_read_only(tensor) { READ_ONLY } else { 0 };
    let (context, deleter) = (ptr::null_mut(), Some(free::<Versioned> as _));
    lend(tensor, |raw| Versioned { version: VERSION, context, deleter, flags, raw })
}

fn lend<T>(tensor: &Tensor, wrap: impl FnOnce(Raw) -> T) -> Result<NonNull<T>, Error> {
    Ok(NonNull::from(Box::leak(Box::new(Lent::new(tensor, wrap)?))).cast())
}

unsafe extern "C" fn free<T>(head: *mut T) {
    // SAFETY: this is the deleter of what `lend` boxed.
    drop(unsafe { Box::from_raw(head.cast::<Lent<T>>()) });
}
