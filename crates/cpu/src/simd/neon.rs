//! NEON, which every AArch64 processor has.

use std::arch::aarch64::*;

use super::{Vector, intrinsics, pin};

macro_rules! vector {
    (
        $name:ident($register:ty) = [$real:ty; $lanes:literal], $pin:ident,
        $splat:path, $load:path, $store:path, $add:path, $sub:path, $mul:path, $fma:path, $fms:path,
        [$zip1:path, $zip2:path], [$uzp1:path, $uzp2:path], $reverse:expr
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($register);

        pin!($pin, $register, vreg, "neon", "/* {:v} */");

        impl Vector for $name {
            type Narrow = Self;

            intrinsics! {
                [$real; $lanes], "neon", $splat, $load, $store,
                add(other) = $add,
                sub(other) = $sub,
                mul(other) = $mul,
                mul_add(factor, addend) = |a, b, addend| $fma(addend, a, b),
                neg_mul_add(factor, addend) = |a, b, addend| $fms(addend, a, b),
                reverse() = $reverse,
                pin() = $pin,
            }

            #[inline(always)]
            fn zip(self, other: Self) -> [Self; 2] {
                // SAFETY: `self` is proof of the instruction set.
                unsafe { [Self($zip1(self.0, other.0)), Self($zip2(self.0, other.0))] }
            }

            #[inline(always)]
            fn unzip(self, other: Self) -> [Self; 2] {
                // SAFETY: `self` is proof of the instruction set.
                unsafe { [Self($uzp1(self.0, other.0)), Self($uzp2(self.0, other.0))] }
            }
        }
    };
}

vector! {
    F32(float32x4_t) = [f32; 4], pin_f32,
    vdupq_n_f32, vld1q_f32, vst1q_f32, vaddq_f32, vsubq_f32, vmulq_f32, vfmaq_f32, vfmsq_f32,
    [vzip1q_f32, vzip2q_f32], [vuzp1q_f32, vuzp2q_f32], |a| vrev64q_f32(vextq_f32::<2>(a, a))
}

vector! {
    F64(float64x2_t) = [f64; 2], pin_f64,
    vdupq_n_f64, vld1q_f64, vst1q_f64, vaddq_f64, vsubq_f64, vmulq_f64, vfmaq_f64, vfmsq_f64,
    [vzip1q_f64, vzip2q_f64], [vuzp1q_f64, vuzp2q_f64], |a| vextq_f64::<1>(a, a)
}
