//! One kernel launch: a tile, its steps, and the memory on each side.

use dftops_core::view::View;

use super::banks::{self, Layout};
use super::source;
use super::steps::{self, Step};
use super::tables::Tables;
use super::tile::{Side, Tile};
use crate::job::JobKind;
use crate::{Job, KernelSummary, Limits, PassSummary, Tuning};

const WARP: usize = 32;
/// With 512 threads each may have 128 registers, which the largest butterfly needs.
const MAX_THREADS: usize = 512;
const MIN_THREADS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Input,
    Output,
    Operand,
    /// One of the two buffers that passes take turns to write.
    Workspace(usize),
}

#[derive(Clone)]
pub(super) struct End {
    pub slot: Slot,
    pub view: View,
}

pub(super) struct Pass {
    pub work: JobKind,
    pub tile: Tile,
    pub from: End,
    pub to: End,
    /// The weights, or the window, if this pass reads them.
    pub operand: Option<End>,
    pub steps: Vec<Step>,
    pub layout: Layout,
    pub threads: usize,
    pub source: String,
    pub tables: Tables,
    /// The sizes that the source leaves to run time. The first is that of the job's first axis.
    pub given: Vec<i64>,
}

impl Pass {
    pub fn new(job: &Job, work: JobKind, tile: Tile, from: End, to: End, limits: Limits) -> Self {
        let operand =
            job.operand.clone().filter(|_| work == JobKind::Filter || from.view.framing.is_some());
        let weights = operand.as_ref().filter(|_| work == JobKind::Filter);
        let mut steps = steps::plan(&tile, work, &from.view, &to.view, weights);

        let (signal, spectrum) = match work {
            JobKind::Inverse => (&to.view, &from.view),
            _ => (&from.view, weights.unwrap_or(&to.view)),
        };
        let nestings = [(Side::Signal, signal), (Side::Spectrum, spectrum)]
            .map(|(side, view)| steps::memory_order(&tile, side, view));
        let layout = banks::arrange(&tile, &mut steps, &nestings, limits.shared_bytes);

        let mut pass = Self {
            work,
            threads: threads(&tile, &steps, limits.shared_bytes / layout.size_bytes),
            tile,
            from,
            to,
            operand: operand.map(|view| End { slot: Slot::Operand, view }),
            steps,
            layout,
            source: String::new(),
            tables: Tables::default(),
            given: Vec::new(),
        };
        (pass.source, pass.tables, pass.given) = source::write(job, &pass);
        pass
    }

    /// A pass of one step goes straight from tensor to tensor.
    pub fn shared_bytes(&self) -> usize {
        if self.steps.len() == 1 { 0 } else { self.layout.size_bytes }
    }

    /// The blocks that must fit on a multiprocessor together. Told this, the assembler has 128
    /// registers or more to use. Told nothing, it sometimes spills to fit one more block.
    pub fn resident_blocks(&self) -> usize {
        MAX_THREADS / self.threads
    }

    pub fn summary(&self, outer_len: usize) -> PassSummary {
        let lens: Vec<_> =
            self.tile.axes.iter().rev().map(|axis| axis.part.len.to_string()).collect();
        let lanes = self.tile.dims
            [self.tile.axes[self.tile.axes.len() - 1].digits.end..self.tile.inner]
            .iter();
        let work = match self.work {
            JobKind::Inverse => "inverse",
            JobKind::Filter => "filter",
            _ => "forward",
        };
        let lanes: usize = lanes.map(|dim| dim.len).product();
        let reads = [&self.from].into_iter().chain(&self.operand);
        PassSummary {
            description: format!("{work} {}, {lanes} to a block", lens.join("x")),
            bytes_read: reads.map(|end| end.view.held_bytes()).sum(),
            bytes_written: self.to.view.held_bytes(),
            kernel: Some(KernelSummary {
                blocks: self.tile.blocks(outer_len),
                threads: self.threads,
                shared_bytes: self.shared_bytes(),
                bank_conflict_factor: self.layout.conflict_factor,
                source: self.source.clone(),
            }),
        }
    }
}

/// About as many threads as the tuning asks for, but few enough that registers leave room for as many
/// `resident` blocks as shared memory does: one block loads while another computes. Of those
/// numbers, it is the one that leaves the fewest threads idle in the last round of each step.
fn threads(tile: &Tile, steps: &[Step], resident: usize) -> usize {
    let Tuning { resident_threads, thread_values, .. } = tile.tuning;
    let room = (resident_threads / resident.min(3) / WARP * WARP).min(MAX_THREADS);
    let most = (tile.values() / thread_values).next_multiple_of(WARP).clamp(MIN_THREADS, room);
    let slots = |threads: usize| -> usize {
        let each = steps.iter().map(|step| step.items(tile));
        each.map(|items| items.next_multiple_of(threads) * tile.values() / items).sum()
    };
    let candidates = ((most * 5 / 6).max(MIN_THREADS)..=most).rev().step_by(WARP);
    candidates.min_by_key(|&threads| slots(threads)).unwrap_or(most)
}
