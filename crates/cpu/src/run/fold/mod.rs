//! Runs a [`plan::Fold`].
//!
//! The *matrix* in scratch memory holds one bundle of rows after another, each with a row in each
//! lane. A group of columns or a bundle of rows is transformed in a tile, which stays in the cache.

mod bins;
mod chirp;
mod samples;
mod steps;
mod turn;

use std::ops::Range;

use super::table::{Table, factors};
use super::traffic::fence;
use super::{Executable, Places, Traffic};
use crate::Error;
use crate::line::{Fft, Grid};
use crate::plan;
use crate::prefetch::Prefetcher;
use crate::scratch::Scratch;
use crate::simd::{Cx, Vector};
use crate::threads::Context;
use steps::{Middle, Steps};

/// The visits of an element that is transposed, and of one that is only moved.
const TRANSPOSED_VISITS: usize = 2;
const MOVED_VISITS: usize = 1;

pub struct Fold<V: Vector> {
    column: Fft<V>,
    /// For full groups of the source, if the plan [`plan::Fold::parts_source`].
    parting_column: Option<Fft<V>>,
    row: Fft<V>,
    steps: Steps<V::Real>,
}

/// The geometry of the matrix. See [`plan::Fold`].
#[derive(Clone)]
pub struct Shape {
    lanes: usize,
    rows: usize,
    columns: usize,
    is_real: bool,
    shares_first_lane: bool,
    group_len: usize,
    groups: usize,
    bundles: Vec<(usize, usize)>,
    pitch: usize,
}

/// A thread's scratch memory.
#[derive(Clone, Copy)]
struct Tiles<V> {
    tile: *mut Cx<V>,
    weights: *mut Cx<V>,
    work: *mut Cx<V>,
}

/// Does a range of a pass's pieces.
type Work<'a, V> = &'a (dyn Fn(Range<usize>, Tiles<V>, &mut Prefetcher) + Sync);

impl<V: Vector> Fold<V> {
    pub fn new(plan: &plan::Fold, traffic: Traffic) -> Result<Self, Error> {
        let (column, row) = (Fft::new(&plan.recipes[0])?, Fft::new(&plan.recipes[1])?);
        let parting_column = plan.folding.source.filter(|_| plan.parts_source()).map(|source| {
            Fft::parting(&plan.recipes[0], factors(plan.folding.scale.before, source.end.conjugate))
        });
        Ok(Self {
            column,
            parting_column: parting_column.transpose()?,
            row,
            steps: Steps::new(plan, traffic)?,
        })
    }

    /// Shares out the `pieces` of one pass.
    fn pass(
        &self,
        context: &mut Context,
        (pieces, cycles): (usize, f64),
        work: Work<V>,
    ) -> Result<(), Error> {
        let [tile_len, weights_len, _] = self.steps.tile_lens;
        context.share(pieces, cycles, &|pieces, context| {
            let scratch = Scratch::take(self.steps.tile_bytes)?;
            let tile = scratch.as_ptr().cast::<Cx<V>>();
            let weights = tile.wrapping_add(tile_len);
            let tiles = Tiles { tile, weights, work: weights.wrapping_add(weights_len) };
            work(pieces, tiles, &mut context.prefetcher);
            Ok(())
        })
    }

    /// From the source's samples, if it has any, to the matrix at `places.target`.
    unsafe fn columns_in(&self, places: &Places, context: &mut Context) -> Result<(), Error> {
        let steps = &self.steps;
        let Some((samples, turn)) = &steps.source else { return Ok(()) };
        self.pass(context, (steps.shape.groups, steps.cycles[0]), &|groups, tiles, prefetcher| {
            let (Places { source, target: matrix, .. }, Tiles { tile, work, .. }) =
                (Places::clone(places), tiles);
            for group in groups.clone() {
                let next = (group + 1 < groups.end).then(|| samples.patch(source, group + 1));
                steps.aim_at_groups(prefetcher, [Some(steps.group_patch(matrix, group)), next]);
                // SAFETY: the source is the planned one, and no two groups share a column.
                unsafe {
                    let parting =
                        self.parting_column.as_ref().zip(samples.full_group(source, group));
                    let (column, from) = match parting {
                        Some((column, from)) => (column, Some(from)),
                        None => (&self.column, samples.load(source, group, tile)),
                    };
                    column.run_in_tile(from, tile, None, work, prefetcher);
                    turn.to_rows(tile, group, parting.is_some(), matrix.cast(), prefetcher);
                }
            }
        })
    }

    /// From the matrix at `places.source` to the target's samples, if it has any.
    unsafe fn columns_out(&self, places: &Places, context: &mut Context) -> Result<(), Error> {
        let steps = &self.steps;
        let Some((samples, turn)) = &steps.target else { return Ok(()) };
        let streams = steps.streams && samples.has_whole_lines(places.target);
        self.pass(context, (steps.shape.groups, steps.cycles[0]), &|groups, tiles, prefetcher| {
            let (Places { source: matrix, target, .. }, Tiles { tile, work, .. }) =
                (Places::clone(places), tiles);
            for group in groups.clone() {
                let next = (group + 1 < groups.end).then(|| steps.group_patch(matrix, group + 1));
                steps.aim_at_groups(
                    prefetcher,
                    [(!streams).then(|| samples.patch(target, group)), next],
                );
                // SAFETY: the target is the planned one, and no two groups share a column.
                unsafe {
                    turn.to_columns(matrix.cast(), group, tile, prefetcher);
                    let to = samples.in_place::<V>(target, group).filter(|_| !streams);
                    self.column.run_in_tile(None, tile, to, work, prefetcher);
                    if to.is_none() {
                        samples.store(tile, target, group, streams);
                    }
                }
            }
            if streams {
                fence();
            }
        })
    }

