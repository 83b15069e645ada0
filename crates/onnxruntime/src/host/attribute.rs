//! A node's attributes. A custom operator is not told their kinds, so it tries each.

use std::ffi::{CStr, c_void};
use std::ptr;

use dftops_core::operator::Attribute;
use ort_sys::{OrtKernelInfo, OrtOpAttr, OrtOpAttrType};

use super::{Api, Result, ask, call};

/// A node, as a kernel sees it when it is made.
pub struct KernelInfo {
    api: Api,
    raw: *const OrtKernelInfo,
}

impl KernelInfo {
    /// # Safety
    /// `raw` outlives the result.
    pub unsafe fn new(api: Api, raw: *const OrtKernelInfo) -> Self {
        Self { api, raw }
    }

    pub fn name(&self) -> String {
        // SAFETY: as promised to `new`, and `sized` tells the buffer's size.
        let name = sized(|name: *mut u8, size| unsafe {
            call!(self.api, KernelInfo_GetNodeName(self.raw, name.cast(), size))
        });
        text(&name.unwrap_or_default())
    }

    pub fn attribute(&self, name: &CStr) -> Option<Attribute> {
        let (Self { api, raw }, name) = (self, name.as_ptr());
        // SAFETY: as promised to `new`, and `sized` tells each buffer's size.
        unsafe {
            let int = || ask!(api, KernelInfoGetAttribute_int64(*raw, name)).ok();
            let float = || ask!(api, KernelInfoGetAttribute_float(*raw, name)).ok();
            let string = || {
                sized(|data: *mut u8, size| {
                    call!(api, KernelInfoGetAttribute_string(*raw, name, data.cast(), size))
                })
            };
            let ints = || {
                sized(|data, size| {
                    call!(api, KernelInfoGetAttributeArray_int64(*raw, name, data, size))
                })
            };
            (int().map(Attribute::Int))
                .or_else(|| float().map(|value: f32| Attribute::Float(value.into())))
                .or_else(|| string().map(|bytes| Attribute::Text(text(&bytes))))
                .or_else(|| ints().map(Attribute::Ints))
        }
    }
}

/// An attribute, as shape inference and a provider see it.
#[derive(Clone, Copy)]
pub struct HostAttribute {
    api: Api,
    raw: *const OrtOpAttr,
}

impl HostAttribute {
    /// # Safety
    /// `raw` outlives the result.
    pub unsafe fn new(api: Api, raw: *const OrtOpAttr) -> Self {
        Self { api, raw }
    }

    /// `None` for an empty list or string too, which older releases do not tell from another kind.
    pub fn value(self) -> Option<Attribute> {
        use OrtOpAttrType::*;
        (self.values(ORT_OP_ATTR_INT).map(|one| Attribute::Int(one[0])))
            .or_else(|| {
                self.values(ORT_OP_ATTR_FLOAT).map(|one: Vec<f32>| Attribute::Float(one[0].into()))
            })
            .or_else(|| self.values(ORT_OP_ATTR_INTS).map(Attribute::Ints))
            .or_else(|| {
                let string = text(&self.values(ORT_OP_ATTR_STRING)?);
                (!string.is_empty()).then_some(Attribute::Text(string))
            })
    }

    /// One or more.
    fn values<T: Clone + Default>(self, kind: OrtOpAttrType) -> Option<Vec<T>> {
        let read = |data: *mut c_void, room_bytes| {
            let mut size_bytes = 0;
            // SAFETY: as promised to `new`, and `data` has that room.
            let done = unsafe {
                call!(self.api, ReadOpAttr(self.raw, kind, data, room_bytes, &raw mut size_bytes))
            };
            (done.is_ok(), size_bytes)
        };
        let mut values = vec![T::default(); read(ptr::null_mut(), 0).1 / size_of::<T>()];
        let is_read = read(values.as_mut_ptr().cast(), size_of_val(&values[..])).0;
        (is_read && !values.is_empty()).then_some(values)
    }
}

/// Calls `read` for the number of values, and then for the values.
fn sized<T: Clone + Default>(read: impl Fn(*mut T, &mut usize) -> Result<()>) -> Option<Vec<T>> {
    let mut count = 0;
    read(ptr::null_mut(), &mut count).ok()?;
    let mut values = vec![T::default(); count];
    read(values.as_mut_ptr(), &mut count).ok().map(|()| values)
}

/// Whether a string ends in a NUL depends on the function, and on the release.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(&[0]).unwrap_or(bytes)).into()
}
