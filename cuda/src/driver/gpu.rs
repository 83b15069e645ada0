//! The devices, and what they are.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::{CUdevice, CUdevice_attribute as Attribute};

use super::Context;
use crate::library::call;
use crate::{Error, Library, Limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu(pub(super) CUdevice);

impl Gpu {
    pub fn count() -> Result<usize, Error> {
        let mut count = 0;
        // SAFETY: the calls write only to `count`.
        unsafe {
            call!(driver::cuInit(0))?;
            call!(driver::cuDeviceGetCount(&mut count))?;
        }
        Ok(count as usize)
    }

    pub fn open(ordinal: usize) -> Result<Self, Error> {
        let mut device = 0;
        // SAFETY: the calls write only to `device`.
        unsafe {
            call!(driver::cuInit(0))?;
            call!(driver::cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(-1)))?;
        }
        Ok(Self(device))
    }

    /// The primary context, which the CUDA runtime shares. As there, it is never released.
    pub fn context(self) -> Result<Context, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call writes only to `raw`.
        unsafe { call!(driver::cuDevicePrimaryCtxRetain(&mut raw, self.0)) }?;
        Ok(Context(raw))
    }

    pub fn name(self) -> Result<String, Error> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer has the size that is stated.
        unsafe { call!(driver::cuDeviceGetName(name.as_mut_ptr().cast(), 256, self.0)) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    pub fn limits(self) -> Result<Limits, Error> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let shared_bytes =
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(Limits { architecture: (10 * major + minor) as u32, shared_bytes })
    }

    /// What a verdict on a kernel holds for: this model of GPU, under this driver.
    pub(crate) fn identity(self) -> Result<String, Error> {
        Ok(format!("{}, {:?}, {}", self.name()?, self.limits()?, Library::Driver.identity()?))
    }

    pub(crate) fn l2_cache_bytes(self) -> Result<usize, Error> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
    }

    fn attribute(self, attribute: Attribute) -> Result<usize, Error> {
        let mut value = 0;
        // SAFETY: the call writes only to `value`.
        unsafe { call!(driver::cuDeviceGetAttribute(&mut value, attribute, self.0)) }?;
        Ok(value as usize)
    }
}
