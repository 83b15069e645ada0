//! From a call's stages to a plan. Each run that the engine can fuse becomes one plan, and several
//! runs are done in turn, on blocks of the batch that stay in the cache.

use std::fmt;

use dftops_core::stage::{Region, Stage, Start, Tensor, temporary_bytes};
use dftops_core::view::ViewAxis;

use super::{Job, Loop, Offsets, Plan, Planner, Pointwise, ShortTime, cheapest};

/// What the temporaries of one block aim to take together: a small part of the second-level cache.
const BLOCK_BYTES: usize = 64 << 10;

/// Takes one block of the batch through all its links before it starts the next.
#[derive(Debug)]
pub struct InTurn {
    pub blocks: Vec<Loop>,
    /// Each plan, with the starts of its source, its weights and its target.
    pub links: Vec<(Plan, [Option<Start>; 3])>,
    pub temporary_bytes: Vec<usize>,
}

impl Planner {
    pub fn stages(&mut self, stages: &[Stage]) -> Plan {
        if let Some(plan) = cheapest(self.held(stages)) {
            return plan;
        }
        let own = [Tensor::Input, Tensor::Operand, Tensor::Output];
        let is_callers = |(end, tensor): (Option<&Region>, Tensor)| {
            end.is_none_or(|end| end.start == Start { tensor, offset_bytes: 0 })
        };
        if Stage::runs(stages).count() == 1
            && Stage::ends(stages).into_iter().zip(own).all(is_callers)
        {
            return self.fused(stages);
        }
        // No temporary is in use once the output has been written.
        let writes_output = |stage: &Stage| {
            stage.regions()[2].is_some_and(|target| target.start.tensor == Tensor::Output)
        };
        let groups =
            stages.chunk_by(|before, after| !writes_output(before) || writes_output(after));
        Plan::Parts(groups.flat_map(|group| self.in_blocks(group)).collect())
    }

    /// The candidates for stages that are one transform or one filter.
    pub fn rivals(&mut self, stages: &[Stage]) -> Vec<Plan> {
        let held = self.held(stages);
        match stages {
            _ if !held.is_empty() => held,
            [Stage::Fourier(stage)] if stage.window.is_none() => {
                self.candidates(&Job::transform(stage))
            }
            [Stage::Fourier(forward), Stage::Pointwise(product), Stage::Fourier(inverse)] => {
                self.candidates(&Job::filter(forward, product, inverse))
            }
            _ => Vec::new(),
        }
    }

    fn fused(&mut self, run: &[Stage]) -> Plan {
        match run {
            [Stage::Zeros(Region { view, .. })] => {
                self.zeros(view.element, &Loop::over_target(view))
            }
            [Stage::Pointwise(stage)] => Plan::Pointwise(Pointwise::new(stage)),
            [Stage::Fourier(stage)] if stage.window.is_some() => ShortTime::forward(self, stage),
            [Stage::Fourier(stage)] => self.transform(&Job::transform(stage)),
            [Stage::Fourier(frames), Stage::OverlapAdd(overlap)] => {
                ShortTime::inverse(self, frames, overlap)
            }
            [Stage::Fourier(forward), Stage::Pointwise(product), Stage::Fourier(inverse)] => {
                self.plan(&Job::filter(forward, product, inverse))
            }
            _ => unreachable!("`Stage::runs` makes no other run"),
        }
    }

    /// Cuts the batch axes from the outermost, until a block's temporaries are small enough.
    fn in_blocks(&mut self, stages: &[Stage]) -> Vec<(Offsets, Plan)> {
        let axes = batch_axes(stages);
        let mut lines: usize = axes.iter().map(|&(_, len)| len).product();
        let mut bytes = temporary_bytes(regions(stages)).into_iter().fold(0, usize::saturating_add);
        // The lines of a block fill the lanes, unless each is long and has no gaps.
        let rank = regions(stages).next().map_or(0, |region| region.view.axes.len());
        let is_along_rows = axes.last().is_none_or(|&(axis, _)| axis + 1 < rank);
        let fewest_lines = match is_along_rows {
            true if bytes / lines > BLOCK_BYTES => 1,
            true => self.machine.lanes,
            false => 2 * self.machine.lanes,
        };

        let (mut block, mut blocks) = (stages.to_vec(), Vec::new());
        for (axis, len) in axes {
            if bytes <= BLOCK_BYTES {
                break;
            }
            (bytes, lines) = (bytes / len, lines / len);
            let unit = fewest_lines.div_ceil(lines);
            let width = ((BLOCK_BYTES / bytes.max(1) / unit).max(1) * unit).min(len);
            let step = step_along(stages, axis);
            if width == 1 {
                block = narrowed(&block, axis, 1);
                blocks.insert(0, Loop::new(len, step));
                continue;
            }
            let (count, rest) = (len / width, len % width);
            let pieces = [(0, count, width), (count * width, 1, rest)].into_iter();
            let parts = pieces.filter(|&(.., width)| width > 0).map(|(first, count, width)| {
                let blocks = [&[Loop::new(count, step * width)], &blocks[..]].concat();
                (step * first, self.in_turn(&narrowed(&block, axis, width), blocks))
            });
            return parts.collect();
        }
        vec![(Offsets::default(), self.in_turn(&block, blocks))]
    }

