//! Convolutions of `f32` over up to three axes, whose channels are their second axis.
//!
//! A thread takes a box of places, gathers the patch of the image that it reads, and multiplies that
//! by the packed weights. Where the channels come last in memory, [`Windows`] needs no patch.

use dftops_cpu::{Engine, Simd};

use super::boxes::Job;
use super::direct::{HAS_DIRECT_PRODUCTS, Windows};
use super::finish::Finish;
use super::panels::{Packing, Panel, Panels};
use super::plan::{Plan, depth_table, phases};
use super::tiles::MAX_HEIGHT;
use super::walk::{Fill, Taps, Walk};
use super::{Floats, Loops, MIN_BUSY_ROWS, Team};
use crate::cpu::Isa;

/// These bound the tables and the patch.
const MAX_DEPTH: usize = 1 << 18;
const MAX_PHASES: usize = 1 << 12;
const MAX_DIRECT_TAPS: usize = 1 << 10;

/// A convolution, without the lengths of its images.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub groups: usize,
    /// The channels that each group reads.
    pub inputs: usize,
    /// The channels that each group writes.
    pub outputs: usize,
    pub taps: Vec<Taps>,
    pub fill: Fill,
    /// The weights' first two axes are then the inputs and the outputs, and else the reverse.
    pub is_transposed: bool,
    /// Whether the channels are the innermost axis in the memory of the images, the output and any
    /// addend. It must [suit](Self::suits_channels_last) that.
    pub is_channels_last: bool,
}

impl Convolution {
    /// Whether its other methods take it.
    pub fn is_supported(&self) -> bool {
        let product = |first: usize, factor: fn(&Taps) -> usize| {
            self.taps.iter().map(factor).fold(first, usize::saturating_mul)
        };
        (1..=3).contains(&self.taps.len())
            && self.groups.min(self.outputs) > 0
            && (1..=MAX_DEPTH).contains(&product(self.inputs, |taps| taps.len))
            && self.taps.iter().all(|taps| taps.stride > 0 && i32::try_from(taps.pad).is_ok())
            && (!self.is_transposed || product(1, |taps| taps.stride) <= MAX_PHASES)
    }

    /// Whether a pixel's channels fill enough of the lanes of a vector.
    pub fn suits_channels_last(&self, simd: Simd) -> bool {
        let columns = if self.is_depthwise() { self.groups } else { self.outputs };
        HAS_DIRECT_PRODUCTS
            && 2 * columns >= Loops::<f32>::new(simd).tiles.lanes
            && self.depth() / self.inputs <= MAX_DIRECT_TAPS
    }

    pub(super) fn is_depthwise(&self) -> bool {
        (self.inputs, self.outputs) == (1, 1)
    }

    /// How many matrices the weights of a phase are, and the columns of each.
    pub(super) fn packed_groups(&self) -> [usize; 2] {
        match self.is_channels_last && self.is_depthwise() {
            true => [1, self.groups],
            false => [self.groups, self.outputs],
        }
    }

    fn panels(&self, loops: &Loops<f32>) -> Panels {
        let cut = if self.is_channels_last { Panels::new } else { Panels::snug };
        cut(&loops.tiles, self.packed_groups()[1])
    }

    /// The terms of a sum, in all the phases together.
    pub(super) fn depth(&self) -> usize {
        self.inputs * self.taps.iter().map(|taps| taps.len).product::<usize>()
    }

    /// The elements of its packed weights.
    pub fn packed_len(&self, simd: Simd) -> usize {
        let width = self.panels(&Loops::new(simd)).width();
        // A tile may read past the last row.
        (self.packed_groups()[0] * width).saturating_mul(self.depth()).saturating_add(MAX_HEIGHT)
    }

    /// Packs the panels of each group of each phase. They do not depend on the padding.
    pub fn pack(&self, weights: &Floats, packed: &mut [f32], simd: Simd) {
        let (shape, strides) = (weights.layout.shape(), weights.layout.strides_elems());
        let (channels, [input_step, output_step]) = match self.is_transposed {
            true => ([self.inputs, self.outputs], [strides[0], strides[1]]),
            false => ([self.outputs, self.inputs], [strides[1], strides[0]]),
        };
        assert!(self.is_supported() && packed.len() == self.packed_len(simd));
        assert!(shape[..2] == [self.groups * channels[0], channels[1]]);
        assert!(shape[2..].iter().eq(self.taps.iter().map(|taps| &taps.len)));

        let loops = Loops::<f32>::new(simd);
        let (panels, [groups, columns]) = (self.panels(&loops), self.packed_groups());
        let column_step = if groups == self.groups { output_step } else { strides[0] };
        let outputs: Vec<_> = (0..columns as isize).map(|at| at * column_step).collect();
        let (steps, mut rest) = (in_three(strides[2..].iter().copied(), 0), packed);
        for (_, taps) in phases(in_three(self.taps.iter().copied(), Taps::ONE), self.is_transposed)
        {
            let offset =
                |tap: [usize; 3]| (0..3).map(|axis| tap[axis] as isize * steps[axis]).sum();
            let taps = taps.into_iter().map(offset);
            let rows = &if self.is_channels_last {
                let inputs = |tap| (0..self.inputs as isize).map(move |at| tap + at * input_step);
                taps.flat_map(inputs).collect()
            } else {
                depth_table(self.inputs, input_step, taps)
            };
            for group in 0..groups {
                let from =
                    weights.first().wrapping_offset((group * channels[0]) as isize * strides[0]);
                for Panel { columns, width } in (0..panels.count).map(|number| panels.get(number)) {
                    let to = rest.split_off_mut(..rows.len() * width).expect("it has that length");
                    let (to, columns) = (to.as_mut_ptr(), &outputs[columns]);
                    // SAFETY: the offsets lie in the weights, whose shape was checked.
                    unsafe { (loops.pack)(&Packing { from, rows, columns, to, width }) };
                }
            }
        }
        rest.fill(0.0);
    }

