//! One cuFFT plan, between dense buffers, on a work area that the caller lends.

use std::ptr;

use cudarc::cufft::sys::{cufftHandle, cufftType};

use crate::library::call;
use crate::{Context, DevicePtr, Error, StreamRef};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    RealToComplex,
    ComplexToReal,
    Forward,
    Inverse,
}

#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub lengths: &'a [usize],
    pub batch: usize,
    pub is_double: bool,
}

pub(crate) struct Handle {
    context: Context,
    raw: cufftHandle,
    kind: Type,
    is_double: bool,
    work_bytes: usize,
}

impl Handle {
    pub fn new(context: Context, kind: Type, shape: Shape<'_>) -> Result<Self, Error> {
        let (_entered, mut raw) = (context.enter_to_allocate()?, 0);
        let mut lengths: Vec<_> = shape.lengths.iter().map(|&len| len as i64).collect();
        let code = match (kind, shape.is_double) {
            (Type::RealToComplex, false) => cufftType::CUFFT_R2C,
            (Type::RealToComplex, true) => cufftType::CUFFT_D2Z,
            (Type::ComplexToReal, false) => cufftType::CUFFT_C2R,
            (Type::ComplexToReal, true) => cufftType::CUFFT_Z2D,
            (Type::Forward | Type::Inverse, false) => cufftType::CUFFT_C2C,
            (Type::Forward | Type::Inverse, true) => cufftType::CUFFT_Z2Z,
        };
        // SAFETY: the calls read `lengths`, and write only to `raw` and `work_bytes`. Null
        // embeddings mean dense data, and the strides and distances are then ignored.
        unsafe {
            call!(cufft::cufftCreate(&mut raw))?;
            let mut handle = Self { context, raw, kind, is_double: shape.is_double, work_bytes: 0 };
            call!(cufft::cufftSetAutoAllocation(raw, 0))?;
            call!(cufft::cufftMakePlanMany64(
                raw,
                lengths.len() as i32,
                lengths.as_mut_ptr(),
                ptr::null_mut(),
                1,
                1,
                ptr::null_mut(),
                1,
                1,
                code,
                shape.batch as i64,
                &mut handle.work_bytes,
            ))?;
            // Planning uploads tables on the legacy stream, which a non-blocking one does not follow.
            context.wait_for_legacy_stream()?;
            Ok(handle)
        }
    }

    pub fn kind(&self) -> Type {
        self.kind
    }

    /// The work area that serves each of them in turn.
    pub fn most_work_bytes(handles: &[Self]) -> usize {
        handles.iter().map(|handle| handle.work_bytes).max().unwrap_or(0)
    }

    /// # Safety
    /// The context is current. The three buffers are apart, have the plan's sizes, and are aligned
    /// to a complex number. A complex-to-real transform may overwrite `from`.
    pub unsafe fn run(
        &self,
        from: DevicePtr,
        to: DevicePtr,
        work_area: DevicePtr,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let (plan, sign) = (self.raw, if self.kind == Type::Forward { -1 } else { 1 });
        // SAFETY: the caller's promise.
        unsafe {
            call!(cufft::cufftSetStream(plan, stream.raw().cast()))?;
            call!(cufft::cufftSetWorkArea(plan, work_area.as_raw()))?;
            match (self.kind, self.is_double) {
                (Type::RealToComplex, false) => {
                    call!(cufft::cufftExecR2C(plan, from.as_raw(), to.as_raw()))
                }
                (Type::RealToComplex, true) => {
                    call!(cufft::cufftExecD2Z(plan, from.as_raw(), to.as_raw()))
                }
                (Type::ComplexToReal, false) => {
                    call!(cufft::cufftExecC2R(plan, from.as_raw(), to.as_raw()))
                }
                (Type::ComplexToReal, true) => {
                    call!(cufft::cufftExecZ2D(plan, from.as_raw(), to.as_raw()))
                }
                (_, false) => call!(cufft::cufftExecC2C(plan, from.as_raw(), to.as_raw(), sign)),
                (_, true) => call!(cufft::cufftExecZ2Z(plan, from.as_raw(), to.as_raw(), sign)),
            }
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and freeing its tables waits for the device.
        self.context.release(|| unsafe { call!(cufft::cufftDestroy(self.raw)) });
    }
}
