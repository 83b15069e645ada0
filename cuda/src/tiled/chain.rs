//! Shares a job's axes out among passes, and lays out the buffers between them.
//!
//! Passes are planned from the signal to the spectrum. An inverse transform runs them backwards,
//! and a filter runs them there and back, turning round inside the last.

use std::cmp::Reverse;

use dftops_core::view::{View, ViewAxis};
use dftops_core::{DType, Element};

use super::chunks::{Chunks, chunk_of};
use super::pass::{End, Pass, Slot};
use super::tile::{self, Part, Tile};
use super::{COMPLEX_BYTES, Tuning, radices};
use crate::driver::Launch;
use crate::job::JobKind;
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Declined, Job, Limits, PassSummary};

/// Tables and the proof grow with a signal, and at this size cuFFT makes as few passes as we do.
pub(crate) const MAX_SAMPLES: usize = 1 << 24;

pub(crate) struct Chain {
    /// That of one chunk, which the passes are planned for.
    pub(super) job: Job,
    pub(super) passes: Vec<Pass>,
    pub(super) chunks: Chunks,
    /// Whether two chunks are under way at once, so that each fills the GPU as the other drains.
    pub(super) overlaps_chunks: bool,
}

impl Chain {
    pub fn one_pass(job: &Job, limits: Limits, tuning: Tuning) -> Result<Self, Declined> {
        let planner = Planner::new(job, limits, tuning)?;
        Self::new(job, job.clone(), planner.passes(&[planner.whole_axes()])?)
    }

    pub fn multi_pass(job: &Job, limits: Limits, tuning: Tuning) -> Result<Self, Declined> {
        let chunk = chunk_of(job, tuning, |part| {
            let planner = Planner::new(part, limits, tuning)?;
            let route = planner.route(&planner.groups()?);
            Ok(workspace(route.iter().map(|(.., to)| to), part.batch[0]).0)
        })?;
        let planner = Planner::new(&chunk, limits, tuning)?;
        let passes = planner.passes(&planner.groups()?)?;
        Self::new(job, chunk, passes)
    }

    fn new(job: &Job, chunk: Job, passes: Vec<Pass>) -> Result<Self, Declined> {
        let (outer_len, chunks) = (chunk.batch[0], Chunks::new(job, &chunk));
        let blocks = passes.iter().map(|pass| pass.tile.blocks(outer_len)).max();
        let needed_bytes = workspace(passes.iter().map(|pass| &pass.to), outer_len).0;
        let held_bytes = job.scratch_bytes();
        let overlaps_chunks = chunks.count() > 1 && needed_bytes <= held_bytes / 2;
        match blocks {
            Some(blocks) if blocks > Launch::MAX_BLOCKS => Err(Declined::TooManyBlocks(blocks)),
            _ if needed_bytes > held_bytes => Err(Declined::Workspace { needed_bytes, held_bytes }),
            _ => Ok(Self { job: chunk, passes, chunks, overlaps_chunks }),
        }
    }

    /// The workspace that the passes use on `outer_len` entries of the first axis, and where its
    /// second buffer starts.
    pub(super) fn workspace(&self, outer_len: usize) -> (usize, usize) {
        workspace(self.passes.iter().map(|pass| &pass.to), outer_len)
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.passes.iter().map(|pass| pass.source.as_str())
    }

    /// Each pass, over all chunks.
    pub fn summaries(&self) -> Vec<PassSummary> {
        let count = self.chunks.count();
        let each = self.passes.iter().map(|pass| {
            let mut summary = pass.summary(self.job.batch[0]);
            if count > 1 {
                summary.description += &format!(", in {count} chunks");
            }
            let blocks = summary.kernel.as_mut().map(|kernel| &mut kernel.blocks);
            for size in
                [&mut summary.bytes_read, &mut summary.bytes_written].into_iter().chain(blocks)
            {
                *size = size.saturating_mul(count);
            }
            summary
        });
        each.collect()
    }
}

/// As [`Chain::workspace`], for the passes that write to `targets`.
fn workspace<'a>(
    targets: impl Iterator<Item = &'a End> + Clone,
    outer_len: usize,
) -> (usize, usize) {
    let slot_bytes = |slot| {
        let ends = targets.clone().filter(|end| end.slot == slot);
        let largest = ends.map(|end| end.view.axes[0].stride_elems as usize).max().unwrap_or(0);
        (outer_len * largest * COMPLEX_BYTES).next_multiple_of(WORKSPACE_ALIGNMENT)
    };
    let [first, second] = [0, 1].map(|index| slot_bytes(Slot::Workspace(index)));
    (WORKSPACE_ALIGNMENT + first + second, first)
}

struct Planner<'a> {
    job: &'a Job,
    limits: Limits,
    tuning: Tuning,
    signal: &'a View,
    spectrum: &'a View,
}

impl<'a> Planner<'a> {
    fn new(job: &'a Job, limits: Limits, tuning: Tuning) -> Result<Self, Declined> {
        if job.arithmetic() == DType::F64 {
            return Err(Declined::Double);
        } else if limits.architecture < 75 {
            return Err(Declined::Architecture(limits.architecture));
        } else if job.samples() > MAX_SAMPLES {
            return Err(Declined::TooManySamples(job.samples()));
        } else if let Some(&len) =
            job.lengths.iter().find(|&&len| radices::prime_factors(len).is_none())
        {
            return Err(Declined::LargePrime { len });
        }
        let (signal, spectrum) = match (job.work, &job.operand) {
            (JobKind::Inverse, _) => (&job.output, &job.input),
            (JobKind::Filter, Some(weights)) => (&job.input, weights),
            _ => (&job.input, &job.output),
        };
        Ok(Self { job, limits, tuning, signal, spectrum })
    }

