//! Tensors on any device.

mod draft;
mod positions;
mod transfer;
mod views;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::{fmt, slice};

use dftops_kernel::{DataType, Scalar, Strided};
pub(crate) use draft::Draft;
pub(crate) use positions::Positions;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::device::{Memory, Storage};
use crate::{Device, DeviceKind, Error};

/// Tensors by name.
pub type Named = BTreeMap<String, Tensor>;

/// An array of numbers on a device, with any strides.
///
/// Clones and views share its memory. Operations never change a tensor: they make a new one.
#[derive(Clone)]
pub struct Tensor {
    /// Every element lies in the storage.
    layout: Strided,
    storage: Arc<Storage>,
}

impl Tensor {
    /// All zeros.
    pub fn zeros(dtype: DataType, shape: &[usize], device: &Device) -> Result<Self, Error> {
        let zero = Self::from_values(dtype, &[], [0.0])?.to(device)?;
        zero.broadcast_to(shape)?.copied()
    }

    /// On the CPU, from row-major elements in the machine's byte order.
    pub fn from_bytes(dtype: DataType, shape: &[usize], bytes: &[u8]) -> Result<Self, Error> {
        Self::from_source(dtype, shape, bytes.len(), |target| target.copy_from_slice(bytes))
    }

    /// As [`Self::from_bytes`], for `got_bytes` that only `copy` can reach.
    #[doc(hidden)]
    pub fn from_source(
        dtype: DataType,
        shape: &[usize],
        got_bytes: usize,
        copy: impl FnOnce(&mut [u8]),
    ) -> Result<Self, Error> {
        let needed_bytes = Strided::dense(dtype, shape)?.span_bytes().len();
        if needed_bytes != got_bytes {
            return Err(Error::DataSize { shape: shape.into(), dtype, needed_bytes, got_bytes });
        }
        Self::filled_by(dtype, shape, copy)
    }

