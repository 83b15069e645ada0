//! Reductions. A tile is folded to one value for each of its results, and tiles are joined in
//! pairs, so that the error of a sum grows with the logarithm of its length.

use std::slice;

use super::evaluate::Evaluator;
use super::lanes::Lane;
use super::tile::{Chunks, Move, TILE_ELEMS, Tile};
use super::{BoundLaunch, portion};
use crate::Reduction;
use crate::expr::Node;

/// Enough running values to fill four of the widest vectors, which hides an addition's latency.
const RUNNING_LEN: usize = 64;

pub(super) fn run<T: Lane>(bound: &BoundLaunch, op: Reduction) {
    let identity = T::from_f64(op.identity(bound.launch.routine.body.dtype()));
    match op {
        Reduction::Sum => run_with(bound, Folder { identity, join: T::add }),
        Reduction::Product => run_with(bound, Folder { identity, join: T::mul }),
        Reduction::Max => run_with(bound, Folder { identity, join: T::greatest }),
        Reduction::Min => run_with(bound, Folder { identity, join: T::least }),
    }
}

fn run_with<T: Lane>(bound: &BoundLaunch, folder: Folder<T, impl Fn(T, T) -> T + Sync>) {
    let (launch, output) = (bound.launch, bound.output());
    let (steps, parts) = (&launch.routine.body.0, launch.sharing.parts);
    let is_along_memory = launch.sharing.is_along_memory;
    // With nothing to compute, a tile needs no registers, and may be longer.
    let bare = if let [(Node::Input(tensor), _)] = steps[..] { Some(tensor) } else { None };
    let tile_elems = match bare {
        Some(_) if is_along_memory => 8 * TILE_ELEMS,
        Some(_) => 4 * TILE_ELEMS,
        None => TILE_ELEMS,
    };
    let (results, values) = if is_along_memory {
        let values = Chunks::new(&launch.nests[1].0, tile_elems);
        (Chunks::new(&launch.nests[0].0, tile_elems / values.step), values)
    } else {
        let results = Chunks::new(&launch.nests[0].0, tile_elems / 4);
        let step = results.step;
        (results, Chunks::new(&launch.nests[1].0, tile_elems / step))
    };
    let result_count = launch.nests[0].count();
    let work = result_count.saturating_mul(launch.nests[1].count()).saturating_mul(steps.len());

    bound.share(results.count() * parts, work, &|pieces| {
        let (mut evaluator, mut pending, mut halves) = (None, Vec::new(), Vec::new());
        for piece in pieces {
            let (part, mut first) = (piece / results.count(), bound.origin());
            let kept = results.enter(&mut first, piece % results.count());
            pending.clear();
            for (done, number) in portion(values.count(), part, parts).enumerate() {
                let mut places = first;
                let run = values.enter(&mut places, number);
                let (rows, columns) = if is_along_memory { (kept, run) } else { (run, kept) };
                let tile = Tile { places, rows, columns };
                let start =
                    bare.and_then(|tensor| bound.in_place(tensor, &tile)).unwrap_or_else(|| {
                        let new = || Evaluator::new(bound, results.step * values.step);
                        evaluator.get_or_insert_with(new).evaluate(&tile)
                    });
                // SAFETY: either place holds a value of the body's class for each element.
                let tile = unsafe { slice::from_raw_parts(start.cast(), tile.len()) };
                bound.isa.run(
                    #[inline(always)]
                    || {
                        if is_along_memory {
                            folder.fold_each_row(tile, run.len, &mut pending);
                        } else {
                            pending.extend_from_slice(folder.fold_rows(
                                tile,
                                kept.len,
                                &mut halves,
                            ));
                        }
                        // As in counting by bits, two runs of equal length are joined at once.
                        for _ in 0..done.trailing_ones() {
                            folder.join_last_two(&mut pending, kept.len);
                        }
                    },
                );
            }
            while pending.len() > kept.len {
                folder.join_last_two(&mut pending, kept.len);
            }
            pending.resize(kept.len, folder.identity);

            first[output] += (part * result_count) as isize;
            let from = (pending.as_ptr().cast(), [0, 1]);
            let to = (bound.address(output, &first), [0, kept.strides[output]]);
            let store = Move { isa: bound.isa, shape: [1, kept.len], from, to };
            // SAFETY: the output has these results for each part, and `pending` a value for each.
            unsafe { store.narrow(launch.routine.dtypes[output]) };
        }
    });
}

struct Folder<T, F> {
    identity: T,
    join: F,
}

impl<T: Lane, F: Fn(T, T) -> T> Folder<T, F> {
    #[inline(always)]
    fn join_into(&self, totals: &mut [T], values: &[T]) {
        for (total, &value) in totals.iter_mut().zip(values) {
            *total = (self.join)(*total, value);
        }
    }

    #[inline(always)]
    fn join_last_two(&self, pending: &mut Vec<T>, width: usize) {
        let last = pending.len() - width;
        let (earlier, later) = pending[last - width..].split_at_mut(width);
        self.join_into(earlier, later);
        pending.truncate(last);
    }

    /// With a length that is always the same, the totals can stay in registers.
    #[inline(always)]
    fn join_lanes(&self, totals: &mut [T; RUNNING_LEN], values: &[T; RUNNING_LEN]) {
        for lane in 0..RUNNING_LEN {
            totals[lane] = (self.join)(totals[lane], values[lane]);
        }
    }

    #[inline(always)]
    fn quartered<const WHOLE: usize, const PART: usize>(&self, values: [T; WHOLE]) -> [T; PART] {
        let (mut totals, join) = ([self.identity; PART], &self.join);
        for (lane, total) in totals.iter_mut().enumerate() {
            let low = join(values[lane], values[PART + lane]);
            *total = join(low, join(values[2 * PART + lane], values[3 * PART + lane]));
        }
        totals
    }

    /// Adds one total for each row to `totals`.
    #[inline(always)]
    fn fold_each_row(&self, tile: &[T], row_len: usize, totals: &mut Vec<T>) {
        for row in tile.chunks_exact(row_len) {
            let (mut running, (chunks, rest)) = ([self.identity; RUNNING_LEN], row.as_chunks());
            for chunk in chunks {
                self.join_lanes(&mut running, chunk);
            }
            if !rest.is_empty() {
                let mut last = [self.identity; RUNNING_LEN];
                last[..rest.len()].copy_from_slice(rest);
                self.join_lanes(&mut running, &last);
            }
            let running: [T; 16] = self.quartered(running);
            let running: [T; 4] = self.quartered(running);
            let running: [T; 1] = self.quartered(running);
            totals.push(running[0]);
        }
    }

    /// One total for each column. The lower rows go onto the upper, which fills vectors even where
    /// rows are short.
    #[inline(always)]
    fn fold_rows<'a>(&self, tile: &[T], row_len: usize, halves: &'a mut Vec<T>) -> &'a [T] {
        let mut rows = (tile.len() / row_len).div_ceil(2);
        let (upper, lower) = tile.split_at(rows * row_len);
        halves.resize(halves.len().max(upper.len()), self.identity);
        for ((half, &upper), &lower) in halves.iter_mut().zip(upper).zip(lower) {
            *half = (self.join)(upper, lower);
        }
        halves[lower.len()..upper.len()].copy_from_slice(&upper[lower.len()..]);
        while rows > 1 {
            let (upper, lower) = halves[..rows * row_len].split_at_mut(rows.div_ceil(2) * row_len);
            self.join_into(upper, lower);
            rows = rows.div_ceil(2);
        }
        &halves[..row_len]
    }
}
