//! Runs a [`plan::Pointwise`].
//!
//! The vector loop and the scalar one round alike, since threads may cut a row anywhere.

use dftops_core::DType;
use half::{bf16, f16};
use num_complex::Complex;
use num_traits::Float;

use super::{Executable, Places};
use crate::Error;
use crate::plan::{self, Loop, Offsets};
use crate::simd::{Cx, Real, Vector};
use crate::threads::Context;

/// The elements of one piece of work.
const PIECE_LEN: usize = 4096;

/// Does `len` elements along each of `rows` rows.
type Tile = unsafe fn(&plan::Pointwise, Places, len: usize, rows: usize);

pub struct Pointwise {
    plan: plan::Pointwise,
    tile: Tile,
}

const COPY: u8 = 0;
const PRODUCT: u8 = 1;
const REAL_PART: u8 = 2;
/// Of the real part.
const ROOT: u8 = 3;

impl Pointwise {
    pub fn new<V: Vector>(plan: &plan::Pointwise) -> Self {
        let tile = match (plan.factors, plan.target.is_complex()) {
            (None, _) => choose::<V, COPY>(plan),
            (Some(_), true) => choose::<V, PRODUCT>(plan),
            (Some(_), false) if plan.takes_root => choose::<V, ROOT>(plan),
            (Some(_), false) => choose::<V, REAL_PART>(plan),
        };
        Self { plan: plan.clone(), tile }
    }
}

fn choose<V: Vector, const FORM: u8>(plan: &plan::Pointwise) -> Tile {
    let elements = [plan.source, plan.factors.unwrap_or(plan.source), plan.target];
    let (Loop { len, step, .. }, size) = (plan.loops[0], size_of::<V::Real>() as isize);
    let has_vector_steps = FORM == COPY
        || (step.source == 2 * size
            && [0, 2 * size].contains(&step.weights)
            && (FORM != PRODUCT || step.target == 2 * size));
    if !has_vector_steps || elements.iter().any(|element| element.dtype() != V::Real::DTYPE) {
        scalars::<V::Real, FORM>
    } else if len < V::LANES * if step.target == 2 * size { 1 } else { 2 } {
        // Only the widest vectors store every second number quickly.
        vectors::<V::Narrow, FORM>
    } else {
        vectors::<V, FORM>
    }
}

impl Executable for Pointwise {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (loops, places) = (&self.plan.loops, &places);
        let (total, row_len, row_count) = (Loop::turns(loops), loops[0].len, loops[1].len);
        let pieces = total.div_ceil(PIECE_LEN);
        context.share(pieces, self.plan.cycles() / pieces as f64, &|pieces, _| {
            let (mut start, end) = (pieces.start * PIECE_LEN, total.min(pieces.end * PIECE_LEN));
            while start < end {
                let len = (row_len - start % row_len).min(end - start);
                let rows = match len == row_len {
                    true => ((end - start) / row_len).min(row_count - start / row_len % row_count),
                    false => 1,
                };
                let first = places.offset(Loop::offsets(loops, start));
                // SAFETY: these are elements of the planned tensors, and no other piece has them.
                unsafe { (self.tile)(&self.plan, first, len, rows) };
                start += len * rows;
            }
            Ok(())
        })
    }

    fn visits(&self) -> usize {
        0
    }
}

/// For the steps and the dtypes that [`choose`] allows.
unsafe fn vectors<V: Vector, const FORM: u8>(
    plan: &plan::Pointwise,
    places: Places,
    len: usize,
    rows: usize,
) {
    let (step, row_step) = (plan.loops[0].step, plan.loops[1].step);
    // SAFETY: the caller's promise. A row's last vector overlaps the one before, which does no
    // harm, as the target is apart from the other two.
    unsafe {
        if len < V::LANES {
            return scalars::<V::Real, FORM>(plan, places, len, rows);
        }
        V::enabled(
            #[inline(always)]
            move || {
                let sign = V::constant(if plan.conjugates { -1.0 } else { 1.0 });
                for row in 0..rows {
                    let first = places.offset(row_step * row);
                    for vector in 0..len.div_ceil(V::LANES) {
                        let at = first.offset(step * (vector * V::LANES).min(len - V::LANES));
                        if FORM == COPY {
                            copy_lanes::<V>(at, step);
                            continue;
                        }
                        let value = Cx::<V>::load(at.source.cast());
                        let factor = match step.weights {
                            0 => Cx::<V>::splat(at.weights.cast::<Complex<V::Real>>().read()),
                            _ => Cx::load(at.weights.cast()),
                        };
                        let (re, im) = (factor.re, factor.im.mul(sign));
                        let real = value.re.mul(re).sub(value.im.mul(im));
                        if FORM == PRODUCT {
                            let imaginary = value.re.mul(im).add(value.im.mul(re));
                            Cx { re: real, im: imaginary }.store(at.target.cast());
                        } else if FORM == ROOT {
                            // The compiler makes one instruction of these.
                            let roots = real.to_array().map(Float::sqrt);
                            store_lanes(V::load(roots.as_ptr()), at.target.cast(), step.target);
                        } else {
                            store_lanes(real, at.target.cast(), step.target);
                        }
                    }
                }
            },
        );
    }
}

