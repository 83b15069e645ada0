//! Runs a [`plan::Partial`].

mod line;
mod plane;
mod sums;

use num_complex::Complex;

use super::table::factors;
use super::{Executable, Places, Traffic};
use crate::Error;
use crate::plan;
use crate::prefetch::{Patch, Prefetcher};
use crate::scratch::Scratch;
use crate::simd::{Real, Vector};
use crate::threads::Context;
use line::Line;
use plane::Plane;
use sums::{Pair, Strip, Sums};

pub struct Partial<V: Vector> {
    has_real_source: bool,
    down: Sums<V::Real>,
    rows: usize,
    columns: usize,
    strips: usize,
    row_stride_bytes: isize,
    rest: Rest<V::Real>,
    scratch_lens: [usize; 3],
    scratch_bytes: usize,
    prefetches: bool,
}

/// The steps between the bins of the columns and the spectrum.
enum Rest<T> {
    Line(Line<T>),
    Plane(Plane<T>),
}

/// See [`plan::Partial::scratch_lens`].
#[derive(Clone, Copy)]
struct Room<V> {
    bins: *mut Pair<V>,
    quads: *mut Pair<V>,
    rest: *mut Pair<V>,
}

/// The first column of a strip. The last strip overlaps the one before.
#[inline(always)]
fn first_column(strip: usize, lanes: usize, columns: usize) -> usize {
    (2 * strip * lanes).min(columns - 2 * lanes)
}

/// In an inverse, a bin stands for its mirror image too, unless it is its own.
fn gain(plan: &plan::Partial, bin: usize, signal_len: usize) -> f64 {
    if plan.has_real_source || bin == 0 || 2 * bin == signal_len { 1.0 } else { 2.0 }
}

/// Transposed sums take the conjugates of the bins that a forward transform would.
fn bin_factors<T: Real>(plan: &plan::Partial) -> Complex<T> {
    let factor = if plan.has_real_source { plan.scale.after } else { plan.scale.before };
    factors(factor, plan.conjugate == plan.has_real_source)
}

impl<V: Vector> Partial<V> {
    pub fn new(plan: &plan::Partial, traffic: Traffic) -> Self {
        let factor = if plan.has_real_source { plan.scale.before } else { plan.scale.after };
        Self {
            has_real_source: plan.has_real_source,
            down: Sums::new(plan, plan.down, factor, &|_| 1.0),
            rows: plan.down.len,
            columns: plan.columns,
            strips: plan.strips(),
            row_stride_bytes: plan.row_stride_bytes,
            rest: Plane::new(plan).map_or_else(|| Rest::Line(Line::new(plan)), Rest::Plane),
            scratch_lens: plan.scratch_lens(),
            scratch_bytes: plan.scratch_bytes(),
            prefetches: traffic.prefetches && traffic.is_large && plan.row_stride_bytes > 0,
        }
    }

    /// Gives each strip with its number, and prefetches the next.
    #[inline(always)]
    fn each_strip(
        &self,
        samples: *const u8,
        prefetcher: &mut Prefetcher,
        mut work: impl FnMut(usize, Strip<V::Real>, &mut Prefetcher),
    ) {
        let start = |number| {
            samples
                .wrapping_add(first_column(number, V::LANES, self.columns) * size_of::<V::Real>())
        };
        for number in 0..self.strips {
            if self.prefetches && number + 1 < self.strips {
                let patch = Patch {
                    stretch_bytes: size_of::<Pair<V>>(),
                    stride_bytes: self.row_stride_bytes as usize,
                    stretches: self.rows,
                };
                prefetcher.aim(&[(start(number + 1), patch)], self.down.visits());
            }
            work(
                number,
                Strip {
                    first: start(number).cast_mut().cast(),
                    stride_bytes: self.row_stride_bytes,
                },
                prefetcher,
            );
        }
    }
}

impl<V: Vector> Executable for Partial<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (scratch, prefetcher) = (Scratch::take(self.scratch_bytes)?, &mut context.prefetcher);
        let ([bins_len, quads_len, _], bins) =
            (self.scratch_lens, scratch.as_ptr().cast::<Pair<V>>());
        // SAFETY: the tensors are the planned ones, and the plan sized the scratch memory.
        unsafe {
            let room =
                Room { bins, quads: bins.add(bins_len), rest: bins.add(bins_len + quads_len) };
            if self.has_real_source {
                // No sum writes the imaginary part of bin 0, and squares reach beyond the last bin.
                bins.write_bytes(0, bins_len);
                self.each_strip(places.source, prefetcher, |number, strip, prefetcher| {
                    self.down.to_bins(strip, room.quads, bins, prefetcher);
                    match &self.rest {
                        Rest::Line(line) => line.take_strip(number, room),
                        Rest::Plane(plane) => plane.take_strip(number, room),
                    }
                });
                match &self.rest {
                    Rest::Line(line) => line.store(room, places.target),
                    Rest::Plane(plane) => plane.store(room, places.target, prefetcher),
                }
                return Ok(());
            }
            if let Rest::Plane(plane) = &self.rest {
                plane.load(places.source, room, prefetcher);
            }
            self.each_strip(places.target, prefetcher, |number, strip, prefetcher| {
                match &self.rest {
                    Rest::Line(line) => line.give_strip(places.source, number, room),
                    Rest::Plane(plane) => plane.give_strip(number, room),
                }
                self.down.to_samples(bins, room.quads, strip, prefetcher);
            });
        }
        Ok(())
    }

    fn visits(&self) -> usize {
        let rest = if let Rest::Plane(plane) = &self.rest { plane.visits() } else { 0 };
        self.strips * self.down.visits() + rest
    }
}
