//! Kernels that read a tensor into a tile, with its dtype, strides, scaling and conjugation.
//!
//! They rest on one check: the [`Transfer`]'s runs lie within both the tensor and the tile.

use std::marker::PhantomData;

use num_complex::Complex64;
use num_traits::Zero;

use super::transfer::{Mover, Transfer};
use crate::plan::{self, Access, Side};
use crate::prefetch::{Prefetcher, steps_ahead};
use crate::simd::{Cx, MAX_LANES, Real, Stored, Vector, WithStored, walk};

pub fn source<V: Vector>(plan: &plan::Sweep, scale: f64) -> Transfer<V> {
    let side = plan.source();
    let kernel = if side.element.is_complex() {
        choose::<V, PutComplex>(&side)
    } else {
        choose::<V, PutReal>(&side)
    };
    Transfer::new(
        plan,
        &side,
        plan.job.starts_real(),
        Complex64::new(scale, scale * plan.job.source.sign()),
        kernel,
    )
}

pub fn product<V: Vector>(plan: &plan::Sweep) -> Transfer<V> {
    let side = plan.weights().expect("a product has weights");
    Transfer::new(plan, &side, false, Complex64::new(1.0, -1.0), choose::<V, Multiply>(&side))
}

/// What becomes of an element that was read. A real one comes in `re`.
trait Sink {
    const SCALARS: usize;
    /// Whether it does no harm to put an element twice.
    const MAY_REPEAT: bool = true;

    unsafe fn put<V: Vector>(slot: *mut V, element: Cx<V>, factors: Cx<V>);
}

struct PutReal;
struct PutComplex;
struct Multiply;

impl Sink for PutReal {
    const SCALARS: usize = 1;

    #[inline(always)]
    unsafe fn put<V: Vector>(slot: *mut V, element: Cx<V>, factors: Cx<V>) {
        // SAFETY: the slot is in the tile.
        unsafe { *slot = element.re.mul(factors.re) }
    }
}

impl Sink for PutComplex {
    const SCALARS: usize = 2;

    #[inline(always)]
    unsafe fn put<V: Vector>(slot: *mut V, element: Cx<V>, factors: Cx<V>) {
        // SAFETY: the slot is in the tile.
        unsafe { *slot.cast() = element.scale_parts(factors) }
    }
}

impl Sink for Multiply {
    const SCALARS: usize = 2;
    const MAY_REPEAT: bool = false;

    #[inline(always)]
    unsafe fn put<V: Vector>(slot: *mut V, weight: Cx<V>, factors: Cx<V>) {
        // SAFETY: the slot is in the tile, and has a value.
        unsafe {
            let Cx { re, im } = weight.mul(*slot.cast());
            *slot.cast() = Cx { re, im: im.mul(factors.im) };
        }
    }
}

fn choose<V: Vector, K: Sink>(side: &Side) -> Mover<V> {
    struct Choice<V, K>(Access, PhantomData<(V, K)>);

    impl<V: Vector, K: Sink> WithStored<V::Real> for Choice<V, K> {
        type Output = Mover<V>;

        fn call<S: Stored<V::Real>>(self) -> Mover<V> {
            match self.0 {
                Access::Broadcast => broadcast::<V, S, K>,
                Access::Lanes => lanes::<V, S, K>,
                Access::Rows => rows::<V, S, K>,
                Access::Scattered => scattered::<V, S, K>,
            }
        }
    }
    V::Real::with_stored(side.element.dtype(), Choice::<V, K>(side.access(), PhantomData))
}

unsafe fn lanes<V: Vector, S: Stored<V::Real>, K: Sink>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    _: &mut Prefetcher,
) {
    let (full, rest) = (signals / V::LANES, signals % V::LANES * K::SCALARS);
    // SAFETY: see the module. Each element's `signals` lanes are neighbours.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (factors, bundle_len, step) =
                    (Cx::splat(transfer.factors), transfer.bundle_len, transfer.step);
                for run in &transfer.runs {
                    for at in run.positions(step) {
                        let (mut from, mut slot) =
                            (memory.offset(at.bytes).cast::<S>(), tile.add(at.vectors));
                        steps_ahead(from, step.bytes, signals * K::SCALARS * size_of::<S>());
                        for _ in 0..full {
                            let second = from.add((K::SCALARS - 1) * V::LANES);
                            K::put(slot, parted::<V, K>(S::load(from), S::load(second)), factors);
                            (from, slot) =
                                (from.add(K::SCALARS * V::LANES), slot.wrapping_add(bundle_len));
                        }
                        if rest >= V::LANES {
                            let second = S::load_first(from.add(V::LANES), rest - V::LANES);
                            K::put(slot, parted::<V, K>(S::load(from), second), factors);
                        } else if rest > 0 {
                            K::put(
                                slot,
                                parted::<V, K>(S::load_first(from, rest), V::constant(0.0)),
                                factors,
                            );
                        }
                    }
                }
            },
        );
    }
}

/// The elements whose numbers are in `first` and, if they are complex, `second`.
#[inline(always)]
fn parted<V: Vector, K: Sink>(first: V, second: V) -> Cx<V> {
    let [re, im] = if K::SCALARS == 2 { first.unzip(second) } else { [first, second] };
    Cx { re, im }
}

