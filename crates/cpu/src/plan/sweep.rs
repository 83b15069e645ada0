//! The basic plan: load a tile of signals, one to a lane, do the whole job on it, and store it.

use std::fmt;
use std::rc::Rc;

use dftops_core::{Element, Kind};

use super::job::merged;
use super::{
    Axis, Extent, Job, Loop, Machine, Offsets, Phase, Plan, Planner, Recipe, cheapest, cost, whole,
};

/// Small signals share a tile up to this size, which spreads the cost of its calls.
const SMALL_TILE_BYTES: usize = 8 << 10;
/// Where neighbouring lanes are neighbours in memory, a tile reads at least this much in a row,
/// unless that makes it far larger than the second-level cache.
const WIDE_BYTES: usize = 256;

#[derive(Debug)]
pub struct Sweep {
    /// Its batch no longer has the loop `lanes`.
    pub job: Job,
    pub lanes: Loop,
    /// The groups of as many signals as a vector has lanes that make one tile.
    pub bundles: usize,
    /// The complex elements between neighbours along each axis of a bundle, and then between bundles.
    pub strides: Vec<usize>,
    /// For each axis.
    pub recipes: Vec<Rc<Recipe>>,
    pub scratch_bytes: usize,
    pub cycles: f64,
}

/// How a tensor's memory meets the lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// All lanes have the same element.
    Broadcast,
    /// Neighbouring lanes are neighbours in memory.
    Lanes,
    /// Each lane has a row of its own, so squares of numbers are transposed.
    Rows,
    /// One number at a time.
    Scattered,
}

impl Planner {
    /// The sweep with the best loop for its lanes.
    pub(super) fn sweep(&mut self, job: &Job) -> Plan {
        let mut batch = merged(job.batch.clone());
        if batch.is_empty() {
            batch.push(Loop::new(1, Offsets::default()));
        }
        let sweeps = (0..batch.len()).map(|lane_loop| {
            let mut batch = batch.clone();
            let lanes = batch.remove(lane_loop);
            Plan::Sweep(self.sweep_across(lanes, Job { batch, ..job.clone() }))
        });
        cheapest(sweeps.collect()).expect("the batch has a loop")
    }

    fn sweep_across(&mut self, lanes: Loop, job: Job) -> Sweep {
        let mut strides = vec![1_usize];
        let mut recipes = Vec::new();
        for (index, axis) in job.axes.iter().enumerate() {
            // An odd stride spreads a column over all the sets of a cache.
            strides.push(strides[index].saturating_mul(job.bins(index)) | 1);
            let len = axis.signal_len;
            recipes.push(if job.is_real(index) {
                self.recipes.best_real(len)
            } else {
                self.recipes.best(len)
            });
        }
        let mut sweep =
            Sweep { job, lanes, bundles: 1, strides, recipes, scratch_bytes: 0, cycles: 0.0 };
        let element_bytes = 2 * self.machine.vector_bytes();
        let bundle_bytes = sweep.bundle_len().saturating_mul(element_bytes);

        let wide = (sweep.sides().filter(|side| side.access() == Access::Lanes))
            .map(|side| WIDE_BYTES / (self.machine.lanes * side.element.size_bytes()))
            .fold(1, usize::max)
            .min(2 * self.machine.caches.0[1] / bundle_bytes);
        let paired = if sweep.pairs_bundles() { 2 } else { 1 };
        let wanted = (SMALL_TILE_BYTES / bundle_bytes).max(wide).next_multiple_of(paired);
        sweep.bundles = wanted.clamp(1, lanes.len.div_ceil(self.machine.lanes));
        sweep.scratch_bytes = (sweep.bundles * bundle_bytes)
            .saturating_add(sweep.work_len().saturating_mul(element_bytes));
        sweep.cycles = sweep.estimate(&self.machine);
        sweep
    }
}

/// One of the tensors that a sweep reads or writes.
pub struct Side {
    pub element: Element,
    pub lane_stride_bytes: isize,
    pub extents: Vec<Extent>,
}

impl Side {
    /// The axis to walk along: the one with the finest stride.
    pub fn run_axis(&self) -> Option<usize> {
        let coarseness =
            |extent: Extent| (extent.kept.count() == 1, extent.stride_bytes.unsigned_abs());
        (0..self.extents.len()).min_by_key(|&axis| coarseness(self.extents[axis]))
    }

    pub fn access(&self) -> Access {
        let size = self.element.size_bytes() as isize;
        match self.run_axis() {
            _ if self.lane_stride_bytes == size => Access::Lanes,
            _ if self.lane_stride_bytes == 0 => Access::Broadcast,
            Some(axis) if self.extents[axis].stride_bytes == size => Access::Rows,
            _ => Access::Scattered,
        }
    }
}

impl Sweep {
    /// The complex elements of one bundle.
    pub fn bundle_len(&self) -> usize {
        self.strides[self.job.axes.len()]
    }

    /// The complex elements of scratch memory beside the tile.
    pub fn work_len(&self) -> usize {
        let joined = |axis| if self.is_joined(axis) { self.job.axes[axis].signal_len } else { 0 };
        self.recipes
            .iter()
            .enumerate()
            .map(|(axis, recipe)| recipe.work_len() + joined(axis))
            .fold(0, usize::max)
    }

    /// Whether neighbouring real lines belong to one signal.
    pub fn pairs_lines(&self) -> bool {
        self.job.axes.len() > 1 || self.lanes.within_signal
    }

    fn pairs_bundles(&self) -> bool {
        self.job.axes.len() == 1 && self.is_joined(0) && self.pairs_lines()
    }

