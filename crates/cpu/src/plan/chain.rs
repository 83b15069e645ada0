//! Plans in several links, for signals that are too large for a tile or too few to fill its lanes.
//!
//! While some axes are transformed, the others supply the lanes.

use std::fmt;

use dftops_core::Kind;

use super::job::merged;
use super::{Axis, End, Job, Loop, Offsets, Plan, Planner, cost, whole};
use crate::prefetch::{LINE_BYTES, Patch};

/// Of the channels in one block, where they are neighbours in memory. A block that outgrows the
/// second-level cache anyway takes twice as many, which main memory serves faster.
const CHANNELS_BYTES: usize = 128;

/// Takes one block of the batch through all its links before it starts the next.
#[derive(Debug)]
pub struct Chain {
    pub blocks: Vec<Loop>,
    /// Each link writes to its buffer, and the next reads from there.
    pub links: Vec<(Plan, Buffer)>,
    pub temp_bytes: [usize; 2],
    /// Of one block: see [`Job::patches`].
    pub patches: [Patch; 3],
    pub cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buffer {
    Temp(usize),
    Target,
}

impl Planner {
    /// Transforms the `first_axes` of `job` in one link, and the others in another.
    pub(super) fn split(&mut self, job: &Job, first_axes: usize) -> Plan {
        let mut blocks = merged(job.batch.clone());
        let sizes = [job.source, job.target].map(|end| end.element.size_bytes());
        let channels = blocks.iter().position(|each| {
            each.step.source == sizes[0] as isize || each.step.target == sizes[1] as isize
        });
        let Some(channels) = channels.map(|index| blocks.remove(index)) else {
            return self.split_block(&Job { batch: Vec::new(), ..job.clone() }, blocks, first_axes);
        };
        // Channels that are neighbours in memory stay together, a few cache lines at a time.
        let samples = job.axes.iter().map(|axis| axis.signal_len).fold(1, usize::saturating_mul);
        let is_large = samples.saturating_mul(CHANNELS_BYTES) > self.machine.caches.0[1];
        let width = (CHANNELS_BYTES << usize::from(is_large)) / sizes[0].min(sizes[1]);
        let (count, rest) = (channels.len / width, channels.len % width);
        let pieces = [(0, count, width), (count * width, 1, rest)];
        let parts = pieces.into_iter().filter(|&(_, count, len)| count * len > 0).map(
            |(first, count, len)| {
                let block = Job { batch: vec![Loop { len, ..channels }], ..job.clone() };
                let blocks = [&[Loop::new(count, channels.step * len)], &blocks[..]].concat();
                (channels.step * first, self.split_block(&block, blocks, first_axes))
            },
        );
        Plan::Parts(parts.collect())
    }

    fn split_block(&mut self, block: &Job, blocks: Vec<Loop>, first_axes: usize) -> Plan {
        let rank = block.axes.len();
        let (first, others) = (0..first_axes, first_axes..rank);
        let mut groups = vec![(first.clone(), block.kind), (others, Kind::ComplexToComplex)];
        if block.round_trip {
            let real = block.kind == Kind::RealToComplex;
            groups.push((first, if real { Kind::ComplexToReal } else { block.kind }));
        } else if block.kind == Kind::ComplexToReal {
            groups.reverse();
        }

        let (mut links, mut temp_bytes) = (Vec::new(), [0; 2]);
        // What is left to do. Its source is the buffer that the last link wrote.
        let mut rest = Job { real_bin_zero: None, ..block.clone() };
        for (number, (group, kind)) in groups.iter().cloned().enumerate() {
            let (mut link, mut buffer) = (rest.clone(), Buffer::Target);
            if number + 1 < groups.len() {
                for (index, axis) in link.axes.iter_mut().enumerate() {
                    if !group.contains(&index) {
                        axis.target.kept = axis.source.kept;
                    } else if block.round_trip && number == 0 {
                        axis.target.kept = whole(block.bins(index));
                    }
                }
                (link.target, link.scale) = (End::plain(self.complex()), link.scale.only_before());
                let mut in_temp = link.clone();
                let bytes = self.lay_out_target(&mut in_temp);
                // A result that outgrows the cache waits in the target, where that has room for it.
                if bytes <= self.machine.caches.max_cached_bytes() / 2
                    || !self.fits_target(&link, block, first_axes)
                {
                    (link, buffer, temp_bytes[number]) = (in_temp, Buffer::Temp(number), bytes);
                }
                rest.read_target_of(&link);
            }
            let has_product = block.round_trip && number == 1;
            (link.kind, link.round_trip) = (kind, has_product);
            link.weights = link.weights.filter(|_| has_product);
            let kept: Vec<Axis> = link.axes.drain(group).collect();
            let across = std::mem::replace(&mut link.axes, kept);
            link.batch.extend(across.into_iter().map(Axis::into_loop));
            if !has_product {
                link.batch.iter_mut().for_each(|each| each.step.weights = 0);
            }
            links.push((self.plan(&link), buffer));
        }
        self.chain(block, blocks, links, temp_bytes)
    }

