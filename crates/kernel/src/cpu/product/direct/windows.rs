//! Convolutions and pooling whose images have their channels last in memory.
//!
//! Each place is a row of a product. A thread takes a run of places, and notes where each of their
//! taps is. A tap in the padding points to a blank pixel.

use std::array::from_fn;
use std::ops::Range;

use super::{
    CHANNELWISE_HEIGHT, Direct, Kind, MAX_TERMS, MIN_PREFETCHED_LEN, Part, Rows, Slide, Wishes,
};
use crate::cpu::Isa;
use crate::cpu::product::convolution::Convolution;
use crate::cpu::product::curve::Curve;
use crate::cpu::product::finish::{Activation, Finish};
use crate::cpu::product::panels::{Panel, Panels};
use crate::cpu::product::plan::phases;
use crate::cpu::product::walk::{Taps, Walk};
use crate::cpu::product::{Floats, Loops, Team, portion};

/// Weights of up to this many elements stay in the second-level cache from one run to the next.
const MAX_CACHED_WEIGHTS: usize = 128 << 10;
/// The places of a run, with such weights and with larger ones.
const RUN_LENS: [usize; 2] = [48, 240];
/// With few channels, a run has about this many results, which repay its setting up.
const RUN_OUTPUTS: usize = 8 << 10;
/// More of the output than this would push the weights out of that cache.
const MAX_PREFETCHED_LEN: usize = 32 << 10;
/// The input of a run stays in the second-level cache.
const MAX_RUN_ELEMS: usize = 112 << 10;

/// A convolution with its tensors, whose lengths [`Convolution::run`] has checked against it.
pub(in crate::cpu::product) struct Windows<'a> {
    pub convolution: &'a Convolution,
    pub walks: [Walk; 3],
    pub images: &'a Floats<'a>,
    /// With none, it takes the greatest element of each window.
    pub packed: Option<&'a [f32]>,
    pub finish: Finish<'a, f32>,
    pub curve: Option<Curve>,
    pub output: *mut f32,
    pub isa: Isa,
    pub loops: Loops<f32>,
}

// SAFETY: threads share the inputs, and each writes its own elements of the output.
unsafe impl Sync for Windows<'_> {}

struct Phase {
    /// Along each axis, the places at which it lies in the output, and its index at the first.
    kept: [(Range<usize>, usize); 3],
    /// The indices in the input that each tap reads at the first place.
    taps: Vec<[i64; 3]>,
    /// The terms of a sum.
    depth: usize,
}

struct Plan {
    kind: Kind,
    /// A channelwise product is one group.
    groups: usize,
    outputs: usize,
    /// The elements that a group reads at each tap.
    terms: usize,
    walks: [Walk; 3],
    /// The places along each axis.
    lens: [usize; 3],
    phases: Vec<Phase>,
    panels: Panels,
    /// Those of all the images.
    places: usize,
    /// The rows of a tile or of a short line, and how many runs of whole ones the places make.
    height: usize,
    runs: usize,
    /// Into how many pieces the panels of all the groups are cut.
    cuts: usize,
    /// A pixel of padding, from the first cache line on.
    blank: Vec<f32>,
}