    /// Fills a dense output, which is not empty, and whose axes after the channels have `lens`.
    pub fn run(
        &self,
        images: &Floats,
        packed: &[f32],
        finish: Finish<f32>,
        output: (&mut [f32], &[usize]),
        engine: Engine,
    ) {
        assert!(self.is_supported() && packed.len() == self.packed_len(engine.simd));
        self.slide(images, Some(packed), finish, output, engine);
    }

    /// As [`Self::run`], for the greatest element of each window, or NaN if it has one. Each
    /// channel is a group, and padding is never the greatest.
    pub fn max_pool(&self, images: &Floats, output: (&mut [f32], &[usize]), engine: Engine) {
        assert!(
            self.is_supported() && (self.inputs, self.outputs, self.is_transposed) == (1, 1, false)
        );
        self.slide(images, None, Finish::default(), output, engine);
    }

    fn slide(
        &self,
        images: &Floats,
        packed: Option<&[f32]>,
        mut finish: Finish<f32>,
        (output, lens): (&mut [f32], &[usize]),
        engine: Engine,
    ) {
        let (shape, strides) = (images.layout.shape(), images.layout.strides_elems());
        let (channels, area) = (self.groups * self.outputs, lens.iter().product::<usize>());
        assert!(lens.len() == self.taps.len() && shape.len() == 2 + lens.len());
        assert!(shape[1] == self.groups * self.inputs);
        assert!(output.len() == shape[0] * channels * area && !output.is_empty());
        finish.check(channels, output.len());

        let walks = (0..lens.len()).map(|axis| Walk {
            taps: self.taps[axis],
            is_transposed: self.is_transposed,
            input_len: shape[2 + axis],
            input_stride: strides[2 + axis],
            output_len: lens[axis],
        });
        let (walks, loops) = (merged(walks), Loops::new(engine.simd));
        let phase_count: usize = walks.iter().map(Walk::spacing).product();
        // A term of a single channel waits for its own load, and takes as long as 8 others.
        let terms = self.depth() / phase_count * if self.outputs == 1 { 8 } else { 1 };
        let team = Team::new(engine.threads, output.len().max(MIN_BUSY_ROWS * channels), terms);
        let (curve, isa) = (finish.take_curve(), Isa::named(engine.simd.name()));
        if HAS_DIRECT_PRODUCTS && self.is_channels_last {
            assert!(strides[1] == 1 || shape[1] == 1);
            let (convolution, output) = (self, output.as_mut_ptr());
            return Windows {
                convolution,
                walks,
                images,
                packed,
                finish,
                curve,
                output,
                isa,
                loops,
            }
            .run(team);
        }
        let job = Job {
            plan: Plan::new(self, walks, shape[0], &loops, team),
            convolution: self,
            images,
            packed,
            curve,
            finish,
            output: output.as_mut_ptr(),
            output_steps: [area, walks[1].output_len * walks[2].output_len, walks[2].output_len],
            isa,
            loops,
        };
        team.share(job.plan.boxes * job.plan.blocks * shape[0] * job.plan.cuts, &|pieces| {
            job.work(pieces)
        });
    }
}

/// With `filler` before them, if there are fewer.
fn in_three<T: Copy>(items: impl DoubleEndedIterator<Item = T>, filler: T) -> [T; 3] {
    let mut all = [filler; 3];
    all.iter_mut().rev().zip(items.rev()).for_each(|(place, item)| *place = item);
    all
}

/// Pointwise axes become one where they can, so that rows are long.
fn merged(walks: impl Iterator<Item = Walk>) -> [Walk; 3] {
    let walks = walks.filter(|walk| !(walk.is_pointwise() && walk.output_len == 1));
    let merged = dftops_core::shape::merge_axes(walks, |outer, inner| {
        let continues =
            dftops_core::shape::continues(outer.input_stride, inner.input_len, inner.input_stride);
        let len = outer.input_len * inner.input_len;
        let merged = Walk { input_len: len, output_len: len, ..*inner };
        (outer.is_pointwise() && inner.is_pointwise() && continues).then_some(merged)
    });
    in_three(merged.into_iter(), Walk::ONCE)
}
