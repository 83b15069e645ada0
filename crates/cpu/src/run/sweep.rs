//! Runs a [`plan::Sweep`].

use dftops_core::{Kind, Modes};

use super::traffic::{Pace, fence};
use super::transfer::{Transfer, corners};
use super::{Executable, Places, Traffic, load, store};
use crate::Error;
use crate::line::codelets::{self, Plain};
use crate::line::real::{GAIN, RealFft};
use crate::line::{Fft, Grid, Lines};
use crate::plan::{self, Access, Loop, Phase, Recipe, ranges};
use crate::prefetch::{Patch, Prefetcher};
use crate::scratch::Scratch;
use crate::simd::{Cx, Vector};
use crate::threads::Context;

pub struct Sweep<V: Vector> {
    /// The first steps from tile to tile along the lanes.
    tiles: Vec<Loop>,
    signals: usize,
    tile_signals: usize,
    bundle_len: usize,
    pads: bool,
    load: Transfer<V>,
    passes: Vec<Pass<V>>,
    store: Transfer<V>,
    scratch_bytes: usize,
    pace: Option<Pace>,
    tile_visits: usize,
    tile_cycles: f64,
}

enum Pass<V: Vector> {
    Transform(LineTransform<V>, Selection),
    Product(Transfer<V>),
    /// Sets the imaginary parts of these elements of each bundle to this zero.
    RealBins(Vec<usize>, f64),
}

enum LineTransform<V: Vector> {
    Complex(Fft<V>),
    Real(RealFft<V>),
    RealCodelet(Plain<V>),
}

/// The lines of a tile that a pass transforms.
enum Selection {
    /// Each bundle is one line.
    Bundles,
    /// The same lines in each bundle, in rows given by their start and their number of lines.
    Rows { element_stride: usize, line_stride: usize, rows: Vec<(usize, usize)> },
}

impl Selection {
    fn new(plan: &plan::Sweep, axis: usize, live: &[Modes]) -> Self {
        let mut others = (0..live.len()).filter(|&other| other != axis);
        let Some(across) = others.next() else { return Self::Bundles };
        let along = |other: usize| ranges(live[other], plan.job.axes[other].signal_len);
        let offsets =
            |other| along(other).flatten().map(|index| index * plan.strides[other]).collect();
        let line_stride = plan.strides[across];
        let rows = corners(others.map(offsets)).into_iter().flat_map(|corner: usize| {
            along(across).map(move |range| (corner + range.start * line_stride, range.len()))
        });
        Self::Rows { element_stride: plan.strides[axis], line_stride, rows: rows.collect() }
    }
}

/// Where the bins that are their own mirror images lie in a bundle.
fn real_bins(plan: &plan::Sweep) -> Vec<usize> {
    let offsets = plan.job.axes.iter().zip(&plan.strides).map(|(axis, stride)| {
        let own_images = axis.target.kept.own_images(axis.signal_len);
        own_images.map(|(bin, _)| bin * stride).collect()
    });
    corners(offsets)
}

/// Makes one run of those that follow on in both the tensor and the tile, so that squares are full.
fn join_runs<V: Vector>(transfer: &mut Transfer<V>) {
    let step = transfer.step;
    transfer.runs.dedup_by(|next, run| {
        let follows = next.start.bytes == run.start.bytes + run.len as isize * step.bytes
            && next.start.vectors == run.start.vectors + run.len * step.vectors;
        run.len += if follows { next.len } else { 0 };
        follows
    });
}

impl<V: Vector> Sweep<V> {
    pub fn new(plan: &plan::Sweep, traffic: Traffic) -> Result<Self, Error> {
        let job = &plan.job;
        let (mut passes, mut scale) = (Vec::new(), job.scale.before);
        for phase in job.phases() {
            let Phase::Transform { axis, kind, live } = phase else {
                passes.push(Pass::Product(load::product(plan)));
                continue;
            };
            let (recipe, len) = (&plan.recipes[axis], job.axes[axis].signal_len);
            let kernel = match (kind, &**recipe) {
                (Kind::ComplexToComplex, _) => LineTransform::Complex(Fft::new(recipe)?),
                (_, Recipe::RealCodelet(_)) => {
                    LineTransform::RealCodelet(codelets::plain(kind, len))
                }
                _ => LineTransform::Real(RealFft::new(len, kind, recipe, plan.pairs_lines())?),
            };
            if let (Kind::RealToComplex, LineTransform::Real(_)) = (kind, &kernel) {
                scale /= GAIN;
            }
            passes.push(Pass::Transform(kernel, Selection::new(plan, axis, &live)));
        }
        if let Some(zero) = job.real_bin_zero {
            // The store multiplies by this sign again.
            let sign = job.scale.after.signum() * job.target.sign();
            passes.push(Pass::RealBins(real_bins(plan), zero * sign));
        }

        let (lanes, tile_signals) = (plan.lanes, plan.bundles * V::LANES);
        let along_lanes = Loop::new(lanes.len.div_ceil(tile_signals), lanes.step * tile_signals);
        let tiles = [&[along_lanes], &job.batch[..]].concat();
        let (mut load, mut store) = (load::source(plan, scale), store::target(plan));
        [&mut load, &mut store].into_iter().for_each(join_runs);
        let products = passes
            .iter()
            .map(|pass| if let Pass::Product(product) = pass { product.visits } else { 0 });
        let moves = load.visits + store.visits + products.sum::<usize>();
        let tile_visits = (plan.visits() + moves) * plan.bundles;

        let mut patches = plan.tile(V::LANES).patches();
        store.streams = traffic.streams && plan.target().access() == Access::Lanes;
        if store.streams {
            patches[1] = Patch::default();
        }
        Ok(Self {
            signals: lanes.len,
            tile_signals,
            bundle_len: plan.bundle_len(),
            pads: job.pads(),
            load,
            passes,
            store,
            scratch_bytes: plan.scratch_bytes,
            pace: Pace::new(traffic, patches, Loop::turns(&tiles), tile_visits),

            tile_visits,
            tile_cycles: plan.cycles / Loop::turns(&tiles) as f64,
            tiles,
        })
    }