    /// Whether the result of the first `link` can wait in the target of `block`. The second link
    /// then works in place, which a single axis allows: each line is read before it is written.
    fn fits_target(&self, link: &Job, block: &Job, first_axes: usize) -> bool {
        let same_room =
            |(ours, theirs): (&Axis, &Axis)| ours.target.kept.count() == theirs.target.kept.count();
        block.target.element == self.complex()
            && !block.round_trip
            && first_axes + 1 == block.axes.len()
            && link.axes.iter().zip(&block.axes).all(same_room)
    }

    /// Packs the target of `job` in the order of its source's strides, and returns its size.
    fn lay_out_target(&self, job: &mut Job) -> usize {
        let axes = job.axes.iter_mut().map(|Axis { source, target, .. }| {
            (source.stride_bytes, target.kept.count(), &mut target.stride_bytes)
        });
        let loops = job
            .batch
            .iter_mut()
            .map(|Loop { len, step, .. }| (step.source, *len, &mut step.target));
        let mut dims: Vec<_> = axes.chain(loops).collect();
        dims.sort_by_key(|&(source_stride, len, _)| (len == 1, source_stride.unsigned_abs()));
        dims.into_iter().fold(self.complex().size_bytes(), |bytes, (_, len, stride)| {
            *stride = padded(bytes) as isize;
            padded(bytes).saturating_mul(len)
        })
    }

    pub(super) fn chain(
        &self,
        block: &Job,
        blocks: Vec<Loop>,
        links: Vec<(Plan, Buffer)>,
        temp_bytes: [usize; 2],
    ) -> Plan {
        let between_bytes = match links[..] {
            [(_, Buffer::Target), _, ..] => block.patches()[1].bytes(),
            _ => temp_bytes[0],
        };
        let misses = self
            .machine
            .cache_misses(between_bytes.saturating_add(temp_bytes[1]).saturating_mul(2));
        let vectors =
            (between_bytes / self.machine.vector_bytes()) as f64 * (links.len() - 1) as f64;
        let own = 16.0 * cost::CALL * links.len() as f64 + 4.4 * vectors * misses;
        let each = own + links.iter().map(|(link, _)| link.cycles()).sum::<f64>();
        let cycles = each * Loop::turns(&blocks) as f64;
        Plan::Chain(Chain { blocks, links, temp_bytes, patches: block.patches(), cycles })
    }
}

/// The stride for rows of `bytes` in a temporary buffer. Long rows start on cache lines, and
/// never a large power of two apart, which would crowd a column into few sets of the cache.
pub(super) fn padded(bytes: usize) -> usize {
    match bytes.div_ceil(LINE_BYTES) {
        0..4 => bytes,
        lines if lines.is_multiple_of(8) => (lines + 1).saturating_mul(LINE_BYTES),
        lines => lines.saturating_mul(LINE_BYTES),
    }
}

impl Job {
    fn read_target_of(&mut self, earlier: &Job) {
        (self.source, self.scale) = (earlier.target, self.scale.only_after());
        self.axes
            .iter_mut()
            .zip(&earlier.axes)
            .for_each(|(ours, theirs)| ours.source = theirs.target);
        for (ours, theirs) in self.batch.iter_mut().zip(&earlier.batch) {
            ours.step.source = theirs.step.target;
        }
    }
}

impl Axis {
    fn into_loop(self) -> Loop {
        let step = Offsets {
            source: self.source.stride_bytes,
            target: self.target.stride_bytes,
            weights: self.weights_stride_bytes,
        };
        Loop { len: self.source.kept.count(), step, within_signal: true }
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (blocks, bytes) = (Loop::turns(&self.blocks), self.temp_bytes.iter().sum::<usize>());
        write!(f, "chain of {blocks} blocks through {bytes} bytes")
    }
}
