//! Matrix products. A factor whose rows, columns or depth are not evenly spaced, as in a
//! convolution, is gathered into a matrix a panel at a time.

use std::ops::Range;

use super::gemm::{self, Gemm, Matrix};
use super::lanes::Lane;
use super::tile::Move;
use super::{BoundLaunch, portion};
use crate::nest::{Nest, Places};

/// A gathered panel of about this many elements stays in the second-level cache.
const PANEL_ELEMS: usize = 1 << 17;
/// Pieces are cut at multiples of this, which the library's own blocks divide.
const GRAIN: usize = 32;
/// A multiply-add takes about this much less time than an elementwise step.
const SPEEDUP: usize = 8;

pub(super) fn run<T: Lane>(bound: &BoundLaunch, multiply: Gemm<T>) {
    let [batch, rows, columns, depth] = &bound.launch.nests[..] else {
        unreachable!("a product has four nests")
    };
    let sides = [rows, columns];
    let work = bound.launch.output().len().saturating_mul(depth.count()) / SPEEDUP;
    let cuts = cuts(bound, sides, depth, batch.count());
    let steps = sides.map(|side| side.even_stride(2).expect("sides are even in the output"));

    bound.share(batch.count() * cuts[0] * cuts[1], work, &|pieces| {
        let mut panels = [Vec::new(), Vec::new()];
        for piece in pieces {
            let mut places = bound.origin();
            batch.advance(&mut places, piece / cuts[1] / cuts[0]);
            let ranges =
                [(0, piece / cuts[1] % cuts[0]), (1, piece % cuts[1])].map(|(side, number)| {
                    let len = sides[side].count();
                    let grains = portion(len.div_ceil(GRAIN), number, cuts[side]);
                    grains.start * GRAIN..len.min(grains.end * GRAIN)
                });
            let [a, b] = [0, 1].map(|tensor| {
                let factor = Factor { bound, tensor, places, side: sides[tensor], depth };
                factor.into_matrix::<T>(ranges[tensor].clone(), &mut panels[tensor])
            });
            places[2] += ranges[0].start as isize * steps[0] + ranges[1].start as isize * steps[1];
            let lens = [ranges[0].len(), depth.count(), ranges[1].len()];
            let c: Matrix<T> = (bound.address(2, &places).cast(), steps);
            // SAFETY: the three matrices are parts of the bound launch's tensors, or panels of their size.
            unsafe { multiply(lens, a, b, c) };
        }
    });
}

/// Into how many pieces the rows and the columns are cut: enough for small panels, and for all the
/// threads. No cut changes the order of a sum.
fn cuts(bound: &BoundLaunch, sides: [&Nest; 2], depth: &Nest, batch: usize) -> [usize; 2] {
    let mut cuts = [0, 1].map(|tensor| {
        match sides[tensor].even_stride(tensor).and(depth.even_stride(tensor)) {
            Some(_) => 1,
            None => sides[tensor].count().div_ceil((PANEL_ELEMS / depth.count()).max(4 * GRAIN)),
        }
    });
    let longer = usize::from(sides[1].count() > sides[0].count());
    let threads = bound.threads.map_or(1, |threads| threads.count());
    if batch * cuts[0] * cuts[1] < 4 * threads {
        let wanted = cuts[longer].next_multiple_of(threads);
        let least_len = gemm::small_len(sides[1 - longer].count()) + 2 * GRAIN;
        cuts[longer] = wanted.min(sides[longer].count() / least_len).max(cuts[longer]);
    }
    cuts
}

struct Factor<'a> {
    bound: &'a BoundLaunch<'a>,
    tensor: usize,
    places: Places,
    side: &'a Nest,
    depth: &'a Nest,
}

impl Factor<'_> {
    /// The first element of a range of its side, and the strides along the side and the depth.
    fn into_matrix<T: Lane>(mut self, range: Range<usize>, panel: &mut Vec<T>) -> Matrix<T> {
        let (tensor, depths) = (self.tensor, self.depth.count());
        if let Some((along, down)) =
            self.side.even_stride(tensor).zip(self.depth.even_stride(tensor))
        {
            self.side.advance(&mut self.places, range.start);
            return (self.bound.address(tensor, &self.places).cast(), [along, down]);
        }
        // The panel's rows follow whichever is closer together in the tensor.
        let (side, depth) = (self.side.innermost(), self.depth.innermost());
        let gaps = [side, depth].map(|each| each.strides[tensor].unsigned_abs());
        let follows_side = (gaps[0], depth.len) < (gaps[1], side.len);
        let strides = if follows_side { [1, range.len() as isize] } else { [depths as isize, 1] };
        panel.resize(panel.len().max(range.len() * depths), T::zeroed());

        let depth_runs: Vec<_> = runs(self.depth, tensor, 0..depths).collect();
        for (along, side_len, side_place) in runs(self.side, tensor, range) {
            for &(down, depth_len, depth_place) in &depth_runs {
                let mut places = self.places;
                places[tensor] += side_place + depth_place;
                let first = panel
                    .as_mut_ptr()
                    .wrapping_offset(along as isize * strides[0] + down as isize * strides[1]);
                let mut gather = Move {
                    isa: self.bound.isa,
                    shape: [side_len, depth_len],
                    from: (
                        self.bound.address(tensor, &places),
                        [side.strides[tensor], depth.strides[tensor]],
                    ),
                    to: (first.cast(), strides),
                };
                if follows_side {
                    gather.transpose();
                }
                // SAFETY: the runs lie in the bound launch's nests, and in the panel, which has room for all.
                unsafe { gather.copy(size_of::<T>()) };
            }
        }
        (panel.as_mut_ptr(), strides)
    }
}

/// The evenly spaced runs in a range of a nest: where each starts in the range, its length, and
/// where it starts in the tensor.
fn runs(
    nest: &Nest,
    tensor: usize,
    range: Range<usize>,
) -> impl Iterator<Item = (usize, usize, isize)> {
    let (period, mut start) = (nest.innermost().len, range.start);
    std::iter::from_fn(move || {
        let len = (period - start % period).min(range.end - start);
        let mut places = Places::default();
        nest.advance(&mut places, start);
        start += len;
        (len > 0).then(|| (start - len - range.start, len, places[tensor]))
    })
}