    /// # Safety
    /// `signals` of the planned tensors start at `places`, and `tile` has the planned size.
    unsafe fn run_tile(
        &self,
        places: Places,
        signals: usize,
        tile: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        let bundles = signals.div_ceil(V::LANES);
        // SAFETY: the transfers and the selections were made for this geometry of the tile, and the
        // plan left room for the work after it.
        unsafe {
            let work = tile.add(self.tile_signals / V::LANES * self.bundle_len);
            if self.pads {
                tile.write_bytes(0, bundles * self.bundle_len);
            }
            self.load.run(places.source.cast_mut(), tile, signals, prefetcher);
            for pass in &self.passes {
                match pass {
                    Pass::Product(product) => {
                        product.run(places.weights.cast_mut(), tile, signals, prefetcher)
                    }
                    Pass::RealBins(bins, zero) => V::enabled(
                        #[inline(always)]
                        || {
                            let zero = V::constant(*zero);
                            for &bin in bins {
                                for bundle in 0..bundles {
                                    (*tile.add(bundle * self.bundle_len + bin)).im = zero;
                                }
                            }
                        },
                    ),
                    Pass::Transform(kernel, Selection::Bundles) => {
                        let grid = Grid::new(tile, 1, self.bundle_len);
                        kernel.run(grid, bundles, work, prefetcher);
                    }
                    &Pass::Transform(
                        ref kernel,
                        Selection::Rows { element_stride, line_stride, ref rows },
                    ) => {
                        for bundle in (0..bundles).map(|bundle| tile.add(bundle * self.bundle_len))
                        {
                            for &(offset, count) in rows {
                                let grid =
                                    Grid::new(bundle.add(offset), element_stride, line_stride);
                                kernel.run(grid, count, work, prefetcher);
                            }
                        }
                    }
                }
            }
            self.store.run(places.target, tile, signals, prefetcher);
        }
    }
}

impl<V: Vector> LineTransform<V> {
    #[inline]
    unsafe fn run(
        &self,
        grid: Grid<V>,
        count: usize,
        work: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the contracts are the same. The real axis is the tile's first, so it has no gaps.
        unsafe {
            match self {
                Self::Complex(fft) => fft.run(&Lines::in_place(grid, count), work, prefetcher),
                Self::RealCodelet(codelet) => codelet(&Lines::in_place(grid, count), prefetcher),
                Self::Real(fft) => fft.run(grid, count, work, prefetcher),
            }
        }
    }
}

impl<V: Vector> Executable for Sweep<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let places = &places;
        let tile_at = |turn| places.offset(Loop::offsets(&self.tiles, turn));
        context.share(Loop::turns(&self.tiles), self.tile_cycles, &|turns, context| {
            let scratch = Scratch::take(self.scratch_bytes)?;
            let (mut next, mut first) =
                (tile_at(turns.start), turns.start % self.tiles[0].len * self.tile_signals);
            for turn in turns.clone() {
                let (tile, signals) = (next, self.tile_signals.min(self.signals - first));
                (next, first) = match first + signals {
                    end if end < self.signals => (tile.offset(self.tiles[0].step), end),
                    _ => (tile_at(turn + 1), 0),
                };
                if let Some(pace) = &self.pace {
                    pace.aim(&mut context.prefetcher, tile, (turn + 1 < turns.end).then_some(next));
                }
                // SAFETY: the loops stay within the planned tensors, and no two tiles share a signal.
                unsafe {
                    self.run_tile(tile, signals, scratch.as_ptr().cast(), &mut context.prefetcher)
                };
            }
            if self.store.streams {
                fence();
            }
            Ok(())
        })
    }

    fn visits(&self) -> usize {
        self.tile_visits * Loop::turns(&self.tiles)
    }
}
