//! Runs a [`plan::InTurn`].

use std::ptr;

use dftops_core::stage::{Start, Tensor};
use num_complex::Complex;

use super::{Builder, Executable, Places, Traffic};
use crate::Error;
use crate::plan::{self, Loop};
use crate::prefetch::LINE_BYTES;
use crate::scratch::Scratch;
use crate::simd::Real;
use crate::threads::Context;

pub struct InTurn<T> {
    blocks: Vec<Loop>,
    links: Vec<Link<T>>,
    /// Where each temporary starts in one piece of scratch memory.
    temporary_offsets: Vec<usize>,
    scratch_bytes: usize,
    block_cycles: f64,
}

struct Link<T> {
    executable: Box<dyn Executable>,
    /// Of its source, its weights and its target.
    starts: [Option<Start>; 3],
    /// The values of any of those that is a table.
    tables: [Vec<Complex<T>>; 3],
}

impl<T: Real> InTurn<T> {
    #[inline(never)]
    pub fn new(plan: &plan::InTurn, build: Builder) -> Result<Self, Error> {
        let values = |start: Option<Start>| match start.map(|start| start.tensor) {
            Some(Tensor::Table(table)) => table.values().map(T::round_complex).collect(),
            _ => Vec::new(),
        };
        let links = plan.links.iter().map(|(link, starts)| {
            let executable = build(link, Traffic::NONE)?;
            Ok(Link { executable, starts: *starts, tables: starts.map(values) })
        });
        let (mut temporary_offsets, mut scratch_bytes) = (Vec::new(), 0);
        for bytes in &plan.temporary_bytes {
            temporary_offsets.push(scratch_bytes);
            scratch_bytes += bytes.next_multiple_of(LINE_BYTES);
        }
        Ok(Self {
            blocks: plan.blocks.clone(),
            links: links.collect::<Result<_, Error>>()?,
            temporary_offsets,
            scratch_bytes,
            block_cycles: plan.block_cycles(),
        })
    }

    fn places(&self, link: &Link<T>, block: Places, scratch: *mut u8) -> Places {
        let [source, weights, target] = [0, 1, 2].map(|end| {
            let Some(Start { tensor, offset_bytes }) = link.starts[end] else { return ptr::null() };
            let first: *const u8 = match tensor {
                Tensor::Input => block.source,
                Tensor::Operand => block.weights,
                Tensor::Output => block.target,
                Tensor::Temporary(number) => scratch.wrapping_add(self.temporary_offsets[number]),
                Tensor::Table(_) => link.tables[end].as_ptr().cast(),
            };
            first.wrapping_offset(offset_bytes)
        });
        Places { source, weights, target: target.cast_mut() }
    }
}

impl<T: Real> Executable for InTurn<T> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (count, places) = (Loop::turns(&self.blocks), &places);
        context.share_or_delegate(count, self.block_cycles, &|turns, context| {
            let scratch = Scratch::take(self.scratch_bytes)?;
            for block in turns.map(|turn| places.offset(Loop::offsets(&self.blocks, turn))) {
                for link in &self.links {
                    // SAFETY: the link was planned between these places, and a stage writes only
                    // to a temporary or to its own block of the output.
                    unsafe {
                        link.executable.run(self.places(link, block, scratch.as_ptr()), context)?
                    };
                }
            }
            Ok(())
        })
    }

    fn visits(&self) -> usize {
        let each = self.links.iter().map(|link| link.executable.visits());
        Loop::turns(&self.blocks) * each.sum::<usize>()
    }
}