    fn in_turn(&mut self, block: &[Stage], blocks: Vec<Loop>) -> Plan {
        let link = |run| (self.fused(run), Stage::ends(run).map(|end| Some(end?.start)));
        Plan::InTurn(InTurn {
            blocks,
            links: Stage::runs(block).map(link).collect(),
            temporary_bytes: temporary_bytes(Stage::runs(block).flat_map(Stage::ends).flatten()),
        })
    }
}

fn regions(stages: &[Stage]) -> impl Iterator<Item = &Region> {
    stages.iter().flat_map(Stage::regions).flatten()
}

/// The axes along which no stage moves or mixes numbers, with their lengths.
fn batch_axes(stages: &[Stage]) -> Vec<(usize, usize)> {
    let shape = regions(stages).next().map(|region| region.view.shape()).unwrap_or_default();
    let is_batch = |&(axis, len): &(usize, usize)| {
        let is_alike = |region: &Region| {
            region.view.axes.len() == shape.len() && region.view.axes[axis].len == len
        };
        let leaves_it = |stage: &Stage| match stage {
            Stage::Fourier(stage) => !stage.axes.contains(&axis),
            Stage::OverlapAdd(_) => false,
            Stage::Zeros(_) | Stage::Pointwise(_) => true,
        };
        // Every region of a tensor must step along it alike, and no table may.
        let steps_alike = |region: &Region| {
            let (step, own) = (step_along(stages, axis), region.view.stride_bytes(axis));
            match region.start.tensor {
                Tensor::Input => own == step.source,
                Tensor::Operand => own == step.weights,
                Tensor::Output => own == step.target,
                Tensor::Table(_) => own == 0,
                Tensor::Temporary(_) => own > 0,
            }
        };
        len > 1
            && stages.iter().all(leaves_it)
            && regions(stages).all(is_alike)
            && regions(stages).all(steps_alike)
    };
    shape.iter().copied().enumerate().filter(is_batch).collect()
}

/// One step along a batch axis, in the caller's tensors.
fn step_along(stages: &[Stage], axis: usize) -> Offsets {
    let stride = |tensor| {
        let region = regions(stages).find(|region| region.start.tensor == tensor);
        region.map_or(0, |region| region.view.stride_bytes(axis))
    };
    let [source, weights, target] = [Tensor::Input, Tensor::Operand, Tensor::Output].map(stride);
    Offsets { source, target, weights }
}

/// The stages for the first `len` entries of a batch axis. The temporaries shrink to fit.
fn narrowed(stages: &[Stage], axis: usize, len: usize) -> Vec<Stage> {
    let mut stages = stages.to_vec();
    for Region { start, view } in stages.iter_mut().flat_map(Stage::regions_mut).flatten() {
        let whole = view.axes[axis];
        view.axes[axis] = ViewAxis::whole(len, whole.stride_elems);
        if matches!(start.tensor, Tensor::Temporary(_)) {
            // A slab is all the entries of the axis. Axes further out step over whole slabs.
            let [slab, narrow_slab] = [whole.len, len].map(|len| whole.stride_elems * len as isize);
            let shrink = |distance: isize, unit: isize| {
                distance / (slab * unit) * narrow_slab * unit + distance % (slab * unit)
            };
            start.offset_bytes = shrink(start.offset_bytes, view.element.size_bytes() as isize);
            view.axes.iter_mut().for_each(|each| each.stride_elems = shrink(each.stride_elems, 1));
        }
    }
    stages
}

impl InTurn {
    pub fn block_cycles(&self) -> f64 {
        self.links.iter().map(|(link, _)| link.cycles()).sum()
    }

    pub fn scratch_bytes(&self) -> usize {
        let links = self.links.iter().map(|(link, _)| link.scratch_bytes()).max();
        self.temporary_bytes.iter().copied().chain(links).fold(0, usize::saturating_add)
    }
}

impl fmt::Display for InTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (blocks, bytes) =
            (Loop::turns(&self.blocks), self.temporary_bytes.iter().sum::<usize>());
        write!(f, "in turn, on {blocks} blocks through {bytes} bytes")
    }
}