    /// Whether real lines along `axis` go through a complex transform of their whole length.
    fn is_joined(&self, axis: usize) -> bool {
        let is_odd = !self.job.axes[axis].signal_len.is_multiple_of(2);
        self.job.is_real(axis) && is_odd && !matches!(*self.recipes[axis], Recipe::RealCodelet(_))
    }

    pub fn source(&self) -> Side {
        let extents = self.job.axes.iter().map(|axis| axis.source).collect();
        Side {
            element: self.job.source.element,
            lane_stride_bytes: self.lanes.step.source,
            extents,
        }
    }

    pub fn target(&self) -> Side {
        let extents = self.job.axes.iter().map(|axis| axis.target).collect();
        Side {
            element: self.job.target.element,
            lane_stride_bytes: self.lanes.step.target,
            extents,
        }
    }

    pub fn weights(&self) -> Option<Side> {
        let element = Element::Complex(self.job.weights?);
        let extent = |(index, axis): (usize, &Axis)| Extent {
            kept: whole(self.job.bins(index)),
            stride_bytes: axis.weights_stride_bytes,
        };
        let extents = self.job.axes.iter().enumerate().map(extent).collect();
        Some(Side { element, lane_stride_bytes: self.lanes.step.weights, extents })
    }

    fn sides(&self) -> impl Iterator<Item = Side> {
        [self.source(), self.target()].into_iter().chain(self.weights())
    }

    /// The transforms of one bundle, as each one's axis, kind and number of complex lines.
    pub fn transforms(&self) -> impl Iterator<Item = (usize, Kind, f64)> {
        self.job.phases().into_iter().filter_map(|phase| {
            let Phase::Transform { axis, kind, mut live } = phase else { return None };
            live.remove(axis);
            let lines: f64 = live.iter().map(|kept| kept.count() as f64).product();
            let paired = self.is_joined(axis) && self.pairs_lines();
            Some((axis, kind, if paired { lines / 2.0 } else { lines }))
        })
    }

    /// The elements of a bundle that pass through a codelet, each counted every time.
    pub fn visits(&self) -> usize {
        let visits = |(axis, _, lines): (usize, _, f64)| lines * self.recipes[axis].visits() as f64;
        self.transforms().map(visits).sum::<f64>() as usize
    }

    /// The job of one full tile.
    pub fn tile(&self, lanes: usize) -> Job {
        let batch = vec![Loop { len: (self.bundles * lanes).min(self.lanes.len), ..self.lanes }];
        Job { batch, ..self.job.clone() }
    }

    fn estimate(&self, machine: &Machine) -> f64 {
        let (lanes, element_bytes) = (machine.lanes, 2 * machine.vector_bytes());
        // The tensors pass through the caches too.
        let crowded = self.scratch_bytes.saturating_add(self.scratch_bytes / 2);
        let tile_misses = 0.7 * machine.cache_misses(crowded) + 1.5 * machine.waiting(crowded);
        // The source and the target of such a tile are too large to prefetch.
        let signals = self.lanes.len.saturating_mul(Loop::turns(&self.job.batch));
        let tensor_misses = match self.scratch_bytes > machine.caches.0[1] / 3 {
            true => machine.waiting(
                (self.bundle_len().saturating_mul(element_bytes) / lanes).saturating_mul(signals),
            ),
            false => 0.0,
        };
        let mut bundle = 12.8 * cost::CALL / self.bundles as f64;
        if self.job.pads() {
            bundle += 2.0 * self.bundle_len() as f64 * (1.0 + tile_misses);
        }
        for side in self.sides() {
            let (access, along) = (side.access(), side.run_axis());
            let elements: f64 =
                side.extents.iter().map(|extent| extent.kept.count() as f64).product();
            let run = along.map_or(1, |axis| side.extents[axis].kept.count()).max(1);
            let scalars = run * side.element.scalars();
            let each = machine.transfer(access, scalars, self.lanes.len.min(lanes));
            bundle +=
                elements / run as f64 * (each + scalars as f64 * (tile_misses + tensor_misses));
        }
        for (axis, kind, lines) in self.transforms() {
            let recipe = &self.recipes[axis];
            let line_misses = 0.6
                * machine
                    .cache_misses((recipe.len() + recipe.work_len()).saturating_mul(element_bytes));
            let misses =
                self.job.bins(axis) as f64 * tile_misses + recipe.visits() as f64 * line_misses;
            let real = match (kind, &**recipe) {
                (Kind::ComplexToComplex, _) | (_, Recipe::RealCodelet(_)) => 0.0,
                _ => cost::untangle(self.job.axes[axis].signal_len),
            };
            bundle += lines * (machine.line(recipe) + real + 2.0 * misses);
        }
        bundle * self.lanes.len.div_ceil(lanes) as f64 * Loop::turns(&self.job.batch) as f64
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (turns, signals) = (Loop::turns(&self.job.batch), self.lanes.len);
        write!(f, "sweep {turns} x {signals} lanes, {} bundles at a time: ", self.bundles)?;
        write!(f, "load {:?}", self.source().access())?;
        for phase in self.job.phases() {
            match phase {
                Phase::Transform { axis, kind: Kind::ComplexToComplex, .. } => {
                    write!(f, ", {}", self.recipes[axis])
                }
                Phase::Transform { axis, .. } => write!(f, ", real by {}", self.recipes[axis]),
                Phase::Product => write!(f, ", product"),
            }?;
        }
        write!(f, ", store {:?}", self.target().access())
    }
}