/// Copies as many numbers as a vector has lanes.
#[inline(always)]
unsafe fn copy_lanes<V: Vector>(at: Places, step: Offsets) {
    let (from, to) = (at.source.cast::<V::Real>(), at.target.cast::<V::Real>());
    let size = size_of::<V::Real>() as isize;
    // SAFETY: the caller's promise. Nothing is read beyond the last of the numbers.
    unsafe {
        let is_near = [size, -size, 2 * size].contains(&step.target);
        if is_near && step.source == size {
            store_lanes(V::load(from), to, step.target);
        } else if is_near && step.source == -size {
            store_lanes(V::load(from.sub(V::LANES - 1)).reverse(), to, step.target);
        } else if is_near && step.source == 2 * size {
            let [even, _] = V::load(from).unzip(V::load_first(from.add(V::LANES), V::LANES - 1));
            store_lanes(even, to, step.target);
        } else {
            let (mut from, mut to) = (from, to);
            for _ in 0..V::LANES {
                *to = *from;
                from = from.wrapping_byte_offset(step.source);
                to = to.wrapping_byte_offset(step.target);
            }
        }
    }
}

#[inline(always)]
unsafe fn store_lanes<V: Vector>(vector: V, mut to: *mut V::Real, step_bytes: isize) {
    let size = size_of::<V::Real>() as isize;
    // SAFETY: the caller has a place for each lane.
    unsafe {
        if step_bytes == size {
            vector.store(to);
        } else if step_bytes == -size {
            vector.reverse().store(to.sub(V::LANES - 1));
        } else if step_bytes == 2 * size {
            vector.store_spread(to);
        } else {
            for &lane in &vector.to_array()[..V::LANES] {
                *to = lane;
                to = to.wrapping_byte_offset(step_bytes);
            }
        }
    }
}

/// Picks a loop whose types are constants, if there is one.
#[inline(never)]
unsafe fn scalars<T: Real, const FORM: u8>(
    plan: &plan::Pointwise,
    places: Places,
    len: usize,
    rows: usize,
) {
    let elements = [plan.source, plan.factors.unwrap_or(plan.source), plan.target];
    let (dtypes, step) = (elements.map(|element| element.dtype()), plan.loops[0].step);
    let sign = T::round_from(if plan.conjugates { -1.0 } else { 1.0 });
    macro_rules! run {
        ($dtypes:expr) => {
            for row in 0..rows {
                let first = places.offset(plan.loops[1].step * row);
                // SAFETY: the caller's promise.
                unsafe { self::row::<T, FORM>($dtypes, first, step, len, sign) };
            }
        };
    }
    match dtypes {
        _ if T::DTYPE == DType::F64 || dtypes == [T::DTYPE; 3] => run!([T::DTYPE; 3]),
        [DType::F16, DType::F16, DType::F16] => run!([DType::F16; 3]),
        [DType::BF16, DType::BF16, DType::BF16] => run!([DType::BF16; 3]),
        _ => run!(dtypes),
    }
}

#[inline(always)]
unsafe fn row<T: Real, const FORM: u8>(
    [source, factors, target]: [DType; 3],
    first: Places,
    step: Offsets,
    len: usize,
    sign: T,
) {
    for index in 0..len {
        let at = first.offset(step * index);
        // SAFETY: the caller's promise. The form tells which elements have a second number.
        unsafe {
            if FORM == COPY {
                write(target, at.target, 0, read::<T>(source, at.source, 0));
                continue;
            }
            let value = Complex::<T>::new(read(source, at.source, 0), read(source, at.source, 1));
            let (re, im) = (read::<T>(factors, at.weights, 0), read::<T>(factors, at.weights, 1));
            let product = value * Complex::new(re, sign * im);
            write(target, at.target, 0, if FORM == ROOT { product.re.sqrt() } else { product.re });
            if FORM == PRODUCT {
                write(target, at.target, 1, product.im);
            }
        }
    }
}

/// Number `part` of the element at `place`.
#[inline(always)]
unsafe fn read<T: Real>(dtype: DType, place: *const u8, part: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F16 => T::round_from(place.cast::<f16>().add(part).read().to_f32().into()),
            DType::BF16 => T::round_from(place.cast::<bf16>().add(part).read().to_f32().into()),
            _ if dtype == T::DTYPE => place.cast::<T>().add(part).read(),
            _ => unreachable!("{dtype} does not widen to {}", T::DTYPE),
        }
    }
}

#[inline(always)]
unsafe fn write<T: Real>(dtype: DType, place: *mut u8, part: usize, value: T) {
    let single = || value.to_f32().unwrap_or(f32::NAN);
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F16 => place.cast::<f16>().add(part).write(f16::from_f32(single())),
            DType::BF16 => place.cast::<bf16>().add(part).write(bf16::from_f32(single())),
            _ if dtype == T::DTYPE => place.cast::<T>().add(part).write(value),
            _ => unreachable!("{} does not narrow to {dtype}", T::DTYPE),
        }
    }
}