impl Windows<'_> {
    fn direct(&self) -> &Direct<f32> {
        self.loops.direct.as_ref().expect("the convolution suits channels last")
    }

    pub fn run(&self, team: Team) {
        let plan = self.plan(team);
        team.share(plan.runs * plan.cuts, &|pieces| self.work(&plan, pieces));
    }

    fn plan(&self, team: Team) -> Plan {
        let (convolution, mut walks) = (self.convolution, self.walks);
        let Taps { len, stride, dilation, .. } = walks[2].taps;
        let slides = dilation == 1
            && !convolution.is_transposed
            && convolution.depth() <= MAX_TERMS
            && self.direct().sliding.get(Slide { len, stride }).is_some();
        let kind = match self.packed {
            None => Kind::Greatest,
            Some(_) if convolution.is_depthwise() && slides => {
                walks[2].taps.len = 1;
                Kind::Sliding(Slide { len, stride })
            }
            Some(_) if convolution.is_depthwise() => Kind::Depthwise,
            Some(_) => Kind::Dense,
        };
        let ([groups, outputs], mut terms) = (convolution.packed_groups(), convolution.inputs);
        // The taps along a row are one, if their channels follow one another.
        let last = &mut walks[2];
        let reach = (last.output_len - 1) * last.taps.stride + last.taps.len;
        if (convolution.groups, last.taps.dilation, last.taps.pad) == (1, 1, 0)
            && kind == Kind::Dense
            && !last.is_transposed
            && last.input_stride == terms as isize
            && reach <= last.input_len
        {
            terms *= last.taps.len;
            last.taps = Taps { len: 1, ..last.taps };
        }

        let (shape, panels) = (self.images.layout.shape(), Panels::new(&self.loops.tiles, outputs));
        let lens = walks.each_ref().map(Walk::places);
        let places = shape[0] * lens.iter().product::<usize>();
        let slid = if let Kind::Sliding(slide) = kind { slide.len } else { 1 };
        let phase = |(index, taps): ([usize; 3], Vec<[usize; 3]>)| Phase {
            depth: taps.len() * terms * slid,
            kept: from_fn(|axis| walks[axis].outputs_of(index[axis], &(0..lens[axis]))),
            taps: taps.iter().map(|tap| from_fn(|axis| walks[axis].start(tap[axis]))).collect(),
        };
        let phases = phases(walks.map(|walk| walk.taps), convolution.is_transposed);
        let weights = self.packed.map_or(0, <[f32]>::len);
        let run_len = match weights > MAX_CACHED_WEIGHTS {
            true => (MAX_RUN_ELEMS / shape[1]).clamp(RUN_LENS[0], RUN_LENS[1]),
            false => (RUN_OUTPUTS / (groups * outputs)).clamp(RUN_LENS[0], RUN_LENS[1]),
        };
        let height = match kind {
            Kind::Sliding(_) if lens[2] <= RUN_LENS[1] => lens[2],
            _ => self.direct().height(kind, panels.get(0).width),
        };
        let (mut runs, mut cuts) = ((places + run_len / 4).div_ceil(run_len).min(places), 1);
        // Each thread reads all the weights or all the images, whichever are smaller.
        if weights / 2 > self.images.layout.len() && groups * panels.count >= team.size {
            cuts = team.cuts(runs, groups * panels.count);
        } else {
            runs = runs.next_multiple_of(team.size);
        }
        let blank = if kind == Kind::Greatest { f32::NEG_INFINITY } else { 0.0 };
        Plan {
            kind,
            groups,
            outputs,
            terms,
            walks,
            lens,
            phases: phases.into_iter().map(phase).collect(),
            panels,
            places,
            height,
            runs: runs.min(places.div_ceil(height)),
            cuts,
            blank: vec![blank; shape[1].max(terms) + 16],
        }
    }

    fn work(&self, plan: &Plan, pieces: &mut dyn Iterator<Item = usize>) {
        let storages = [self.output.cast(); 2];
        let bound = self.finish.bound_activation(&storages, self.isa);
        let mut activation = bound.as_ref().map(Activation::new);
        let (mut rows, mut wishes) = (Rows::new(), Wishes::default());
        let (packed, channels) = (self.packed.unwrap_or_default(), plan.groups * plan.outputs);
        let (mut noted, mut cached) = (None, None);

        for piece in pieces {
            let (run, cut) = (piece / plan.cuts, piece % plan.cuts);
            let tiles = portion(plan.places.div_ceil(plan.height), run, plan.runs);
            let places = tiles.start * plan.height..plan.places.min(tiles.end * plan.height);
            let numbers = portion(plan.groups * plan.panels.count, cut, plan.cuts);
            let are_weights_cold =
                cached.replace(cut) != Some(cut) || packed.len() > MAX_CACHED_WEIGHTS;
            let mut phase_start = 0;
            for (index, phase) in plan.phases.iter().enumerate() {
                let (depth, start) = (phase.depth, phase_start);
                phase_start += plan.groups * plan.panels.width() * depth;
                if noted.replace((run, index)) != Some((run, index)) {
                    self.note(plan, places.clone(), phase, &mut rows);
                }
                if rows.count == 0 {
                    continue;
                }
                for number in numbers.clone() {
                    let (group, own) = (number / plan.panels.count, number % plan.panels.count);
                    let (panel, within) = (plan.panel(number), plan.panels.get(own).columns.start);
                    let weights = (packed.as_ptr())
                        .wrapping_add(start + (group * plan.panels.width() + within) * depth);
                    if are_weights_cold && plan.kind == Kind::Dense {
                        Direct::wish_for_weights(&mut wishes, weights, panel.width * depth);
                    }
                    if plan.phases.len() == 1 && plan.cuts == 1 && plan.kind == Kind::Dense {
                        self.wish_for_output(plan, &places, number, &mut wishes);
                    }
                    let first = if plan.kind == Kind::Dense { group * plan.terms } else { within };
                    let part = Part {
                        kind: plan.kind,
                        terms: first..first + plan.terms,
                        panel: &panel,
                        weights: (weights, panel.width as isize),
                        output: self.output,
                        continues: false,
                        finish: Some((&self.finish, self.curve)),
                    };
                    // SAFETY: each source is a pixel of the images or the blank one, each target a
                    // pixel of the output, and the piece is this thread's.
                    unsafe { self.direct().write(&rows, &part, &mut wishes) };
                }
                let Some(activation) = &mut activation else { continue };
                let [first, last] =
                    [numbers.start, numbers.end - 1].map(|at| plan.panel(at).columns);
                let pitch = plan.walks[2].spacing() * channels;
                for even in rows.targets[..rows.count].chunk_by(|a, b| a + pitch == *b) {
                    let shape = [1, even.len(), last.end - first.start];
                    // SAFETY: these results were just written.
                    unsafe { activation.apply(even[0] + first.start, shape, [0, pitch as isize]) };
                }
            }
        }
    }

    /// Wishes for this panel's share of the next run's output, and of its addend.
    fn wish_for_output(
        &self,
        plan: &Plan,
        places: &Range<usize>,
        number: usize,
        wishes: &mut Wishes,
    ) {
        let channels = plan.groups * plan.outputs;
        let len = places.len() * channels;
        if plan.places * channels >= MIN_PREFETCHED_LEN && len <= MAX_PREFETCHED_LEN {
            let share = portion(len, number, plan.groups * plan.panels.count);
            let addend = self.finish.addend.map(<[f32]>::as_ptr);
            for first in addend.into_iter().chain([self.output.cast_const()]) {
                let first = first.wrapping_add(places.end * channels + share.start);
                wishes.add(first, [1, share.len()], 0);
            }
        }
    }

    /// Makes a row of each of the places at which this phase lies in the output.
    fn note(
        &self,
        plan: &Plan,
        places: Range<usize>,
        Phase { kept, taps, .. }: &Phase,
        rows: &mut Rows<f32>,
    ) {
        let (walks, fill) = (&plan.walks, self.convolution.fill);
        let blank = plan.blank.as_ptr().map_addr(|start| start.next_multiple_of(64));
        let (lens, channels) = (plan.lens, plan.groups * plan.outputs);
        let lines = places.start / lens[2]..places.end.div_ceil(lens[2]);
        rows.pitch = match plan.kind {
            Kind::Sliding(slide) => lines.len() * slide.reach(places.len().min(lens[2])),
            _ => places.len().next_multiple_of(CHANNELWISE_HEIGHT),
        };
        rows.taps = taps.len();
        rows.sources.resize(rows.pitch * rows.taps, blank);
        rows.targets.clear();
        rows.lines.clear();
        let offset = |axis: usize, start: i64, place: usize| {
            let walk = &walks[axis];
            let index = fill.source(start + (place * walk.step()) as i64, walk.input_len)?;
            Some(index as isize * walk.input_stride)
        };

        let mut done = 0;
        for line in lines {
            let (image, plane, row) =
                (line / lens[1] / lens[0], line / lens[1] % lens[0], line % lens[1]);
            let columns = places.start.saturating_sub(line * lens[2]).max(kept[2].0.start)
                ..(places.end - line * lens[2]).min(kept[2].0.end);
            if columns.is_empty() || !kept[0].0.contains(&plane) || !kept[1].0.contains(&row) {
                continue;
            }
            let target = [plane, row, columns.start].iter().zip(walks).zip(kept).fold(
                image,
                |outer, ((place, walk), (range, first))| {
                    outer * walk.output_len + first + (place - range.start) * walk.spacing()
                },
            );
            let spacing = walks[2].spacing();
            rows.lines.push(columns.len());
            rows.targets.extend((0..columns.len()).map(|at| (target + at * spacing) * channels));

            let image = image as isize * self.images.layout.strides_elems()[0];
            let (count, step) = match plan.kind {
                Kind::Sliding(slide) => (slide.reach(columns.len()), 1),
                _ => (columns.len(), walks[2].step() as i64),
            };
            let (first_index, len) =
                ((columns.start * walks[2].step()) as i64, walks[2].input_len as i64);
            for (start, sources) in taps.iter().zip(rows.sources.chunks_mut(rows.pitch)) {
                let sources = &mut sources[done..done + count];
                let Some((deep, high)) = offset(0, start[0], plane).zip(offset(1, start[1], row))
                else {
                    sources.fill(blank);
                    continue;
                };
                let line = self.images.first().wrapping_offset(image + deep + high);
                let index = |at: usize| start[2] + first_index + at as i64 * step;
                let first =
                    line.wrapping_offset((index(0) as isize).wrapping_mul(walks[2].input_stride));
                let pitch = (step as isize).wrapping_mul(walks[2].input_stride);
                for (at, source) in sources.iter_mut().enumerate() {
                    *source = first.wrapping_offset((at as isize).wrapping_mul(pitch));
                }
                let before = (0..count).take_while(|&at| index(at) < 0);
                let after = (0..count).rev().take_while(|&at| index(at) >= len);
                for at in before.chain(after) {
                    sources[at] = offset(2, index(at), 0)
                        .map_or(blank, |offset| line.wrapping_offset(offset));
                }
            }
            done += count;
        }
        rows.close(plan.kind);
    }
}

impl Plan {
    /// One of the panels of all the groups, with its columns counted in the output.
    fn panel(&self, number: usize) -> Panel {
        let Panel { columns, width } = self.panels.get(number % self.panels.count);
        let first = number / self.panels.count * self.outputs;
        Panel { columns: first + columns.start..first + columns.end, width }
    }
}
