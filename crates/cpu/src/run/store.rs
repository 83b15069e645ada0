//! Kernels that write a tile to a tensor, with its dtype, strides, scaling and conjugation.
//!
//! They rest on one check: the [`Transfer`]'s runs lie within both the tensor and the tile.

use std::marker::PhantomData;

use num_complex::Complex64;

use super::transfer::{Mover, Transfer};
use crate::plan::{self, Access};
use crate::prefetch::{LINE_BYTES, Prefetcher, steps_ahead};
use crate::simd::{Cx, MAX_LANES, Real, Stored, Vector, WithStored, walk};

pub fn target<V: Vector>(plan: &plan::Sweep) -> Transfer<V> {
    let (side, scale) = (plan.target(), plan.job.scale.after);
    let (dtype, access, is_real) =
        (side.element.dtype(), side.access(), !side.element.is_complex());
    let kernel = if is_real {
        V::Real::with_stored(dtype, Choice::<V, 1>(access, PhantomData))
    } else {
        V::Real::with_stored(dtype, Choice::<V, 2>(access, PhantomData))
    };
    Transfer::new(
        plan,
        &side,
        is_real,
        Complex64::new(scale, scale * plan.job.target.sign()),
        kernel,
    )
}

/// `N` is the count of numbers in an element.
struct Choice<V, const N: usize>(Access, PhantomData<V>);

impl<V: Vector, const N: usize> WithStored<V::Real> for Choice<V, N> {
    type Output = Mover<V>;

    fn call<S: Stored<V::Real>>(self) -> Mover<V> {
        match self.0 {
            Access::Lanes => lanes::<V, S, N>,
            Access::Rows => rows::<V, S, N>,
            Access::Broadcast | Access::Scattered => scattered::<V, S, N>,
        }
    }
}

/// A transfer's factors and zeros, in every lane.
#[derive(Clone, Copy)]
struct Finish<V> {
    factors: Cx<V>,
    zeros: Cx<V>,
}

impl<V: Vector> Finish<V> {
    #[inline(always)]
    unsafe fn of(transfer: &Transfer<V>) -> Self {
        // SAFETY: the caller has the instruction set.
        unsafe { Self { factors: Cx::splat(transfer.factors), zeros: Cx::splat(transfer.zeros) } }
    }
}

unsafe fn lanes<V: Vector, S: Stored<V::Real>, const N: usize>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    _: &mut Prefetcher,
) {
    let (full, rest) = (signals / V::LANES, signals % V::LANES * N);
    // SAFETY: see the module. Each element's `signals` lanes are neighbours.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (finish, bundle_len, step) =
                    (Finish::of(transfer), transfer.bundle_len, transfer.step);
                for run in &transfer.runs {
                    for at in run.positions(step) {
                        let (mut to, mut slot) =
                            (memory.offset(at.bytes).cast::<S>(), tile.add(at.vectors));
                        let bytes = signals * N * size_of::<S>();
                        let streams =
                            transfer.streams && (to.addr() | bytes).is_multiple_of(LINE_BYTES);
                        if !streams {
                            steps_ahead(to, step.bytes, bytes);
                        }
                        for _ in 0..full {
                            let vectors = interleaved::<V, N>(slot, finish);
                            for (index, &vector) in vectors[..N].iter().enumerate() {
                                let to = to.add(index * V::LANES);
                                if streams { S::stream(vector, to) } else { S::store(vector, to) }
                            }
                            (to, slot) = (to.add(N * V::LANES), slot.wrapping_add(bundle_len));
                        }
                        if rest >= V::LANES {
                            let [first, second] = interleaved::<V, N>(slot, finish);
                            S::store(first, to);
                            S::store_first(second, to.add(V::LANES), rest - V::LANES);
                        } else if rest > 0 {
                            S::store_first(interleaved::<V, N>(slot, finish)[0], to, rest);
                        }
                    }
                }
            },
        );
    }
}

