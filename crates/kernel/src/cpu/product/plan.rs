//! How a convolution is cut into phases, boxes and panels.

use std::ops::Range;

use super::convolution::Convolution;
use super::panels::Panels;
use super::patch::Patch;
use super::walk::{Taps, Walk};
use super::{Loops, Team, even_len};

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

pub(super) struct Phase {
    pub index: [usize; 3],
    /// Where each term is in a group's patch.
    pub depth: Vec<isize>,
    /// Of its first panel among the packed weights.
    pub start: usize,
}

pub(super) struct Plan {
    pub walks: [Walk; 3],
    /// The places of a box along each axis.
    pub lens: [usize; 3],
    pub patch: Patch,
    pub phases: Vec<Phase>,
    pub panels: Panels,
    /// The groups that are gathered together.
    pub block_len: usize,
    /// How many blocks of groups there are, and how many boxes in an image.
    pub blocks: usize,
    pub boxes: usize,
    /// Into how many pieces a group's panels are cut.
    pub cuts: usize,
    /// Whether vectors run along the channels, and not the rows. It is whichever wastes fewer lanes.
    pub is_along_channels: bool,
}

impl Plan {
    pub fn new(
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
        // A narrow tile spends more of its time on loads. So does one along the rows, by a
        // twentieth, since its vectors straddle cache lines.
        let narrowness = match panels.get(0).width / tiles.lanes {
            1 => 1.4,
            2 if tiles.width() > 2 * tiles.lanes => 1.1,
            _ => 1.0,
        };
        let is_along_channels = outputs >= tiles.lanes
            && block_len == 1
            && by_channels as f64 * (depth as f64 * narrowness + TURN_TERMS as f64)
                <= by_places as f64 * depth as f64 * 1.05;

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
    pub fn places(&self, mut number: usize) -> [Range<usize>; 3] {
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

/// Every choice of one item from each list, in row-major order.
fn choices<T>([first, second, third]: [&[T]; 3]) -> Vec<[&T; 3]> {
    let mut all = Vec::with_capacity(first.len() * second.len() * third.len());
    for a in first {
        second.iter().for_each(|b| all.extend(third.iter().map(|c| [a, b, c])));
    }
    all
}

/// Each phase along the three axes, with its taps.
pub(super) fn phases(taps: [Taps; 3], is_transposed: bool) -> Vec<([usize; 3], Vec<[usize; 3]>)> {
    let each: [Vec<_>; 3] =
        taps.map(|taps| taps.phases(is_transposed).into_iter().enumerate().collect());
    let phase = |choice: [&(usize, Vec<usize>); 3]| {
        let taps = choices(choice.map(|(_, taps)| &taps[..]));
        (choice.map(|&(phase, _)| phase), taps.into_iter().map(|tap| tap.map(|&at| at)).collect())
    };
    choices(each.each_ref().map(Vec::as_slice)).into_iter().map(phase).collect()
}

/// The offset of each tap in each input channel.
pub(super) fn depth_table(
    inputs: usize,
    step: isize,
    taps: impl Iterator<Item = isize>,
) -> Vec<isize> {
    let mut table: Vec<_> = taps.collect();
    let count = table.len();
    table.resize(inputs * count, 0);
    (count..table.len()).for_each(|at| table[at] = table[at - count] + step);
    table
}