    /// The onesided axis first, as it halves the data. Then the others, from the innermost.
    fn whole_axes(&self) -> Vec<Part> {
        let (job, first) = (self.job, self.job.batch.len());
        let mut parts: Vec<_> =
            (first..).zip(&job.lengths).map(|(axis, &len)| Part::whole(axis, len)).collect();
        parts.reverse();
        parts[usize::from(job.is_real)..].sort_by_key(|part| self.stride(part.axis));
        parts
    }

    /// The parts of each pass: at least two passes, and otherwise as few as will fit.
    fn groups(&self) -> Result<Vec<Vec<Part>>, Declined> {
        let mut groups: Vec<Vec<Part>> = Vec::new();
        let all = self.whole_axes();
        let last_long = all.iter().rposition(|part| part.len > 1).unwrap_or(0);
        for (position, &part) in all.iter().enumerate() {
            let must_split_off = position == last_long && groups.len() == 1;
            if let [earlier @ .., latest] = &groups[..]
                && !must_split_off
                && latest[0].is_whole()
            {
                let grown = [latest.as_slice(), &[part]].concat();
                let fits = |tile: Tile| {
                    tile.dense_bytes() <= tile::comfortable_bytes(self.limits, self.tuning)
                };
                if part.len == 1 || self.tile(earlier, &grown).is_ok_and(fits) {
                    groups = [earlier, &[grown]].concat();
                    continue;
                }
            }
            if self.tile(&groups, &[part]).is_ok() {
                groups.push(vec![part]);
            } else {
                groups.extend(
                    part.split(tile::longest_factor(self.limits, self.tuning))
                        .map(|part| vec![part]),
                );
            }
        }
        if groups.len() < 2 { Err(Declined::NothingToSplit) } else { Ok(groups) }
    }

    /// The tile of a pass over `parts`, after the passes `earlier`.
    fn tile(&self, earlier: &[Vec<Part>], parts: &[Part]) -> Result<Tile, Declined> {
        let before = self.view_after(earlier);
        let after = self.view_after(&[earlier, &[parts.to_vec()]].concat());
        Tile::new(self.job, parts, [&before, &after], self.limits, self.tuning)
    }

    /// The data between passes: the signal, the spectrum, or a dense buffer in the output's order.
    fn view_after(&self, groups: &[Vec<Part>]) -> View {
        let done = || groups.iter().flatten();
        if groups.is_empty() {
            return self.signal.clone();
        } else if done().filter(|part| part.after == 1).count() == self.job.lengths.len() {
            return self.spectrum.clone();
        }
        let shape_of = |axis: usize| match done().rfind(|part| part.axis == axis) {
            None => self.signal.axes[axis],
            Some(part) if part.after == 1 => self.spectrum.axes[axis],
            Some(part) => ViewAxis::whole(part.axis_len(), 0),
        };
        let mut axes: Vec<_> = (0..self.signal.axes.len()).map(shape_of).collect();
        let mut order: Vec<_> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| (axis == 0, self.stride(axis), Reverse(axis)));
        // Long rows start on a 128-byte line, as the next pass takes a few columns of each. In the
        // middle of a split axis the workspace has no room for that.
        let pads_rows = done().next_back().is_some_and(|part| part.after == 1);
        let mut stride = 1;
        for axis in order {
            axes[axis].stride_elems = stride as isize;
            let (held, is_row) = (axes[axis].held(), stride == 1);
            stride *=
                if pads_rows && is_row && held > 64 { held.next_multiple_of(16) } else { held };
        }
        View::new(Element::Complex(DType::F32), axes)
    }

    fn stride(&self, axis: usize) -> usize {
        self.job.output.axes[axis].stride_elems.unsigned_abs()
    }

    /// For each pass in turn: its group, its work, and where it writes.
    fn route(&self, groups: &[Vec<Part>]) -> Vec<(usize, JobKind, End)> {
        let (job, last) = (self.job, groups.len() - 1);
        let forward =
            |groups: std::ops::Range<usize>| groups.map(|group| (group, JobKind::Forward));
        let inverse =
            |groups: std::ops::Range<usize>| groups.rev().map(|group| (group, JobKind::Inverse));
        let route: Vec<_> = match job.work {
            JobKind::Inverse => inverse(0..last + 1).collect(),
            JobKind::Filter => {
                forward(0..last).chain([(last, JobKind::Filter)]).chain(inverse(0..last)).collect()
            }
            _ => forward(0..last + 1).collect(),
        };

        let each = route.iter().enumerate().map(|(position, &(group, work))| {
            let to = if position + 1 == route.len() {
                End { slot: Slot::Output, view: job.output.clone() }
            } else {
                let done = group + usize::from(work == JobKind::Forward);
                End { slot: Slot::Workspace(position % 2), view: self.view_after(&groups[..done]) }
            };
            (group, work, to)
        });
        each.collect()
    }

    fn passes(&self, groups: &[Vec<Part>]) -> Result<Vec<Pass>, Declined> {
        let (job, mut passes) = (self.job, Vec::<Pass>::new());
        for (group, work, to) in self.route(groups) {
            let input = End { slot: Slot::Input, view: job.input.clone() };
            let from = passes.last().map_or(input, |pass| pass.to.clone());
            let tile = self.tile(&groups[..group], &groups[group])?;
            passes.push(Pass::new(job, work, tile, from, to, self.limits));
        }
        Ok(passes)
    }
}
