//! Runs a [`plan::Deal`].

mod bins;
mod samples;

use super::{Executable, Places};
use crate::Error;
use crate::line::Fft;
use crate::plan;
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
            visits: transforms * (recipe.visits() + samples::VISITS * recipe.len()),
        })
    }
}

impl<V: Vector> Executable for Deal<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (scratch, prefetcher) = (Scratch::take(self.scratch_bytes)?, &mut context.prefetcher);
        let Places { source, target, weights } = places;
        // SAFETY: the tensors are the planned ones, and the plan sized the scratch memory.
        unsafe {
            // These are one tile, except in a filter.
            let first = scratch.as_ptr().cast::<Cx<V>>();
            let last =
                first.add(if self.has_source && self.has_target { self.tile_len } else { 0 });
            let work = last.add(self.tile_len);
            if self.has_source {
                self.samples.load(source.cast(), first, prefetcher);
                self.row.run_in_tile(None, first, None, work, prefetcher);
            }
            match (self.has_source, self.has_target) {
                (true, true) => self.bins.multiply(first, weights.cast(), last),
                (true, false) => self.bins.store(first, target.cast()),
                (false, _) => self.bins.load(source.cast(), last),
            }
            if self.has_target {
                self.row.run_in_tile(None, last, None, work, prefetcher);
                self.samples.store(last, target.cast(), prefetcher);
            }
        }
        Ok(())
    }

    fn visits(&self) -> usize {
        self.visits
    }
}
