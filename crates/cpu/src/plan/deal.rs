//! The plan that deals the bins of one line out to the lanes, in as few passes as can be.
//!
//! It is the fold with as many rows as there are lanes. One kernel then transforms the columns and
//! turns them, and the whole matrix is one tile. A real line is read as a complex one of half the
//! length, whose bins are untangled on their way out of the tile.

use std::fmt;
use std::rc::Rc;

use super::{Folding, Machine, Plan, Planner, Recipe, Samples, cost};

#[derive(Debug)]
pub struct Deal {
    pub folding: Folding,
    /// The transform of the rows.
    pub recipe: Rc<Recipe>,
    pub machine: Machine,
    /// Whether the tile outgrows a core's own caches, so that threads lose nothing by sharing it.
    pub is_large: bool,
    pub cycles: f64,
}

impl Planner {
    /// For a line that is a whole number of vectors. A fold makes fewer trips through the signal, so
    /// the tile must fit a fast cache with its tables.
    pub(super) fn deal(&mut self, len: usize, folding: Folding) -> Option<Plan> {
        let machine = self.machine;
        let unit = machine.lanes << usize::from(folding.is_real);
        let is_alike = |side: &Samples| side.end.element.is_complex() != folding.is_real;
        let (columns, sides) = (len / unit, [folding.source, folding.target]);
        let tile_bytes = columns.saturating_mul(2 * machine.vector_bytes());
        let is_large = tile_bytes > machine.caches.0[1] / 2;
        // The two tensors and the tables are each about as large as the tile.
        let fits_last_level =
            machine.is_last_level_fast && tile_bytes <= machine.caches.max_cached_bytes() / 4;
        let suits = len.is_multiple_of(unit)
            && columns >= machine.lanes
            && (!is_large || fits_last_level)
            && sides.iter().flatten().all(is_alike);
        suits.then(|| {
            let recipe = self.recipes.best(columns);
            let mut deal = Deal { folding, recipe, machine, is_large, cycles: 0.0 };
            deal.cycles = deal.estimate();
            Plan::Deal(deal)
        })
    }
}

impl Deal {
    /// The sides that have samples. Each takes one transform.
    pub fn transforms(&self) -> usize {
        [self.folding.source, self.folding.target].iter().flatten().count()
    }

    /// A tile for each transform, and their work area.
    pub fn scratch_bytes(&self) -> usize {
        let elements = self.transforms() * self.recipe.tile_len() + self.recipe.spare_len();
        elements * 2 * self.machine.vector_bytes()
    }

    fn estimate(&self) -> f64 {
        let (machine, recipe) = (&self.machine, &self.recipe);
        let (columns, lanes) = (recipe.len(), machine.lanes);
        let first =
            machine.line(&Recipe::Codelet(lanes)) / lanes as f64 + 1.6 * machine.transposed() + 2.0;
        // The tables and the tensors pass through the caches too.
        let misses =
            machine.cache_misses(3 * self.scratch_bytes()) * (recipe.visits() + columns) as f64;
        let transform =
            first * columns.next_multiple_of(lanes) as f64 + machine.line(recipe) + misses;
        let bins = if self.folding.is_real { 9.0 } else { 6.0 };
        self.transforms() as f64 * (transform + bins * columns as f64) + 4.0 * cost::CALL
    }
}

impl fmt::Display for Deal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.folding.is_real { "real" } else { "complex" };
        write!(f, "deal a {kind} line to {} lanes: rows by {}", self.machine.lanes, self.recipe)?;
        if self.transforms() == 2 { write!(f, ", product, and back") } else { Ok(()) }
    }
}
