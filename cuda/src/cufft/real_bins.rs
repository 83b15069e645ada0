//! Makes the real bins of a real signal's spectrum exactly real, which cuFFT does not promise.

use dftops_core::Element;
use dftops_core::view::{View, ViewAxis};

use crate::staging::Staging;
use crate::{DevicePtr, Error, Job, StreamRef};

/// Their imaginary parts, as a real tensor inside a job's output.
pub(super) struct RealBins {
    view: View,
    offset_bytes: isize,
    zero: f64,
}

impl RealBins {
    /// `None` if the output holds none.
    pub fn of(job: &Job) -> Option<Self> {
        let (zero, dtype) = (job.real_bin_zero()?, job.output.element.dtype());
        let (batch, transformed) = job.output.axes.split_at(job.batch.len());
        let scalars = job.output.element.scalars() as isize;
        let in_numbers = |axis: &ViewAxis| ViewAxis::whole(axis.len, scalars * axis.stride_elems);
        let mut axes = Vec::from_iter(batch.iter().map(in_numbers));
        let mut first_number = job.output.imaginary_offset();
        for (axis, &signal_len) in transformed.iter().zip(&job.lengths) {
            let offset = |(_, index)| scalars * axis.stride_elems * index as isize;
            let mut offsets = axis.own_images(signal_len).map(offset);
            let low = offsets.next()?;
            first_number += low;
            axes.extend(offsets.map(|high| ViewAxis::whole(2, high - low)));
        }
        let view = View::new(Element::Real(dtype), axes);
        Some(Self { view, offset_bytes: first_number * dtype.size_bytes() as isize, zero })
    }

    /// # Safety
    /// The context is current, and `output` is the job's.
    pub unsafe fn mend(
        &self,
        staging: &Staging,
        output: DevicePtr,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise, and the view lies inside the output.
        unsafe { staging.clear(&self.view, output.offset(self.offset_bytes), self.zero, stream) }
    }
}