/// The scaled numbers of an element's lanes, in the order of memory. Only `N` vectors count.
#[inline(always)]
unsafe fn interleaved<V: Vector, const N: usize>(slot: *const V, finish: Finish<V>) -> [V; 2] {
    // SAFETY: the caller's slot has `N` vectors.
    let element = unsafe { Cx { re: *slot, im: *slot.add(N - 1) } };
    let Cx { re, im } = element.scale_parts_and_add(finish.factors, finish.zeros);
    if N == 2 { re.zip(im) } else { [re, im] }
}

unsafe fn rows<V: Vector, S: Stored<V::Real>, const N: usize>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    prefetcher: &mut Prefetcher,
) {
    // SAFETY: see the module. A run's numbers are neighbours, and no square reaches beyond it.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (Finish { factors, zeros }, stride) =
                    (Finish::of(transfer), transfer.step.vectors);
                // In the order of memory.
                let [factors, zeros] = match N {
                    2 => [factors.re.zip(factors.im)[0], zeros.re.zip(zeros.im)[0]],
                    _ => [factors.re, zeros.re],
                };
                for (bundle, live) in transfer.bundles(signals) {
                    let lanes = transfer.lane_offsets(live);
                    for run in &transfer.runs {
                        let (at, scalars) = (bundle + run.start, run.len * N);
                        let (row, slots) =
                            (memory.offset(at.bytes).cast::<S>(), tile.add(at.vectors));
                        // The last lane goes first, so that a live lane overwrites the spare ones
                        // that share its row.
                        if scalars < V::LANES {
                            prefetcher.advance(V::LANES);
                            let square = V::load_transposed::<V::Real>(
                                #[inline(always)]
                                |column| {
                                    slots
                                        .add((column / N).min(run.len - 1) * stride + column % N)
                                        .cast_const()
                                        .cast()
                                },
                            );
                            for lane in (0..V::LANES).rev() {
                                let numbers = square[lane].mul_add(factors, zeros);
                                S::store_first(numbers, row.byte_offset(lanes[lane]), scalars);
                            }
                            continue;
                        }
                        let squares = scalars.div_ceil(V::LANES);
                        for number in 0..squares {
                            // The last square overlaps the one before.
                            let first = (number * V::LANES).min(scalars - V::LANES);
                            let (mut slots, row) =
                                (walk(slots.add(first / N * stride), stride), row.add(first));
                            prefetcher.advance_in_loop::<V>(number, squares, V::LANES);
                            let mut elements = [tile; MAX_LANES];
                            for element in &mut elements[..V::LANES / N] {
                                *element = slots();
                            }
                            let square = V::load_transposed::<V::Real>(
                                #[inline(always)]
                                |column| elements[column / N].add(column % N).cast_const().cast(),
                            );
                            for lane in (0..V::LANES).rev() {
                                S::store(
                                    square[lane].mul_add(factors, zeros),
                                    row.byte_offset(lanes[lane]),
                                );
                            }
                        }
                    }
                }
            },
        );
    }
}

unsafe fn scattered<V: Vector, S: Stored<V::Real>, const N: usize>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    _: &mut Prefetcher,
) {
    let Transfer { factors, zeros, step, .. } = *transfer;
    let parts = [(factors.re, zeros.re), (factors.im, zeros.im)];
    for (bundle, live) in transfer.bundles(signals) {
        let lanes = transfer.lane_offsets(live);
        for at in transfer.runs.iter().flat_map(|run| run.positions(step)).map(|at| bundle + at) {
            for (lane, &offset) in lanes[..live].iter().enumerate() {
                for (part, &(factor, zero)) in parts[..N].iter().enumerate() {
                    // SAFETY: see the module. A vector in memory is an array of its lanes.
                    unsafe {
                        let value = *tile.add(at.vectors + part).cast::<V::Real>().add(lane);
                        *memory.offset(at.bytes + offset).cast::<S>().add(part) =
                            S::narrow(value * factor + zero);
                    }
                }
            }
        }
    }
}