unsafe fn rows<V: Vector, S: Stored<V::Real>, K: Sink>(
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
                let (factors, stride) = (Cx::splat(transfer.factors), transfer.step.vectors);
                for (bundle, live) in transfer.bundles(signals) {
                    let lanes = transfer.lane_offsets(live);
                    for run in &transfer.runs {
                        let (at, scalars) = (bundle + run.start, run.len * K::SCALARS);
                        let (row, slots) =
                            (memory.offset(at.bytes).cast::<S>(), tile.add(at.vectors));
                        let slot = |scalar: usize| slots.add(scalar / K::SCALARS * stride);
                        if scalars < V::LANES {
                            prefetcher.advance(V::LANES);
                            let square = read_narrow_square::<V, S>(row, &lanes, scalars);
                            put_columns::<V, K>(square, 0..scalars, slots, stride, factors);
                            continue;
                        }
                        let squares = scalars.div_ceil(V::LANES);
                        for number in 0..squares {
                            let next = number * V::LANES;
                            // The last square overlaps the one before.
                            let first = next.min(scalars - V::LANES);
                            prefetcher.advance_in_loop::<V>(number, squares, V::LANES);
                            let square = V::load_transposed::<S>(
                                #[inline(always)]
                                |lane| row.add(first).byte_offset(lanes[lane]),
                            );
                            let new = if K::MAY_REPEAT { 0 } else { next - first };
                            put_columns::<V, K>(
                                square,
                                new..V::LANES,
                                slot(first),
                                stride,
                                factors,
                            );
                        }
                    }
                }
            },
        );
    }
}

/// The first `width` numbers of each lane's row, transposed.
#[inline(always)]
unsafe fn read_narrow_square<V: Vector, S: Stored<V::Real>>(
    row: *const S,
    lanes: &[isize; MAX_LANES],
    width: usize,
) -> V::Square {
    // SAFETY: the caller's rows have `width` numbers.
    unsafe {
        let mut square = V::constant(0.0).repeat();
        for lane in 0..V::LANES {
            square[lane] = S::load_first(row.byte_offset(lanes[lane]), width);
        }
        V::transpose(square)
    }
}

#[inline(always)]
unsafe fn put_columns<V: Vector, K: Sink>(
    square: V::Square,
    columns: std::ops::Range<usize>,
    slots: *mut V,
    stride: usize,
    factors: Cx<V>,
) {
    // A loop of fixed length unrolls, which keeps the square in registers.
    let mut slots = walk(slots, stride);
    for element in 0..V::LANES / K::SCALARS {
        let (column, slot) = (element * K::SCALARS, slots());
        if columns.contains(&column) {
            let parts = Cx { re: square[column], im: square[column + K::SCALARS - 1] };
            // SAFETY: the caller has a slot for each of the columns.
            unsafe { K::put(slot, parts, factors) };
        }
    }
}

unsafe fn broadcast<V: Vector, S: Stored<V::Real>, K: Sink>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    _: &mut Prefetcher,
) {
    // SAFETY: see the module.
    unsafe {
        each_element::<V, S, K>(
            transfer,
            (memory, tile, signals),
            #[inline(always)]
            |number, _| V::splat((*number).widen()),
        );
    }
}

unsafe fn scattered<V: Vector, S: Stored<V::Real>, K: Sink>(
    transfer: &Transfer<V>,
    memory: *mut u8,
    tile: *mut V,
    signals: usize,
    _: &mut Prefetcher,
) {
    let lane_stride_bytes = transfer.lane_stride_bytes;
    // SAFETY: see the module. Only live lanes are read.
    unsafe {
        each_element::<V, S, K>(
            transfer,
            (memory, tile, signals),
            #[inline(always)]
            |number, live| {
                let mut lanes = [V::Real::zero(); MAX_LANES];
                for (lane, value) in lanes[..V::LANES].iter_mut().enumerate() {
                    *value = (*number.byte_offset(lane.min(live - 1) as isize * lane_stride_bytes))
                        .widen();
                }
                V::load(lanes.as_ptr())
            },
        );
    }
}

/// `gather` takes the first lane's number and the count of live lanes.
#[inline(always)]
unsafe fn each_element<V: Vector, S: Stored<V::Real>, K: Sink>(
    transfer: &Transfer<V>,
    (memory, tile, signals): (*mut u8, *mut V, usize),
    gather: impl Fn(*const S, usize) -> V,
) {
    // SAFETY: see the module.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (factors, step) = (Cx::splat(transfer.factors), transfer.step);
                for (bundle, live) in transfer.bundles(signals) {
                    for run in &transfer.runs {
                        for at in run.positions(step).map(|at| bundle + at) {
                            let from = memory.offset(at.bytes).cast::<S>();
                            let element = Cx {
                                re: gather(from, live),
                                im: gather(from.add(K::SCALARS - 1), live),
                            };
                            K::put(tile.add(at.vectors), element, factors);
                        }
                    }
                }
            },
        );
    }
}
