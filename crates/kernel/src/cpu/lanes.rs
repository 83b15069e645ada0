//! Each operation as a loop over registers, for each type that values are computed in.

use half::{bf16, f16};

use super::{Isa, math};
use crate::{Binary, DataType, Unary};

pub(super) fn map<A: Copy, R>(isa: Isa, a: &[A], out: &mut [R], f: impl Fn(A) -> R) {
    isa.run(
        #[inline(always)]
        || {
            for (out, &a) in out.iter_mut().zip(a) {
                *out = f(a);
            }
        },
    );
}

pub(super) fn zip<A: Copy, R>(isa: Isa, a: &[A], b: &[A], out: &mut [R], f: impl Fn(A, A) -> R) {
    isa.run(
        #[inline(always)]
        || {
            for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *out = f(a, b);
            }
        },
    );
}

/// `i64`, `f32` or `f64`.
pub(super) trait Lane: bytemuck::Pod + PartialOrd + Send + Sync {
    fn from_f64(value: f64) -> Self;
    fn to_i64(self) -> i64;
    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    fn bits(self) -> u64;
    fn of_bits(bits: u64) -> Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn rem(self, other: Self) -> Self;
    fn pow(self, other: Self) -> Self;

    /// Any but `isnan`.
    fn unary(isa: Isa, op: Unary, a: &[Self], out: &mut [Self]);

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// In this form it compiles to a maximum and a blend. With one condition it becomes a masked
    /// store, which the next load of a running total has to wait for.
    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        let greater = if other > self { other } else { self };
        if other.is_nan() { Self::from_f64(f64::NAN) } else { greater }
    }

    #[inline(always)]
    fn least(self, other: Self) -> Self {
        let lesser = if other < self { other } else { self };
        if other.is_nan() { Self::from_f64(f64::NAN) } else { lesser }
    }
}

macro_rules! conversions {
    ($word:ty) => {
        #[inline(always)]
        fn bits(self) -> u64 {
            bytemuck::cast::<Self, $word>(self).into()
        }
        #[inline(always)]
        fn of_bits(bits: u64) -> Self {
            bytemuck::cast(bits as $word)
        }
        #[inline(always)]
        fn from_f64(value: f64) -> Self {
            value as Self
        }
        #[inline(always)]
        fn to_i64(self) -> i64 {
            self as i64
        }
        #[inline(always)]
        fn to_f32(self) -> f32 {
            self as f32
        }
        #[inline(always)]
        fn to_f64(self) -> f64 {
            self as f64
        }
    };
}

macro_rules! arithmetic {
    ($a:ident, $b:ident; $($name:ident = $value:expr),*) => {$(
        #[inline(always)]
        fn $name(self, $b: Self) -> Self {
            let $a = self;
            $value
        }
    )*};
}

impl Lane for i64 {
    conversions!(u64);
    arithmetic!(a, b;
        add = a.wrapping_add(b),
        sub = a.wrapping_sub(b),
        mul = a.wrapping_mul(b),
        div = if b == 0 { 0 } else { a.wrapping_div(b) },
        rem = a.checked_rem(b).unwrap_or(0),
        pow = whole_power(a, b)
    );

    fn unary(isa: Isa, op: Unary, a: &[Self], out: &mut [Self]) {
        match op {
            Unary::Neg => map(isa, a, out, Self::wrapping_neg),
            Unary::Abs => map(isa, a, out, Self::wrapping_abs),
            _ => unreachable!("a body has {op} only of floats"),
        }
    }
}

fn whole_power(base: i64, exponent: i64) -> i64 {
    let (mut power, mut square) = (i64::from(exponent >= 0 || matches!(base, -1 | 1)), base);
    let mut bits = exponent.unsigned_abs();
    while bits != 0 {
        power = power.wrapping_mul(if bits & 1 == 1 { square } else { 1 });
        (square, bits) = (square.wrapping_mul(square), bits >> 1);
    }
    power
}

macro_rules! float_lane {
    ($float:ty, $word:ty, $transcendental:ident) => {
        impl Lane for $float {
            conversions!($word);
            arithmetic!(a, b; add = a + b, sub = a - b, mul = a * b, div = a / b, rem = a % b, pow = a.powf(b));

            fn unary(isa: Isa, op: Unary, a: &[Self], out: &mut [Self]) {
                match op {
                    Unary::Neg => map(isa, a, out, |x| -x),
                    Unary::Abs => map(isa, a, out, Self::abs),
                    Unary::Sqrt => map(isa, a, out, Self::sqrt),
                    Unary::Floor => map(isa, a, out, Self::floor),
                    Unary::Ceil => map(isa, a, out, Self::ceil),
                    Unary::Round => map(isa, a, out, Self::round_ties_even),
                    _ => $transcendental(isa, op, a, out),
                }
            }
        }
    };
}
float_lane!(f32, u32, in_single_precision);
float_lane!(f64, u64, in_double_precision);

