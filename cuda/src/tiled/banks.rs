//! Lays a tile out in shared memory so that threads do not meet in a bank.
//!
//! A value takes 8 bytes, so the 16 threads of half a warp are served together, and need 16
//! different offsets modulo 16. Each digit has its own stride, which may be padded. The search
//! tries the paddings one dim at a time, and counts the cycles of a sample of every step's accesses.

use super::COMPLEX_BYTES;
use super::steps::Step;
use super::tile::Tile;
use super::walk::Walk;

const BANKS: usize = 16;
const SAMPLED_HALF_WARPS: usize = 12;
/// Padding that doubled the tile would have to save this share of the cycles.
const COST_OF_DOUBLING: f64 = 0.5;
/// Rotating both the nesting and each step's order multiplies the search by the square of the dims.
/// Three axes and their lanes stay within this; a dozen short axes would take seconds.
const MAX_ROTATED_DIMS: usize = 8;

pub(super) struct Layout {
    /// For each dim inside the tile, in values.
    pub strides: Vec<usize>,
    pub size_bytes: usize,
    /// Cycles over the fewest possible.
    pub conflict_factor: f64,
}

/// Chooses the layout, and the order of each step that is free to have any. `nestings` are the
/// orders of dims to try, with their rotations, each from the innermost.
pub(super) fn arrange(
    tile: &Tile,
    steps: &mut [Step],
    nestings: &[Vec<usize>],
    limit_bytes: usize,
) -> Layout {
    let nestings: Vec<_> = nestings.iter().flat_map(|nesting| rotations(nesting)).collect();
    let searches = nestings.iter().map(|nesting| Search::new(tile, steps, nesting, limit_bytes));
    let outcomes = searches.map(|search| (search.best_layout(), search));
    let ((_, layout), search) =
        outcomes.min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0)).expect("there is a nesting");
    for (step, options) in steps.iter_mut().zip(&search.options) {
        step.order.clone_from(&best(options, &layout.strides).1.order);
    }
    layout
}

/// With each dim first in turn, or only as it is if there are too many.
fn rotations<T: Clone>(order: &[T]) -> Vec<Vec<T>> {
    let count = if order.len() > MAX_ROTATED_DIMS { 1 } else { order.len().max(1) };
    (0..count).map(|first| [&order[first..], &order[..first]].concat()).collect()
}

/// The coordinates that some half-warps touch, when a step takes its items in one order.
struct Accesses {
    order: Vec<Walk>,
    half_warps: Vec<Vec<Vec<usize>>>,
}

impl Accesses {
    fn sample(tile: &Tile, order: Vec<Walk>) -> Self {
        let items: usize = order.iter().map(Walk::len).product();
        let count = items.div_ceil(BANKS);
        // An odd step, so as not to fall in with a power of two in the tile's shape.
        let firsts = (0..count).step_by((count / SAMPLED_HALF_WARPS) | 1).map(|at| at * BANKS);
        let points =
            |first: usize| (first..items.min(first + BANKS)).map(|item| point(tile, &order, item));
        let half_warps = firsts.map(|first| points(first).collect()).collect();
        Self { order, half_warps }
    }

    fn mean_cycles(&self, strides: &[usize]) -> f64 {
        let cycles = self.half_warps.iter().map(|points| {
            let mut hits = [0_u32; BANKS];
            for point in points {
                hits[point.iter().zip(strides).map(|(at, stride)| at * stride).sum::<usize>()
                    % BANKS] += 1;
            }
            hits.into_iter().max().unwrap_or(0)
        });
        f64::from(cycles.sum::<u32>()) / self.half_warps.len() as f64
    }
}

/// A mirror step's second access runs through the same pattern backwards, and is not sampled.
fn point(tile: &Tile, order: &[Walk], mut item: usize) -> Vec<usize> {
    let mut point = vec![0; tile.inner];
    for walk in order {
        walk.place(tile, item % walk.len(), &mut point);
        item /= walk.len();
    }
    point
}

fn best<'a>(options: &'a [Accesses], strides: &[usize]) -> (f64, &'a Accesses) {
    let costed = options.iter().map(|accesses| (accesses.mean_cycles(strides), accesses));
    costed.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a step has an order")
}

struct Search<'a> {
    tile: &'a Tile,
    nesting: &'a [usize],
    limit_bytes: usize,
    /// For each step, the orders that it may take.
    options: Vec<Vec<Accesses>>,
    weights: Vec<f64>,
}

impl<'a> Search<'a> {
    fn new(tile: &'a Tile, steps: &[Step], nesting: &'a [usize], limit_bytes: usize) -> Self {
        let orders = |step: &Step| -> Vec<Vec<Walk>> {
            let mut nested = step.order.clone();
            nested.sort_by_key(|walk| nesting.iter().position(|&dim| dim == walk.dims.start));
            if step.touches_tensor() { vec![step.order.clone()] } else { rotations(&nested) }
        };
        let sampled =
            |step| orders(step).into_iter().map(|order| Accesses::sample(tile, order)).collect();
        let weights = steps.iter().map(|step| step.tile_accesses() as f64).collect();
        Self { tile, nesting, limit_bytes, options: steps.iter().map(sampled).collect(), weights }
    }

    /// With its cost.
    fn best_layout(&self) -> (f64, Layout) {
        let mut paddings = vec![0; self.nesting.len()];
        let mut best = self.try_layout(&paddings).expect("the tile fits without padding");
        for position in (0..2).flat_map(|_| 1..self.nesting.len()) {
            let mut trial = paddings.clone();
            for padding in 0..BANKS {
                trial[position] = padding;
                if let Some(better) = self.try_layout(&trial).filter(|(cost, _)| *cost < best.0) {
                    (best, paddings[position]) = (better, padding);
                }
            }
        }
        best
    }

    fn try_layout(&self, paddings: &[usize]) -> Option<(f64, Layout)> {
        let (mut strides, mut extent) = (vec![0; self.tile.inner], 1);
        for (&dim, padding) in self.nesting.iter().zip(paddings) {
            strides[dim] = extent + padding;
            extent += strides[dim] * (self.tile.dims[dim].len - 1);
        }
        let size_bytes = extent * COMPLEX_BYTES;
        if size_bytes > self.limit_bytes {
            return None;
        }
        let cycles = self
            .options
            .iter()
            .zip(&self.weights)
            .map(|(options, weight)| best(options, &strides).0 * weight);
        let conflict_factor = (cycles.sum::<f64>() / self.weights.iter().sum::<f64>()).max(1.0);
        let growth = size_bytes as f64 / self.tile.dense_bytes() as f64 - 1.0;
        Some((
            conflict_factor + COST_OF_DOUBLING * growth,
            Layout { strides, size_bytes, conflict_factor },
        ))
    }
}