    /// On the CPU, from row-major elements.
    pub fn from_slice<T: Scalar>(elements: &[T], shape: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements))
    }

    /// On the CPU. `fill` must write every byte.
    #[doc(hidden)]
    pub fn filled_by(
        dtype: DataType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Self, Error> {
        let mut tensor = Self::unwritten(dtype, shape, &Device::host())?;
        fill(tensor.bytes_mut().expect("a new tensor has one owner"));
        Ok(tensor)
    }

    /// On the CPU, with `values` rounded to `dtype`, and zeros if they run out.
    #[doc(hidden)]
    pub fn from_values(
        dtype: DataType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self, Error> {
        let mut values = values.into_iter();
        Self::filled_by(dtype, shape, |bytes| {
            for element in bytes.chunks_exact_mut(dtype.size_bytes()) {
                dtype.encode(values.next().unwrap_or(0.0), element);
            }
        })
    }

    /// Uniform noise in [-1, 1), which in integers is all zeros.
    #[doc(hidden)]
    pub fn seeded(dtype: DataType, shape: &[usize], seed: u64) -> Result<Self, Error> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self::from_values(dtype, shape, std::iter::repeat_with(|| random.random_range(-1.0..1.0)))
    }

    /// Borrows someone else's memory, on the CPU or on CUDA, and drops `owner` when done with it.
    ///
    /// # Safety
    /// With index zero at `address`, the elements and all between them can be read on `device`
    /// while `owner` lives. Nothing writes to them while dftops reads them.
    #[doc(hidden)]
    pub unsafe fn from_foreign(
        device: &Device,
        address: *mut u8,
        dtype: DataType,
        shape: &[usize],
        strides_elems: &[isize],
        owner: impl Any + Send + Sync,
    ) -> Result<Self, Error> {
        let layout = Strided::new(dtype, shape, strides_elems)?;
        if layout.is_empty() {
            return Self::unwritten(dtype, shape, device);
        }
        let is_aligned = !address.is_null() && address.addr().is_multiple_of(dtype.size_bytes());
        if !is_aligned || device.kind() == DeviceKind::WebGpu {
            return Err(Error::Address(dtype));
        }
        let memory = Memory {
            address: address.wrapping_sub(layout.offset_elems() * dtype.size_bytes()),
            size_bytes: layout.span_bytes().end,
            owner: Box::new(owner),
        };
        Ok(Self { layout, storage: Storage::foreign(device, memory).into() })
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DataType {
        self.layout.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The step along each axis, in elements.
    pub fn strides_elems(&self) -> &[isize] {
        self.layout.strides_elems()
    }

    /// Where it lies.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// The size of its elements, without any gaps between them.
    pub fn size_bytes(&self) -> usize {
        self.len() * self.dtype().size_bytes()
    }

    /// Whether it is row-major with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// The address of the element at index zero, on its device. WebGPU has none.
    #[doc(hidden)]
    pub fn address(&self) -> Option<*mut u8> {
        let (start, offset_bytes) = (self.memory().address, self.offset_bytes());
        (!start.is_null()).then(|| start.wrapping_add(offset_bytes))
    }

    /// Its elements, if it is contiguous and on the CPU.
    pub fn bytes(&self) -> Option<&[u8]> {
        self.span().filter(|_| self.is_contiguous())
    }

    /// As [`Self::bytes`], if nothing shares its memory either.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let is_alone = Arc::get_mut(&mut self.storage).is_some_and(|storage| !storage.is_foreign());
        let (span, start) = (self.layout.span_bytes(), self.memory().address);
        // SAFETY: the span lies in the storage, which is on the host, and which only `self` reaches.
        let lend = || unsafe { slice::from_raw_parts_mut(start.add(span.start), span.len()) };
        (is_alone && self.bytes().is_some()).then(lend)
    }

    /// The elements of a contiguous tensor on the CPU, as `T`: their own type, or bytes.
    pub(crate) fn elements<T: Scalar>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes().expect("it is contiguous and on the CPU"))
    }

    /// As [`Self::elements`], of a new tensor.
    pub(crate) fn elements_mut<T: Scalar>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut().expect("it is new and on the CPU"))
    }

    /// A contiguous tensor that holds whatever its memory did.
    pub(crate) fn unwritten(dtype: DataType, shape: &[usize], on: &Device) -> Result<Self, Error> {
        Self::with_storage(Strided::dense(dtype, shape)?, on)
    }

    pub(crate) fn layout(&self) -> &Strided {
        &self.layout
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.storage.memory()
    }

    pub(crate) fn shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// Whether it takes up most of a storage of ours, which just so many tensors share.
    pub(crate) fn fills_storage_held_by(&self, tensors: usize) -> bool {
        let is_alone = Arc::strong_count(&self.storage) == tensors && !self.storage.is_foreign();
        // Another thread's reads come before its letting go, and so before any write of ours.
        fence(Ordering::Acquire);
        is_alone && self.size_bytes() > self.memory().size_bytes / 4 * 3
    }

    pub(crate) fn offset_bytes(&self) -> usize {
        if self.is_empty() { 0 } else { self.layout.offset_elems() * self.dtype().size_bytes() }
    }

    fn with_storage(layout: Strided, device: &Device) -> Result<Self, Error> {
        Ok(Self { storage: Storage::new(device, layout.span_bytes().end)?.into(), layout })
    }

    /// The bytes from its lowest element to its highest, if it is on the CPU.
    pub(crate) fn span(&self) -> Option<&[u8]> {
        let (span, start) = (self.layout.span_bytes(), self.memory().address);
        // SAFETY: the span lies in the storage, which is on the host, and is not written while shared.
        let lend = || unsafe { slice::from_raw_parts(start.add(span.start), span.len()) };
        self.device().is_host().then(lend)
    }
}

/// As `2x3x4 float32`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layout.fmt(f)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({self} on {:?})", self.device())
    }
}
