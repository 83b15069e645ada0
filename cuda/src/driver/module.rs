//! Loaded device code, and launches of it.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUmodule};

use super::{Context, StreamRef};
use crate::Error;
use crate::library::call;

pub struct Module {
    context: Context,
    raw: CUmodule,
}

// SAFETY: any thread may use a module.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    /// # Safety
    /// `image` is a whole cubin, or PTX that ends in a NUL: the driver is not told its size.
    pub unsafe fn load(context: Context, image: &[u8]) -> Result<Arc<Self>, Error> {
        let (_entered, mut raw) = (context.enter_to_allocate()?, ptr::null_mut());
        // SAFETY: the caller's promise.
        unsafe { call!(driver::cuModuleLoadData(&mut raw, image.as_ptr().cast())) }?;
        Ok(Arc::new(Self { context, raw }))
    }

    /// The kernel called `name`, allowed `shared_bytes` of dynamic shared memory.
    pub fn kernel(self: &Arc<Self>, name: &CStr, shared_bytes: usize) -> Result<Kernel, Error> {
        let (_entered, mut raw) = (self.context.enter_to_allocate()?, ptr::null_mut());
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is alive, and the calls write only to `raw`.
        unsafe {
            call!(driver::cuModuleGetFunction(&mut raw, self.raw, name.as_ptr()))?;
            call!(driver::cuFuncSetAttribute(raw, limit, shared_bytes as i32))?;
        }
        Ok(Kernel { _module: Arc::clone(self), raw, shared_bytes: shared_bytes as u32 })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its owner has waited for its kernels.
        self.context.release(|| unsafe { call!(driver::cuModuleUnload(self.raw)) });
    }
}

/// A kernel that takes one struct. Grids are flat, since only `x` may pass 65535.
pub struct Kernel {
    _module: Arc<Module>,
    raw: CUfunction,
    shared_bytes: u32,
}

// SAFETY: any thread may launch a kernel.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

#[derive(Clone, Copy)]
pub struct Launch {
    pub blocks: u32,
    pub threads: u32,
}

impl Launch {
    pub const MAX_BLOCKS: usize = i32::MAX as usize;
}

impl Kernel {
    /// # Safety
    /// The module's context is current, `A` is laid out as the kernel's parameter, and the memory
    /// that `arguments` names is as the kernel needs it.
    pub unsafe fn launch<A: ?Sized>(
        &self,
        Launch { blocks, threads }: Launch,
        arguments: &A,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let mut parameters = [ptr::from_ref(arguments).cast_mut().cast()];
        // SAFETY: the caller's promise. The driver copies the parameter before it returns.
        unsafe {
            call!(driver::cuLaunchKernel(
                self.raw,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                self.shared_bytes,
                stream.raw(),
                parameters.as_mut_ptr(),
                ptr::null_mut(),
            ))
        }
    }
}
