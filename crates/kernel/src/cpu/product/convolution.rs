//! Convolutions of `f32` over up to three axes, with the channels first.
//!
//! A thread takes a box of places, gathers its [`Patch`], and multiplies that by the packed weights.
//! Vectors run along the output's channels or along the box's rows, whichever wastes fewer lanes.

use std::ops::Range;

use dftops_cpu::{Engine, Simd};

use super::finish::{Activation, Block, Finish};
use super::panels::{Packing, Panel, Panels};
use super::patch::{Gathering, Patch, SPARE_ELEMS, Sources};
use super::tiles::{MAX_HEIGHT, SPARE_VECTORS, Sums};
use super::walk::{Fill, Taps, Walk};
use super::{Floats, Loops, Team, even_len, parts, portion, scratch, spread_pitch};
use crate::cpu::tile::Move;
use crate::cpu::{BoundLaunch, Isa};

/// These bound the tables and the patch.
const MAX_DEPTH: usize = 1 << 18;
const MAX_PHASES: usize = 1 << 12;
/// A patch of about this size stays in the second-level cache.
const PATCH_ELEMS: usize = 96 << 10;
/// Small groups are gathered together, as far as the first-level cache holds them.
const SMALL_PATCH_ELEMS: usize = 4 << 10;
/// The places of a box. Fewer would not repay reading the weights again.
const MIN_BOX_LEN: usize = 64;
const MAX_BOX_LEN: usize = 480;
/// A box has this many rows if its windows have several, so that they share most of their input.
const BOX_ROWS: usize = 8;
/// Turning a sum from a vector of channels into one of places takes as long as this many terms.
const TURN_TERMS: usize = 16;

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

    /// The terms of a sum, in all the phases together.
    fn depth(&self) -> usize {
        self.inputs * self.taps.iter().map(|taps| taps.len).product::<usize>()
    }

    /// The elements of its packed weights.
    pub fn packed_len(&self, simd: Simd) -> usize {
        let width = Panels::snug(&Loops::<f32>::new(simd).tiles, self.outputs).width();
        // A tile may read past the last row.
        (self.groups * width).saturating_mul(self.depth()).saturating_add(MAX_HEIGHT)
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
        let panels = Panels::snug(&loops.tiles, self.outputs);
        let outputs: Vec<_> = (0..self.outputs as isize).map(|at| at * output_step).collect();
        let (steps, mut rest) = (in_three(strides[2..].iter().copied(), 0), packed);
        for (_, taps) in phases(in_three(self.taps.iter().copied(), Taps::ONE), self.is_transposed)
        {
            let offset =
                |tap: [usize; 3]| (0..3).map(|axis| tap[axis] as isize * steps[axis]).sum();
            let rows = &depth_table(self.inputs, input_step, taps.into_iter().map(offset));
            for group in 0..self.groups {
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
        (output, lens): (&mut [f32], &[usize]),
        engine: Engine,
    ) {
        let (shape, strides) = (images.layout.shape(), images.layout.strides_elems());
        let (channels, area) = (self.groups * self.outputs, lens.iter().product::<usize>());
        assert!(self.is_supported() && packed.len() == self.packed_len(engine.simd));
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
        let team = Team::new(engine.threads, output.len(), self.depth() / phase_count);
        let job = Job {
            plan: Plan::new(self, walks, shape[0], &loops, team),
            convolution: self,
            images,
            packed,
            finish,
            output: output.as_mut_ptr(),
            output_steps: [area, walks[1].output_len * walks[2].output_len, walks[2].output_len],
            isa: Isa::named(engine.simd.name()),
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

/// Every choice of one item from each list, in row-major order.
fn choices<T>([first, second, third]: [&[T]; 3]) -> Vec<[&T; 3]> {
    let mut all = Vec::with_capacity(first.len() * second.len() * third.len());
    for a in first {
        second.iter().for_each(|b| all.extend(third.iter().map(|c| [a, b, c])));
    }
    all
}

/// Each phase along the three axes, with its taps.
fn phases(taps: [Taps; 3], is_transposed: bool) -> Vec<([usize; 3], Vec<[usize; 3]>)> {
    let each: [Vec<_>; 3] =
        taps.map(|taps| taps.phases(is_transposed).into_iter().enumerate().collect());
    let phase = |choice: [&(usize, Vec<usize>); 3]| {
        let taps = choices(choice.map(|(_, taps)| &taps[..]));
        (choice.map(|&(phase, _)| phase), taps.into_iter().map(|tap| tap.map(|&at| at)).collect())
    };
    choices(each.each_ref().map(Vec::as_slice)).into_iter().map(phase).collect()
}

/// The offset of each tap in each input channel.
fn depth_table(inputs: usize, step: isize, taps: impl Iterator<Item = isize>) -> Vec<isize> {
    let mut table: Vec<_> = taps.collect();
    let count = table.len();
    table.resize(inputs * count, 0);
    (count..table.len()).for_each(|at| table[at] = table[at - count] + step);
    table
}

struct Phase {
    index: [usize; 3],
    /// Where each term is in a group's patch.
    depth: Vec<isize>,
    /// Of its first panel among the packed weights.
    start: usize,
}

struct Plan {
    walks: [Walk; 3],
    /// The places of a box along each axis.
    lens: [usize; 3],
    patch: Patch,
    phases: Vec<Phase>,
    panels: Panels,
    /// The groups that are gathered together.
    block_len: usize,
    /// How many blocks of groups there are, and how many boxes in an image.
    blocks: usize,
    boxes: usize,
    /// Into how many pieces a group's panels are cut.
    cuts: usize,
    is_along_channels: bool,
}

impl Plan {
    fn new(
        convolution: &Convolution,
        walks: [Walk; 3],
        batch: usize,
        loops: &Loops<f32>,
        team: Team,
    ) -> Self {
        let (&Convolution { groups, inputs, outputs, .. }, tiles) = (convolution, &loops.tiles);
        let (places, panels) = (walks.map(|walk| walk.places()), Panels::snug(tiles, outputs));
        let all_phases = phases(walks.map(|walk| walk.taps), convolution.is_transposed);

        let spread: usize = walks.iter().map(|walk| walk.step().min(walk.taps.len)).product();
        // A strip of one channel may be longer, and one of many phases must be shorter.
        let longest = if outputs == 1 { 4 * MAX_BOX_LEN } else { MAX_BOX_LEN };
        let mut box_len =
            (PATCH_ELEMS / (inputs * spread)).min(longest / all_phases.len().div_ceil(2));
        if panels.count < 2 * team.size {
            let area: usize = places.iter().product();
            box_len = box_len.min(area.div_ceil(team.cuts(batch * groups, area / MIN_BOX_LEN)));
        }
        let lens = box_lens(&walks, box_len.max(MIN_BOX_LEN));
        let boxes: usize = (0..3).map(|axis| places[axis].div_ceil(lens[axis])).product();
        let patch = Patch::new(walks, lens);

        let together = SMALL_PATCH_ELEMS / (inputs.max(outputs) * patch.channel_pitch);
        let block_len = if outputs <= tiles.height { even_len(groups, together.max(1)) } else { 1 };
        let blocks = groups.div_ceil(block_len);
        let cuts = team.cuts(batch * blocks * boxes, panels.count);

        let depth = convolution.depth() / all_phases.len();
        let by_channels = panels.width() * lens[1] * lens[2];
        let flat_len = ((lens[1] - 1) * patch.pitch + lens[2]).next_multiple_of(tiles.lanes);
        let by_places = outputs.next_multiple_of(4) * flat_len;
        let is_along_channels = outputs >= tiles.lanes
            && block_len == 1
            && by_channels as u64 * (depth + TURN_TERMS) as u64
                <= by_places as u64 * (depth + depth / 16) as u64;

        let mut end = 0;
        let phase = |(index, taps): ([usize; 3], Vec<[usize; 3]>)| {
            let taps = taps.into_iter().map(|tap| patch.offset(tap) as isize);
            let (depth, start) = (depth_table(inputs, patch.channel_pitch as isize, taps), end);
            end += groups * panels.width() * depth.len();
            Phase { index, depth, start }
        };
        let phases = all_phases.into_iter().map(phase).collect();
        Self {
            walks,
            lens,
            patch,
            phases,
            panels,
            block_len,
            blocks,
            boxes,
            cuts,
            is_along_channels,
        }
    }

    /// The places of the box of this number.
    fn places(&self, mut number: usize) -> [Range<usize>; 3] {
        let mut ranges = [0..0, 0..0, 0..0];
        for axis in (0..3).rev() {
            let (places, len) = (self.walks[axis].places(), self.lens[axis]);
            let start = number % places.div_ceil(len) * len;
            (ranges[axis], number) =
                (start..places.min(start + len), number / places.div_ceil(len));
        }
        ranges
    }
}

/// A box of up to about `len` places.
fn box_lens(walks: &[Walk; 3], len: usize) -> [usize; 3] {
    let (height, width) = (walks[1].places(), walks[2].places());
    let rows = if walks[1].taps.len > walks[1].taps.stride { height.min(BOX_ROWS) } else { 1 };
    let columns = even_len(width, (len / rows).max(MIN_BOX_LEN)).next_multiple_of(16).min(width);
    [1, even_len(height, len.div_ceil(columns)), columns]
}

/// A plan with its tensors, whose lengths [`Convolution::run`] has checked against it.
struct Job<'a> {
    convolution: &'a Convolution,
    plan: Plan,
    images: &'a Floats<'a>,
    packed: &'a [f32],
    finish: Finish<'a, f32>,
    output: *mut f32,
    /// From one channel, plane and row to the next.
    output_steps: [usize; 3],
    isa: Isa,
    loops: Loops<f32>,
}

// SAFETY: threads share the inputs, and each writes its own elements of the output.
unsafe impl Sync for Job<'_> {}

/// One thread's memory, and the box that it is at.
struct Workspace {
    patch: *mut f32,
    strip: *mut f32,
    /// A strip along the channels, once it has been turned.
    turned: *mut f32,
    /// From channel to channel, in a strip that runs along the places.
    pitch: usize,
    places: [Range<usize>; 3],
    /// Where each place is in the patch, and in a strip along the channels.
    rows: [Vec<isize>; 2],
    /// 0, 1, 2 and so on.
    channels: Vec<isize>,
}

/// The same output channels in each of some groups. If there are several, these are all that they have.
struct Strip<'a> {
    groups: Range<usize>,
    panel: &'a Panel,
    outputs: Range<usize>,
}

impl Job<'_> {
    fn work(&self, pieces: &mut dyn Iterator<Item = usize>) {
        let (plan, tiles) = (&self.plan, &self.loops.tiles);
        let &Convolution { groups, inputs, outputs, fill, .. } = self.convolution;
        let pitch =
            spread_pitch(plan.lens[1] * plan.patch.pitch + (SPARE_VECTORS + 1) * tiles.lanes);
        let [strip_len, turned_len] = match plan.is_along_channels {
            true => {
                [(plan.lens[1] * plan.lens[2] + MAX_HEIGHT) * tiles.width(), tiles.width() * pitch]
            }
            false => [(plan.block_len * outputs.min(tiles.height) + MAX_HEIGHT) * pitch, 0],
        };
        let patch_len = plan.block_len * inputs * plan.patch.channel_pitch + SPARE_ELEMS;
        let (_memory, [patch, strip, turned]) = scratch([patch_len, strip_len, turned_len]);
        let (places, rows, channels) = Default::default();
        let mut space = Workspace { patch, strip, turned, pitch, places, rows, channels };
        space.channels.extend(0..tiles.width() as isize);
        let storages = [self.output.cast(); 2];
        let bound = (self.finish.activation).map(|launch| BoundLaunch {
            launch,
            storages: &storages,
            isa: self.isa,
            threads: None,
        });
        let mut activation = bound.as_ref().map(Activation::new);
        let (mut gathered, mut sources) = (None, None::<Sources>);

        for piece in pieces {
            let (item, cut) = (piece / plan.cuts, piece % plan.cuts);
            let (image, block) = (item / plan.boxes / plan.blocks, item / plan.boxes % plan.blocks);
            let groups = block * plan.block_len..groups.min((block + 1) * plan.block_len);
            if gathered.replace(item) != Some(item) {
                let places = plan.places(item % plan.boxes);
                if places != space.places {
                    sources = Some(plan.patch.sources(places.each_ref().map(|it| it.start), fill));
                    self.enter(&mut space, places);
                }
                let steps = self.images.layout.strides_elems();
                let first = image as isize * steps[0] + (groups.start * inputs) as isize * steps[1];
                let gathering = Gathering {
                    patch: &plan.patch,
                    sources: sources.as_ref().expect("no box is empty"),
                    from: (self.images.first().wrapping_offset(first), steps[1]),
                    channels: groups.len() * inputs,
                    to: patch,
                };
                // SAFETY: the sources lie in these channels of the images, and the patch has room.
                unsafe { self.loops.gather.expect("f32 is convolved")(&gathering) };
            }
            for panel in portion(plan.panels.count, cut, plan.cuts).map(|at| plan.panels.get(at)) {
                let height = if plan.is_along_channels { panel.width } else { tiles.height };
                for outputs in parts(panel.columns.clone(), height) {
                    let strip = Strip { groups: groups.clone(), panel: &panel, outputs };
                    // SAFETY: the patch is of this box and these groups, and the piece is this thread's.
                    unsafe { self.write(&space, image, &strip, activation.as_mut()) };
                }
            }
        }
    }

    fn enter(&self, space: &mut Workspace, places: [Range<usize>; 3]) {
        let lens = |places: &[Range<usize>; 3]| [places[1].len(), places[2].len()];
        let [height, width] = lens(&places);
        if self.plan.is_along_channels && lens(&space.places) != [height, width] {
            let in_patch = (0..height).flat_map(|row| (0..width).map(move |at| (row, at)));
            let in_patch = in_patch.map(|(row, at)| (row * self.plan.patch.pitch + at) as isize);
            let in_strip = (0..height * width).map(|at| (at * self.loops.tiles.width()) as isize);
            space.rows = [in_patch.collect(), in_strip.collect()];
        }
        space.places = places;
    }

    /// Makes one strip of the output, in all its phases.
    unsafe fn write(
        &self,
        space: &Workspace,
        image: usize,
        strip: &Strip,
        activation: Option<&mut Activation>,
    ) {
        let (Convolution { groups, outputs, .. }, plan) = (self.convolution, &self.plan);
        let [channel_step, plane_step, row_step] = self.output_steps;
        let channel = strip.groups.start * outputs + strip.outputs.start;
        let (count, start) = (
            strip.groups.len() * strip.outputs.len(),
            (image * groups * outputs + channel) * channel_step,
        );
        let mut only = None;
        for phase in &plan.phases {
            // SAFETY: the caller's promise.
            let sums = unsafe { self.sums(space, strip, phase) };
            if plan.phases.len() == 1 {
                only = Some(sums);
            } else {
                // SAFETY: as above.
                unsafe { self.scatter(sums, count, (phase, &space.places), start) };
            }
        }
        let [planes, rows, columns] = match only {
            Some(_) => space.places.clone(),
            None => [0, 1, 2].map(|axis| plan.walks[axis].outputs(&space.places[axis])),
        };
        let (shape, steps) =
            ([count, rows.len(), columns.len()], [channel_step as isize, row_step as isize]);
        let mut activation = activation;
        for plane in planes {
            let place = start + plane * plane_step + rows.start * row_step + columns.start;
            let to = Block { first: self.output.wrapping_add(place), steps };
            // SAFETY: as above.
            unsafe {
                (self.loops.finish)(&self.finish.pass(
                    shape,
                    [only.unwrap_or(to), to],
                    (place, channel),
                ));
                if let Some(activation) = &mut activation {
                    activation.apply(place, shape, steps);
                }
            }
        }
    }

    /// A plane of sums for each channel of the strip.
    unsafe fn sums(&self, space: &Workspace, strip: &Strip, phase: &Phase) -> Block<f32> {
        let (plan, tiles, depth) = (&self.plan, &self.loops.tiles, &phase.depth[..]);
        let (Panel { columns, width }, pitch) = (strip.panel, space.pitch);
        let panel = |group: usize| {
            let start = phase.start + (group * plan.panels.width() + columns.start) * depth.len();
            (
                self.packed.as_ptr().wrapping_add(start + strip.outputs.start - columns.start),
                *width as isize,
            )
        };
        if plan.is_along_channels {
            let (panel, to) = (panel(strip.groups.start), (space.strip, tiles.width()));
            let (rows, columns) = (&space.channels[..strip.outputs.len()], &space.rows[1]);
            // SAFETY: the promise of `write`. The workspace has room for a box.
            unsafe {
                tiles.by_columns(
                    Sums { panel, spread: space.patch, depth, strip: to },
                    &space.rows[0],
                    *width,
                );
                (self.loops.pack)(&Packing {
                    from: space.strip,
                    rows,
                    columns,
                    to: space.turned,
                    width: pitch,
                });
            }
            return Block {
                first: space.turned,
                steps: [pitch as isize, space.places[2].len() as isize],
            };
        }
        // The sums between the end of one row and the start of the next are made too, and dropped.
        let len = (space.places[1].len() - 1) * plan.patch.pitch + space.places[2].len();
        let group_pitch = self.convolution.inputs * plan.patch.channel_pitch;
        for (number, group) in strip.groups.clone().enumerate() {
            let spread = space.patch.wrapping_add(number * group_pitch);
            let to = (space.strip.wrapping_add(number * strip.outputs.len() * pitch), pitch);
            // SAFETY: as above, with the spare rows and vectors.
            unsafe {
                tiles.by_rows(
                    Sums { panel: panel(group), spread, depth, strip: to },
                    strip.outputs.len(),
                    len,
                )
            };
        }
        Block { first: space.strip, steps: [pitch as isize, plan.patch.pitch as isize] }
    }

    /// Copies one phase of `count` channels into the output, where the first of them is at `start`.
    unsafe fn scatter(
        &self,
        sums: Block<f32>,
        count: usize,
        (phase, places): (&Phase, &[Range<usize>; 3]),
        start: usize,
    ) {
        let (walks, [channel_step, plane_step, row_step]) = (&self.plan.walks, self.output_steps);
        let [(planes, plane), (rows, row), (columns, column)] =
            [0, 1, 2].map(|axis| walks[axis].outputs_of(phase.index[axis], &places[axis]));
        if planes.is_empty() || rows.is_empty() || columns.is_empty() {
            return;
        }
        let skipped = (rows.start - places[1].start) * sums.steps[1] as usize + columns.start
            - places[2].start;
        let start = start + plane * plane_step + row * row_step + column;
        let steps = [walks[1].spacing() * row_step, walks[2].spacing()].map(|step| step as isize);
        for channel in 0..count {
            let from = sums.first.wrapping_add(channel * sums.steps[0] as usize + skipped);
            let to = (self.output.wrapping_add(start + channel * channel_step).cast(), steps);
            let (from, shape) =
                ((from.cast_const().cast(), [sums.steps[1], 1]), [rows.len(), columns.len()]);
            // SAFETY: the promise of `write`, and these places lie in the output.
            unsafe { Move { isa: self.isa, shape, from, to }.copy(size_of::<f32>()) };
        }
    }
}
