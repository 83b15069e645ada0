//! Runs requests on a host's threads.

use dftops_core::operator::{Call, Work};

use dftops_core::Request;

use crate::request::{Key, demands};
use crate::run::Places;
use crate::threads::{Context, Threads};
use crate::{Error, Simd, View, ViewMut, process, product};

/// The engine as a host with a thread pool of its own drives it. Others use [`crate::Cpu`].
#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub simd: Simd,
    /// With `None`, all the work is done on the calling thread.
    pub threads: Option<&'a dyn Threads>,
}

impl Engine<'_> {
    /// `operand` is the request's second input.
    ///
    /// # Panics
    /// If `operand` is given for a transform, or is missing for another request.
    pub fn run(
        &self,
        request: Request,
        input: View,
        operand: Option<View>,
        output: ViewMut,
    ) -> Result<(), Error> {
        let output = output.0;
        let operand_name = demands(&request).1.map_or("second input", |demand| demand.name);
        check_address("output", &output)?;
        for (name, view) in
            [("input", &input)].into_iter().chain(operand.iter().map(|view| (operand_name, view)))
        {
            check_address(name, view)?;
            let (read, written) = (view.addresses(), output.addresses());
            if read.start.max(written.start) < read.end.min(written.end) {
                return Err(Error::Overlap(name));
            }
        }
        let weights = operand.as_ref().map_or(std::ptr::null(), |view| view.first.cast_const());
        let places = Places { source: input.first, target: output.first, weights };
        let operand = operand.map(|view| view.layout);
        let key =
            Key { simd: self.simd, input: input.layout, operand, output: output.layout, request };
        let step = process::state().plans.get(key)?;
        // SAFETY: the step was planned for these layouts, and the views vouch for their memory.
        // Alignment and overlap were checked above, and the output's strides in planning.
        unsafe { step.run(places, &mut Context { threads: self.threads, ..Context::default() }) }
    }

    /// Runs an operator's call between row-major buffers. `operand` is empty if it takes none.
    pub fn call(
        &self,
        call: &Call,
        input: &[u8],
        operand: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        let input = View::from_bytes(input, call.input.clone())?;
        let operand = call.operand.clone().map(|layout| View::from_bytes(operand, layout));
        let output = ViewMut::from_bytes(output, call.output.clone())?;
        match (&call.work, operand.transpose()?) {
            (Work::Fourier(request), operand) => self.run(request.clone(), input, operand, output),
            (&Work::Product { conjugates }, operand) => {
                let operand = operand.expect("a product has two inputs");
                for (name, view) in
                    [("input", &input), ("second input", &operand), ("output", &output.0)]
                {
                    check_address(name, view)?;
                }
                product::multiply(self.threads, input, operand, conjugates, output)
            }
        }
    }
}

fn check_address(tensor: &'static str, view: &View) -> Result<(), Error> {
    let dtype = view.layout.element().dtype();
    let usable = !view.first.is_null() && view.first.addr().is_multiple_of(dtype.size_bytes());
    if usable || view.layout.is_empty() { Ok(()) } else { Err(Error::Misaligned { tensor, dtype }) }
}
