//! Runs a [`plan::Deal`].

mod bins;
mod samples;

use std::ops::Range;

use super::{Executable, Places};
use crate::Error;
use crate::line::Fft;
use crate::plan;
use crate::prefetch::Prefetcher;
use crate::scratch::Scratch;
use crate::simd::{Cx, Vector};
use crate::threads::Context;
use bins::Bins;
use samples::Samples;

pub struct Deal<V: Vector> {
    row: Fft<V>,
    samples: Samples<V::Real>,
    bins: Bins<V::Real>,
    has_source: bool,
    has_target: bool,
    tile_len: usize,
    scratch_bytes: usize,
    squares: usize,
    /// If threads may share its passes: the cycles of one, and the size of a thread's work area.
    sharing: Option<(f64, usize)>,
    visits: usize,
}

impl<V: Vector> Deal<V> {
    pub fn new(plan: &plan::Deal) -> Result<Self, Error> {
        let (recipe, transforms) = (&plan.recipe, plan.transforms());
        Ok(Self {
            row: Fft::new(recipe)?,
            samples: Samples::new(plan),
            bins: Bins::new(plan),
            has_source: plan.folding.source.is_some(),
            has_target: plan.folding.target.is_some(),
            tile_len: recipe.tile_len(),
            scratch_bytes: plan.scratch_bytes(),
            squares: recipe.len().div_ceil(V::LANES),
            sharing: plan.is_large.then(|| {
                let passes = 3 * transforms + 1;
                (plan.cycles / passes as f64, recipe.spare_len() * size_of::<Cx<V>>())
            }),
            visits: transforms * (recipe.visits() + samples::VISITS * recipe.len()),
        })
    }

    /// Does all the `pieces` of a pass. `work` is this thread's work area.
    #[inline(always)]
    fn pass(
        &self,
        (context, work): (&mut Context, *mut Cx<V>),
        pieces: usize,
        pass: impl Fn(Range<usize>, *mut Cx<V>, &mut Prefetcher) + Sync,
    ) -> Result<(), Error> {
        let Some((cycles, work_bytes)) = self.sharing.filter(|_| pieces > 1) else {
            pass(0..pieces, work, &mut context.prefetcher);
            return Ok(());
        };
        // The last piece may write the same elements as the one before, so one thread does both.
        context.share(pieces - 1, cycles / pieces as f64, &|share, context| {
            let end = if share.end + 1 == pieces { pieces } else { share.end };
            let work = Scratch::take(work_bytes)?;
            pass(share.start..end, work.as_ptr().cast(), &mut context.prefetcher);
            Ok(())
        })
    }

    /// Transforms the tile at `tile.target`.
    #[inline(always)]
    unsafe fn rows(
        &self,
        tile: &Places,
        (context, work): (&mut Context, *mut Cx<V>),
    ) -> Result<(), Error> {
        let start = || Places::clone(tile).target.cast();
        if self.sharing.is_none() {
            // SAFETY: the plan sized the tile and the work area.
            unsafe { self.row.run_in_tile(None, start(), None, work, &mut context.prefetcher) };
            return Ok(());
        }
        let stages = self.row.stage_pieces().into_iter().enumerate();
        for (stage, pieces) in stages.filter(|&(_, pieces)| pieces > 0) {
            self.pass((context, work), pieces, |pieces, work, prefetcher| {
                // SAFETY: as above, and no two pieces share an element.
                unsafe { self.row.run_stage((stage, pieces), start(), work, prefetcher) }
            })?;
        }
        Ok(())
    }
}

impl<V: Vector> Executable for Deal<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let scratch = Scratch::take(self.scratch_bytes)?;
        // These are one tile, except in a filter.
        let first = scratch.as_ptr().cast::<Cx<V>>();
        let last =
            first.wrapping_add(if self.has_source && self.has_target { self.tile_len } else { 0 });
        let work = last.wrapping_add(self.tile_len);
        let into_tile = &Places { target: first.cast(), ..places };
        let between = &Places { source: first.cast_const().cast(), target: last.cast(), ..places };
        let out_of_tile = &Places { source: last.cast_const().cast(), ..places };
        // SAFETY: the tensors are the planned ones, and the plan sized the scratch memory.
        unsafe {
            if self.has_source {
                self.pass((context, work), self.squares, |squares, _, prefetcher| {
                    let Places { source, target, .. } = Places::clone(into_tile);
                    self.samples.load::<V>(squares, source.cast(), target.cast(), prefetcher);
                })?;
                self.rows(into_tile, (context, work))?;
            }
            let middle = match (self.has_source, self.has_target) {
                (true, true) => between,
                (true, false) => out_of_tile,
                (false, _) => into_tile,
            };
            self.pass((context, work), self.bins.pieces(), |pieces, _, _| {
                let (bins, Places { source, target, weights }) =
                    (&self.bins, Places::clone(middle));
                match (self.has_source, self.has_target) {
                    (true, true) => {
                        bins.multiply::<V>(pieces, source.cast(), weights.cast(), target.cast())
                    }
                    (true, false) => bins.store::<V>(pieces, source.cast(), target.cast()),
                    (false, _) => bins.load::<V>(pieces, source.cast(), target.cast()),
                }
            })?;
            if self.has_target {
                self.rows(between, (context, work))?;
                self.pass((context, work), self.squares, |squares, _, prefetcher| {
                    let Places { source, target, .. } = Places::clone(out_of_tile);
                    self.samples.store::<V>(squares, source.cast(), target.cast(), prefetcher);
                })?;
            }
        }
        Ok(())
    }

    fn visits(&self) -> usize {
        self.visits
    }
}
