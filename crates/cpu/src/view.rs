//! Borrowed tensors.

use std::marker::PhantomData;

use dftops_core::{DType, Element, Layout};
use half::{bf16, f16};
use num_complex::Complex;

use crate::Error;

/// The element types: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], and [`Complex`] of each.
pub trait Number: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const ELEMENT: super::Element;
    }
}

macro_rules! numbers {
    ($($real:ty = $dtype:ident),*) => {$(
        impl Number for $real {}
        impl Number for Complex<$real> {}
        impl sealed::Sealed for $real {
            const ELEMENT: Element = Element::Real(DType::$dtype);
        }
        impl sealed::Sealed for Complex<$real> {
            const ELEMENT: Element = Element::Complex(DType::$dtype);
        }
    )*};
}
numbers!(f16 = F16, bf16 = BF16, f32 = F32, f64 = F64);

/// A tensor to read.
#[derive(Clone, Debug)]
pub struct View<'a> {
    /// The element at index zero.
    pub(crate) first: *mut u8,
    pub(crate) layout: Layout,
    data: PhantomData<&'a [u8]>,
}

/// A tensor to write.
#[derive(Debug)]
pub struct ViewMut<'a>(pub(crate) View<'a>, PhantomData<&'a mut [u8]>);

// SAFETY: a view is a borrow of plain numbers.
unsafe impl Send for View<'_> {}
// SAFETY: as above. Writing takes a `ViewMut` by value.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// A row-major tensor at the start of `data`.
    pub fn new<T: Number>(data: &'a [T], shape: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(bytemuck::cast_slice(data), Layout::dense(T::ELEMENT, shape)?)
    }

    /// A tensor with any strides, counted in elements. Its lowest element in memory is the first
    /// of `data`: with a negative stride, that is not the one at index zero.
    pub fn strided<T: Number>(
        data: &'a [T],
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        Self::from_bytes(bytemuck::cast_slice(data), Layout::strided(T::ELEMENT, shape, strides)?)
    }

    #[doc(hidden)]
    pub fn from_bytes(data: &'a [u8], layout: Layout) -> Result<Self, Error> {
        Self::within(data.as_ptr().cast_mut(), data.len(), layout)
    }

    /// # Safety
    /// With index zero at `first`, every element is readable for `'a`, unless `first` is null.
    #[doc(hidden)]
    pub unsafe fn from_raw(first: *const u8, layout: Layout) -> Self {
        Self { first: first.cast_mut(), layout, data: PhantomData }
    }

    fn within(buffer: *mut u8, buffer_bytes: usize, layout: Layout) -> Result<Self, Error> {
        Ok(Self { first: first_in(buffer, buffer_bytes, &layout)?, layout, data: PhantomData })
    }
}

/// Where the element at index zero lies, if the tensor's lowest byte is the first of `buffer`.
pub fn first_in(buffer: *mut u8, buffer_bytes: usize, layout: &Layout) -> Result<*mut u8, Error> {
    let span = layout.span_bytes();
    if span.len() > buffer_bytes {
        return Err(Error::BufferTooSmall { needed_bytes: span.len(), buffer_bytes });
    }
    Ok(buffer.wrapping_offset(-span.start))
}

impl<'a> ViewMut<'a> {
    /// As [`View::new`].
    pub fn new<T: Number>(data: &'a mut [T], shape: &[usize]) -> Result<Self, Error> {
        Self::from_bytes(bytemuck::cast_slice_mut(data), Layout::dense(T::ELEMENT, shape)?)
    }

    /// As [`View::strided`]. No two elements may lie in one place.
    pub fn strided<T: Number>(
        data: &'a mut [T],
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        Self::from_bytes(
            bytemuck::cast_slice_mut(data),
            Layout::strided(T::ELEMENT, shape, strides)?,
        )
    }

    #[doc(hidden)]
    pub fn from_bytes(data: &'a mut [u8], layout: Layout) -> Result<Self, Error> {
        Ok(Self(View::within(data.as_mut_ptr(), data.len(), layout)?, PhantomData))
    }

    /// # Safety
    /// With index zero at `first`, every element is writable for `'a`, unless `first` is null.
    #[doc(hidden)]
    pub unsafe fn from_raw(first: *mut u8, layout: Layout) -> Self {
        Self(View { first, layout, data: PhantomData }, PhantomData)
    }
}
