//! One kernel launch: a tile, its steps, and the memory on each side.

use dftops_core::view::View;

use super::banks::{self, Layout};
use super::cost::Block;
use super::source;
use super::steps::{self, Step};
use super::tables::Tables;
use super::tile::{Side, Tile};
use crate::job::JobKind;
use crate::{Job, KernelSummary, Limits, PassSummary};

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
    pub block: Block,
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
            .map(|(side, view)| tile.memory_order(side, view));
        let layout = banks::arrange(&tile, &mut steps, &nestings, limits.shared_bytes);

        // A multiprocessor has 1 KiB more than a block can be given, and each block loses as much.
        let fitting = (limits.shared_bytes + 1024) / (layout.size_bytes + 1024);
        let mut pass = Self {
            work,
            block: Block::new(&tile, &steps, fitting),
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
                threads: self.block.threads,
                shared_bytes: self.shared_bytes(),
                bank_conflict_factor: self.layout.conflict_factor,
                source: self.source.clone(),
            }),
        }
    }
}
