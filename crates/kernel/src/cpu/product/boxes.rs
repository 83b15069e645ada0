//! One thread's share of a convolution, a box at a time.

use std::ops::Range;

use super::ahead::{Ahead, Stream};
use super::convolution::Convolution;
use super::curve::Curve;
use super::finish::{Activation, Block, Finish};
use super::panels::{Packing, Panel};
use super::patch::{Gathering, SPARE_ELEMS, Sources};
use super::plan::{Phase, Plan};
use super::tiles::{MAX_HEIGHT, SPARE_VECTORS, Sums};
use super::{Floats, Loops, parts, portion, scratch, spread_pitch};
use crate::cpu::Isa;
use crate::cpu::lanes::Lane;
use crate::cpu::tile::Move;

/// A plan with its tensors, whose lengths [`Convolution::run`] has checked against it.
pub(super) struct Job<'a> {
    pub convolution: &'a Convolution,
    pub plan: Plan,
    pub images: &'a Floats<'a>,
    /// With none, it takes the greatest element of each window.
    pub packed: Option<&'a [f32]>,
    pub finish: Finish<'a, f32>,
    pub curve: Option<Curve>,
    pub output: *mut f32,
    /// From one channel, plane and row to the next.
    pub output_steps: [usize; 3],
    pub isa: Isa,
    pub loops: Loops<f32>,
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
    pub fn work(&self, pieces: &mut dyn Iterator<Item = usize>) {
        let (plan, tiles) = (&self.plan, &self.loops.tiles);
        let &Convolution { inputs, outputs, fill, .. } = self.convolution;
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
        let bound = self.finish.bound_activation(&storages, self.isa);
        let mut activation = bound.as_ref().map(Activation::new);
        let (mut gathered, mut sources, mut ahead) = (None, None::<Sources>, Ahead::default());

        for piece in pieces {
            let (item, cut) = (piece / plan.cuts, piece % plan.cuts);
            let (image, groups, first) = self.locate(item);
            if gathered.replace(item) != Some(item) {
                let places = plan.places(item % plan.boxes);
                if places != space.places {
                    sources = Some(plan.patch.sources(places.each_ref().map(|it| it.start), fill));
                    self.enter(&mut space, places);
                }
                let gathering = Gathering {
                    patch: &plan.patch,
                    sources: sources.as_ref().expect("no box is empty"),
                    from: (first, self.images.layout.strides_elems()[1]),
                    channels: groups.len() * inputs,
                    blank: if self.packed.is_some() { 0.0 } else { f32::NEG_INFINITY },
                    to: patch,
                };
                // SAFETY: the sources lie in these channels of the images, and the patch has room.
                unsafe { self.loops.gather.expect("f32 is convolved")(&gathering) };
            }
            if cut + 1 == plan.cuts {
                let work = self.work_of(&space, groups.len() * outputs.div_ceil(plan.cuts));
                ahead.input = self.input_of(item + 1, work);
            }
            for panel in portion(plan.panels.count, cut, plan.cuts).map(|at| plan.panels.get(at)) {
                let height = if plan.is_along_channels { panel.width } else { tiles.height };
                for outputs in parts(panel.columns.clone(), height) {
                    let strip = Strip { groups: groups.clone(), panel: &panel, outputs };
                    // SAFETY: the patch is of this box and these groups, and the piece is this thread's.
                    unsafe { self.write(&space, image, &strip, &mut ahead, activation.as_mut()) };
                }
            }
        }
    }

    /// The image and the groups of a patch, and where their first channel is.
    fn locate(&self, item: usize) -> (usize, Range<usize>, *const f32) {
        let (plan, Convolution { groups, inputs, .. }) = (&self.plan, self.convolution);
        let (image, block) = (item / plan.boxes / plan.blocks, item / plan.boxes % plan.blocks);
        let groups = block * plan.block_len..((block + 1) * plan.block_len).min(*groups);
        let steps = self.images.layout.strides_elems();
        let first = image as isize * steps[0] + (groups.start * inputs) as isize * steps[1];
        (image, groups, self.images.first().wrapping_offset(first))
    }

    /// The multiply-adds of vectors in so many channels of the present box.
    fn work_of(&self, space: &Workspace, channels: usize) -> usize {
        let places = space.places[1].len() * space.places[2].len();
        (channels * places / self.loops.tiles.lanes).saturating_mul(self.convolution.depth())
    }

    /// What a patch reads in its last plane, if it reads most of that.
    fn input_of(&self, item: usize, work: usize) -> Stream {
        let (walks, layout) = (&self.plan.walks, &self.images.layout);
        let is_sparse = walks[1..]
            .iter()
            .any(|walk| walk.step() > 2 * walk.taps.len || walk.taps.dilation > 16);
        if item == self.plan.boxes * self.plan.blocks * layout.shape()[0]
            || walks[2].input_stride != 1
            || is_sparse
        {
            return Stream::default();
        }
        let ((_, groups, first), places) =
            (self.locate(item), self.plan.places(item % self.plan.boxes));
        let [planes, rows, columns] = [0, 1, 2].map(|axis| walks[axis].inputs(&places[axis]));
        let corner = [planes.end.saturating_sub(1), rows.start, columns.start];
        let first = (0..3).fold(first, |at, axis| {
            at.wrapping_offset(corner[axis] as isize * walks[axis].input_stride)
        });
        // A stride skips rows that no tap reads.
        let skip = if walks[1].taps.len == 1 { walks[1].step() } else { 1 };
        let shape =
            [groups.len() * self.convolution.inputs, rows.len().div_ceil(skip), columns.len()];
        let steps = [layout.strides_elems()[1], walks[1].input_stride.wrapping_mul(skip as isize)];
        Stream::of_block(first, shape, steps, layout.len(), work)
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
        ahead: &mut Ahead,
        mut activation: Option<&mut Activation>,
    ) {
        let (Convolution { groups, outputs, .. }, plan) = (self.convolution, &self.plan);
        let [channel_step, plane_step, row_step] = self.output_steps;
        let channel = strip.groups.start * outputs + strip.outputs.start;
        let (count, start) = (
            strip.groups.len() * strip.outputs.len(),
            (image * groups * outputs + channel) * channel_step,
        );
        let [planes, rows, columns] =
            [0, 1, 2].map(|axis| plan.walks[axis].outputs(&space.places[axis]));
        let shape = [count, rows.len(), columns.len()];
        let steps = [channel_step as isize, row_step as isize];
        let place_of =
            |plane: usize| start + plane * plane_step + rows.start * row_step + columns.start;
        let len = self.images.layout.shape()[0] * groups * outputs * channel_step;
        let work = self.work_of(space, count) / plan.phases.len();
        ahead.output = Stream::of_block(
            self.output.wrapping_add(place_of(planes.start)),
            shape,
            steps,
            len,
            work,
        );

        if let Some(addend) = self.finish.addend {
            ahead.addend = Stream::of_block(
                &raw const addend[place_of(planes.start)],
                shape,
                steps,
                len,
                work,
            );
        }

        let mut only = None;
        for phase in &plan.phases {
            // SAFETY: the caller's promise.
            let sums = unsafe { self.sums(space, strip, phase, ahead) };
            if plan.phases.len() == 1 {
                only = Some(sums);
            } else {
                // SAFETY: as above.
                unsafe { self.scatter(sums, count, (phase, &space.places), start) };
            }
        }
        for place in planes.map(place_of) {
            let to = Block { first: self.output.wrapping_add(place), steps };
            // SAFETY: as above.
            unsafe {
                (self.loops.finish)(&self.finish.pass(
                    shape,
                    [only.unwrap_or(to), to],
                    (place, channel),
                    self.curve,
                ));
                if let Some(activation) = &mut activation {
                    activation.apply(place, shape, steps);
                }
            }
        }
    }

    /// A plane of sums for each channel of the strip.
    unsafe fn sums(
        &self,
        space: &Workspace,
        strip: &Strip,
        phase: &Phase,
        ahead: &mut Ahead,
    ) -> Block<f32> {
        let (plan, tiles, depth) = (&self.plan, &self.loops.tiles, &phase.depth[..]);
        let (Panel { columns, width }, pitch) = (strip.panel, space.pitch);
        // The sums between the end of one row and the start of the next are made too, and dropped.
        let len = (space.places[1].len() - 1) * plan.patch.pitch + space.places[2].len();
        let by_rows =
            Block { first: space.strip, steps: [pitch as isize, plan.patch.pitch as isize] };
        let Some(packed) = self.packed else {
            for number in 0..strip.groups.len() {
                let patch =
                    space.patch.wrapping_add(number * plan.patch.channel_pitch).cast_const();
                // SAFETY: the promise of `write`, with the spare elements of the patch and the strip.
                unsafe {
                    write_greatest(self.isa, (patch, depth), space.strip.add(number * pitch), len)
                };
            }
            return by_rows;
        };
        let panel = |group: usize| {
            let start = phase.start + (group * plan.panels.width() + columns.start) * depth.len();
            (
                packed.as_ptr().wrapping_add(start + strip.outputs.start - columns.start),
                *width as isize,
            )
        };
        if strip.outputs.start == columns.start {
            let work = self.work_of(space, columns.len()) / plan.phases.len();
            let first = panel(strip.groups.start).0;
            ahead.panel = Stream::after_panel(first, width * depth.len(), tiles.block_len(), work);
        }
        if plan.is_along_channels {
            let (panel, to) = (panel(strip.groups.start), (space.strip, tiles.width()));
            let (rows, columns) = (&space.channels[..strip.outputs.len()], &space.rows[1]);
            // SAFETY: the promise of `write`. The workspace has room for a box.
            unsafe {
                tiles.by_columns(
                    Sums { panel, spread: space.patch, depth, strip: to },
                    &space.rows[0],
                    *width,
                    ahead,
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
                    ahead,
                )
            };
        }
        by_rows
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

/// The greatest of `patch[tap + at]` over the taps, for each `at` below `len`.
///
/// # Safety
/// All these can be read, and `to` written, up to the next multiple of 16.
unsafe fn write_greatest(
    isa: Isa,
    (patch, taps): (*const f32, &[isize]),
    to: *mut f32,
    len: usize,
) {
    isa.run(
        #[inline(always)]
        move || {
            for at in (0..len).step_by(16) {
                let mut greatest = [f32::NEG_INFINITY; 16];
                for &tap in taps {
                    // SAFETY: the caller's promise.
                    let values = unsafe { patch.add(at).offset(tap).cast::<[f32; 16]>().read() };
                    for (so_far, value) in greatest.iter_mut().zip(values) {
                        *so_far = so_far.greatest(value);
                    }
                }
                // SAFETY: as above.
                unsafe { to.add(at).cast::<[f32; 16]>().write(greatest) };
            }
        },
    );
}
