//! Runs a [`plan::Pointwise`]. It is bound by memory, so plain loops serve, which the compiler
//! vectorises where it is told their steps.

use dftops_core::DType;
use half::{bf16, f16};
use num_complex::Complex;

use super::{Executable, Places};
use crate::Error;
use crate::plan::{self, Loop, Offsets};
use crate::simd::Real;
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

impl Pointwise {
    pub fn new<T: Real>(plan: &plan::Pointwise) -> Self {
        let tile = match (plan.factors, plan.target.is_complex()) {
            (None, _) => tile::<T, COPY>,
            (Some(_), true) => tile::<T, PRODUCT>,
            (Some(_), false) => tile::<T, REAL_PART>,
        };
        Self { plan: plan.clone(), tile }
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

/// Picks a loop whose types and steps are constants, if there is one.
unsafe fn tile<T: Real, const FORM: u8>(
    plan: &plan::Pointwise,
    places: Places,
    len: usize,
    rows: usize,
) {
    let elements = [plan.source, plan.factors.unwrap_or(plan.source), plan.target];
    let (dtypes, step) = (elements.map(|element| element.dtype()), plan.loops[0].step);
    let sign = T::round_from(if plan.conjugates { -1.0 } else { 1.0 });
    macro_rules! run {
        ($dtypes:expr, $step:expr) => {{
            for row in 0..rows {
                let first = places.offset(plan.loops[1].step * row);
                // SAFETY: the caller's promise.
                unsafe { self::row::<T, FORM>($dtypes, first, $step, len, sign) };
            }
            return;
        }};
    }
    // The steps count real numbers of the source, the factors and the target.
    macro_rules! try_steps {
        ($form:expr, $($steps:expr),*) => {$({
            let [source, weights, target] = $steps.map(|step: isize| step * size_of::<T>() as isize);
            if FORM == $form && dtypes == [T::DTYPE; 3] && step == (Offsets { source, weights, target }) {
                run!([T::DTYPE; 3], Offsets { source, weights, target })
            }
        })*};
    }
    try_steps!(COPY, [1, 0, 1], [2, 0, 1], [2, 0, -1], [1, 0, 2], [-1, 0, 2]);
    try_steps!(PRODUCT, [2, 2, 2], [2, 0, 2]);
    try_steps!(REAL_PART, [2, 2, 1], [2, 2, -1], [2, 0, 1]);
    match dtypes {
        _ if T::DTYPE == DType::F64 || dtypes == [T::DTYPE; 3] => run!([T::DTYPE; 3], step),
        [DType::F16, DType::F16, DType::F16] => run!([DType::F16; 3], step),
        [DType::BF16, DType::BF16, DType::BF16] => run!([DType::BF16; 3], step),
        _ => run!(dtypes, step),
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
            write(target, at.target, 0, product.re);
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