    /// Between the matrix at `places.target` and the spectrum at `places.weights`.
    unsafe fn rows(&self, places: &Places, context: &mut Context) -> Result<(), Error> {
        let steps = &self.steps;
        // The last bundle may write the same bins as the one before, so one thread does both.
        let count = steps.shape.bundles.len();
        let pieces = (count - 1).max(1);
        self.pass(context, (pieces, steps.cycles[1]), &|share, tiles, prefetcher| {
            let Places { target: matrix, weights: bins, .. } = Places::clone(places);
            let end = if share.end == pieces { count } else { share.end };
            for number in share.start..end {
                steps.aim_at_bundles(
                    prefetcher,
                    [matrix.cast_const(), bins],
                    [number, (number + 1).min(end - 1)],
                );
                // SAFETY: the tensors are the planned ones, and no two pieces share a bin.
                unsafe { self.bundle(number, matrix.cast(), bins.cast_mut(), tiles, prefetcher) };
            }
        })
    }

    /// Transforms the rows of one bundle. The spectrum is at `bins`.
    unsafe fn bundle(
        &self,
        number: usize,
        matrix: *mut Cx<V>,
        bins: *mut u8,
        Tiles { tile, weights, work }: Tiles<V>,
        prefetcher: &mut Prefetcher,
    ) {
        let steps = &self.steps;
        let Shape { columns, pitch, groups, group_len, .. } = steps.shape;
        let (bundle, rows) = (steps.shape.bundles[number], matrix.wrapping_add(number * pitch));
        // SAFETY: the plan sized the matrix and the tiles, and `bins` is the planned spectrum.
        unsafe {
            if steps.source.is_some() {
                self.row.run_in_tile(Some(Grid::dense(rows)), tile, None, work, prefetcher);
            }
            let loaded = match &steps.spectrum {
                Middle::Held(held) if steps.target.is_none() => {
                    return held.store(tile, bins, bundle, prefetcher);
                }
                Middle::Held(held) if steps.source.is_none() => {
                    held.load(bins, tile, bundle, prefetcher);
                    tile
                }
                Middle::Held(held) => {
                    held.load(bins, weights, bundle, prefetcher);
                    self.multiply(tile, None, weights);
                    weights
                }
                Middle::Table(table) => {
                    self.multiply(
                        tile,
                        Some(&table.elements::<V>()[number * pitch..][..columns]),
                        weights,
                    );
                    prefetcher.advance(MOVED_VISITS * columns);
                    weights
                }
            };
            self.row.run_in_tile(None, loaded, Some(Grid::dense(rows)), work, prefetcher);
            // The turn would join whatever lies beyond the last column with the columns before it.
            rows.add(columns).write_bytes(0, groups * group_len - columns);
        }
    }

    /// Puts the conjugates of the products in `products`, which holds the weights if no `table` does.
    unsafe fn multiply(&self, bins: *const Cx<V>, table: Option<&[Cx<V>]>, products: *mut Cx<V>) {
        let [from, to] = &self.steps.row_slots;
        // SAFETY: both tiles have these slots.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let signs = Cx::splat(factors(1.0, true));
                    for (column, (&from, &to)) in from.iter().zip(to).enumerate() {
                        let weight = match table {
                            Some(table) => table[column],
                            None => *products.add(to),
                        };
                        *products.add(to) = weight.mul(*bins.add(from)).scale_parts(signs);
                    }
                },
            );
        }
    }
}

impl<V: Vector> Executable for Fold<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let in_target = self.steps.fits_target && places.target.cast::<V>().is_aligned();
        let scratch = Scratch::take(if in_target { 0 } else { self.steps.matrix_bytes })?;
        let matrix = if in_target { places.target } else { scratch.as_ptr() };
        let bins = match (&self.steps.source, &self.steps.target) {
            (_, None) => places.target.cast_const(),
            (None, _) => places.source,
            _ => places.weights,
        };
        // SAFETY: the tensors are the planned ones, and each pass fills what the next one reads.
        unsafe {
            self.columns_in(&Places { target: matrix, ..places }, context)?;
            self.rows(&Places { target: matrix, weights: bins, ..places }, context)?;
            self.columns_out(&Places { source: matrix, ..places }, context)
        }
    }

    fn visits(&self) -> usize {
        let Steps { shape, source, target, visits: [group, bundle], .. } = &self.steps;
        let sides = usize::from(source.is_some()) + usize::from(target.is_some());
        sides * shape.groups * group + shape.bundles.len() * bundle
    }
}
