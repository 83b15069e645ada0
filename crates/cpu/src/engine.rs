//! Runs calls on a host's threads.

use std::ptr;

use dftops_core::{Call, Request};

use crate::run::Places;
use crate::threads::{Context, Threads};
use crate::view::first_in;
use crate::{Error, Simd, View, ViewMut, process};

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
        let weights = operand.as_ref().map_or(ptr::null(), |view| view.first.cast_const());
        let places = Places { source: input.first, target: output.0.first, weights };
        let call =
            Call::new(request, input.layout, operand.map(|view| view.layout), output.0.layout)?;
        // SAFETY: the views vouch for their memory.
        unsafe { self.call_at(&call, places) }
    }

    /// Runs a call on the tensors at the starts of buffers. `operand` is empty if it takes none.
    pub fn call(
        &self,
        call: &Call,
        input: &[u8],
        operand: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        let places = places_in(call, input, operand, output)?;
        // SAFETY: each tensor was just checked to lie in its buffer.
        unsafe { self.call_at(call, places) }
    }

    /// Runs a call on tensors with their index zero at these addresses.
    ///
    /// # Safety
    /// The call's tensors are there, unless an address is null, and the output is writable.
    pub unsafe fn call_raw(
        &self,
        call: &Call,
        input: *const u8,
        operand: *const u8,
        output: *mut u8,
    ) -> Result<(), Error> {
        // SAFETY: the contracts are the same.
        unsafe { self.call_at(call, Places { source: input, weights: operand, target: output }) }
    }

    /// # Safety
    /// The call's tensors are at `places`, unless a place is null, and the target is writable.
    unsafe fn call_at(&self, call: &Call, places: Places) -> Result<(), Error> {
        call.check_addresses(places.source.addr(), places.weights.addr(), places.target.addr())?;
        let executable = process::state().plans.get(self.simd, call)?;
        // SAFETY: the executable was planned for these layouts. Alignment and overlap were checked
        // above, and the output's strides when the call was made.
        unsafe {
            executable.run(places, &mut Context { threads: self.threads, ..Context::default() })
        }
    }
}

/// Checks that each of the call's tensors lies in its buffer.
pub fn places_in(
    call: &Call,
    input: &[u8],
    operand: &[u8],
    output: &mut [u8],
) -> Result<Places, Error> {
    let first = |bytes: &[u8], layout| first_in(bytes.as_ptr().cast_mut(), bytes.len(), layout);
    let weights = call.operand().map(|layout| first(operand, layout)).transpose()?;
    Ok(Places {
        source: first(input, call.input())?,
        weights: weights.unwrap_or_default(),
        target: first_in(output.as_mut_ptr(), output.len(), call.output())?,
    })
}
