//! The Fourier transforms: a call is planned as a chain of passes, and each pass is one dispatch.

mod job;
mod pass;
mod plan;
mod shader;
mod tables;
#[cfg(test)]
mod tests;

use dftops_core::Layout;
use dftops_core::operator::Call;

use self::pass::Pass;
use self::tables::Table;
pub(crate) use self::tables::Tables;
use crate::{Buffer, Error, Gpu, Limits, Place};

/// Where a call's tensors lie: each place is that of the element at index zero.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    pub input: Place<'a>,
    pub operand: Option<Place<'a>>,
    /// In another buffer than the inputs.
    pub output: Place<'a>,
}

impl Gpu {
    /// Queues a call. `revise` is given each shader's name and source, and returns what to compile.
    ///
    /// # Panics
    /// If the call has an operand and none is given.
    pub fn call<E: From<Error>>(
        &self,
        call: &Call,
        places: Places,
        revise: impl Fn(&str, String) -> Result<String, E>,
    ) -> Result<(), E> {
        self.call_within(&self.limits(), call, places, revise)
    }

    fn call_within<E: From<Error>>(
        &self,
        limits: &Limits,
        call: &Call,
        Places { input, operand, output }: Places,
        revise: impl Fn(&str, String) -> Result<String, E>,
    ) -> Result<(), E> {
        let passes = plan::plan(call, limits)?;
        check_place(input, &call.input)?;
        check_place(output, &call.output)?;
        if let Some(layout) = &call.operand {
            check_place(operand.expect("the call has an operand"), layout)?;
        }
        let mut previous: Option<Buffer> = None;
        for pass in &passes {
            let shader = revise(&shader::name(pass), shader::source(pass))?;
            let scratch = pass.store.scratch_bytes.map(|bytes| self.buffer(bytes)).transpose()?;
            let source = previous.as_ref().map_or(input, |buffer| buffer.at(0));
            let target = scratch.as_ref().map_or(output, |buffer| buffer.at(0));
            self.run_pass(pass, &shader, [source, operand.unwrap_or(source), target])?;
            previous = scratch;
        }
        Ok(())
    }

    fn run_pass(&self, pass: &Pass, shader: &str, places: [Place; 3]) -> Result<(), Error> {
        let job = self.upload(&job::encode(pass, places.map(|place| place.offset_bytes)))?;
        let table = |table: Option<Table>| self.table(table.unwrap_or(Table::Roots(1)));
        let roots = table(pass.roots())?;
        let (before, after) = (table(pass.load.factors)?, table(pass.store.factors)?);
        let [input, operand, output] = places.map(|place| place.buffer);
        let inputs = [&job, input, operand, &roots, &before, &after];
        let kernel = self.kernel(shader, inputs.len())?;
        self.dispatch(&kernel, &inputs, output, pass.workgroups())
    }
}

fn check_place(place: Place, layout: &Layout) -> Result<(), Error> {
    let (offset_bytes, size_bytes) = (place.offset_bytes, layout.element().dtype().size_bytes());
    if !offset_bytes.is_multiple_of(size_bytes) {
        return Err(Error::Misaligned { offset_bytes, size_bytes });
    }
    let span = layout.span_bytes();
    place.check_span(span.start as i128..span.end as i128)
}