fn in_single_precision(isa: Isa, op: Unary, a: &[f32], out: &mut [f32]) {
    let has_vast_angle = || {
        isa.run(
            #[inline(always)]
            || a.iter().fold(false, |found, x| found | (x.abs() > math::MAX_ANGLE)),
        )
    };
    match op {
        Unary::Exp => map(isa, a, out, math::exp),
        Unary::Log => map(isa, a, out, math::log),
        Unary::Tanh => map(isa, a, out, math::tanh),
        Unary::Erf => map(isa, a, out, math::erf),
        Unary::Sin if !has_vast_angle() => map(isa, a, out, |x| math::turned_sine(x, 0)),
        Unary::Cos if !has_vast_angle() => map(isa, a, out, |x| math::turned_sine(x, 1)),
        _ => {
            let function = library_function(op);
            map(Isa::Baseline, a, out, |x| function(x.into()) as f32);
        }
    }
}

fn in_double_precision(_: Isa, op: Unary, a: &[f64], out: &mut [f64]) {
    map(Isa::Baseline, a, out, library_function(op));
}

fn library_function(op: Unary) -> fn(f64) -> f64 {
    match op {
        Unary::Exp => f64::exp,
        Unary::Log => f64::ln,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Atan => f64::atan,
        Unary::Tanh => f64::tanh,
        Unary::Erf => libm::erf,
        _ => unreachable!("{op} is not transcendental"),
    }
}

/// `out` is a register of the result's type.
pub(super) fn binary<T: Lane>(isa: Isa, op: Binary, a: &[T], b: &[T], out: &mut [u64]) {
    use bytemuck::cast_slice_mut as lanes;
    match op {
        Binary::Add => zip(isa, a, b, lanes(out), T::add),
        Binary::Sub => zip(isa, a, b, lanes(out), T::sub),
        Binary::Mul => zip(isa, a, b, lanes(out), T::mul),
        Binary::Div => zip(isa, a, b, lanes(out), T::div),
        Binary::Rem => zip(Isa::Baseline, a, b, lanes(out), T::rem),
        Binary::Pow => zip(Isa::Baseline, a, b, lanes(out), T::pow),
        Binary::Max => zip(isa, a, b, lanes(out), T::greatest),
        Binary::Min => zip(isa, a, b, lanes(out), T::least),
        Binary::Equal => zip(isa, a, b, out, |a, b| (a == b).into()),
        Binary::Less => zip(isa, a, b, out, |a, b| (a < b).into()),
        Binary::LessEqual => zip(isa, a, b, out, |a, b| (a <= b).into()),
        _ => unreachable!("a body has no {op}"),
    }
}

pub(super) fn select<T: Lane>(isa: Isa, condition: &[i64], yes: &[T], no: &[T], out: &mut [T]) {
    isa.run(
        #[inline(always)]
        || {
            for (((out, &condition), &yes), &no) in out.iter_mut().zip(condition).zip(yes).zip(no) {
                // A branch here becomes a gather from two addresses, which is many times slower.
                let mask = u64::from(condition != 0).wrapping_neg();
                *out = T::of_bits(yes.bits() & mask | no.bits() & !mask);
            }
        },
    );
}

/// `out` is a register of what `dtype` is computed in.
pub(super) fn cast<T: Lane>(isa: Isa, dtype: DataType, a: &[T], out: &mut [u64]) {
    use bytemuck::cast_slice_mut as lanes;
    let spare = 64 - 8 * dtype.size_bytes();
    match dtype {
        DataType::Bool => map(isa, a, out, |x| (x != T::zeroed()).into()),
        DataType::F16 => {
            map(isa, a, lanes(out), |x| f16::from_f32_const(x.to_f32()).to_f32_const())
        }
        DataType::BF16 => map(isa, a, lanes(out), |x| bf16::from_f32(x.to_f32()).to_f32()),
        DataType::F32 => map(isa, a, lanes(out), T::to_f32),
        DataType::F64 => map(isa, a, lanes(out), T::to_f64),
        DataType::U8 | DataType::U16 | DataType::U32 => {
            map(isa, a, out, |x| (x.to_i64() as u64) << spare >> spare);
        }
        _ => map(isa, a, lanes(out), |x| x.to_i64() << spare >> spare),
    }
}
