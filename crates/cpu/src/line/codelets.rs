//! Loops over the generated straight-line transforms (see `generator/`).

use std::hint::black_box;
use std::mem::MaybeUninit;

use dftops_core::Kind;
use num_complex::Complex;

use super::Lines;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, Vector};

/// Transforms each of the lines, which have the codelet's length.
pub type Plain<V> = unsafe fn(&Lines<V>, &mut Prefetcher);

/// The same, after a product with the line's own `radix - 1` twiddles. Element 0 has none.
pub type Twiddled<V> = unsafe fn(&Lines<V>, *const Complex<<V as Vector>::Real>, &mut Prefetcher);

/// All its loads come before its first store, so it can work in place.
trait Codelet {
    /// The complex elements of a line.
    const ELEMENTS: usize;
    const INSTRUCTIONS: usize;

    unsafe fn apply<V: Vector, const TWIDDLES: usize>(line: Line<V, TWIDDLES>);
}

struct Radix<const N: usize>;
struct FromReal<const N: usize>;
struct ToReal<const N: usize>;

macro_rules! tables {
    ([$($radix:literal),*], [$($len:literal),*]) => {
        /// The length of each complex codelet, and its number of arithmetic instructions.
        pub const RADICES: &[(usize, usize)] = &[$(($radix, Radix::<$radix>::INSTRUCTIONS)),*];
        /// The same for the real ones.
        pub const REAL_LENGTHS: &[(usize, usize)] = &[$(($len, FromReal::<$len>::INSTRUCTIONS)),*];

        pub fn plain<V: Vector>(kind: Kind, len: usize) -> Plain<V> {
            match (kind, len) {
                $((Kind::ComplexToComplex, $radix) => untwiddled::<V, Radix<$radix>>,)*
                $((Kind::RealToComplex, $len) => untwiddled::<V, FromReal<$len>>,)*
                $((Kind::ComplexToReal, $len) => untwiddled::<V, ToReal<$len>>,)*
                _ => unreachable!("there is no codelet of length {len}"),
            }
        }

        pub fn twiddled<V: Vector>(radix: usize) -> Twiddled<V> {
            match radix {
                $($radix => each_line::<V, Radix<$radix>, { $radix - 1 }>,)*
                _ => unreachable!("there is no codelet of length {radix}"),
            }
        }
    };
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/codelets.rs"));
}
pub use generated::{RADICES, REAL_LENGTHS, plain, twiddled};

/// A codelet's way to its elements, which asks only for those of its own length.
struct Line<V: Vector, const TWIDDLES: usize> {
    lines: Lines<V>,
    twiddles: *const Complex<V::Real>,
}

impl<V: Vector, const TWIDDLES: usize> Line<V, TWIDDLES> {
    #[inline(always)]
    unsafe fn load(&self, j: usize) -> Cx<V> {
        // SAFETY: see the type.
        unsafe {
            let element = self.lines.from.element(j).read_unaligned();
            if TWIDDLES == 0 || j == 0 {
                return element;
            }
            let Cx { re, im } = element.mul(Cx::splat(self.twiddles.add(j - 1).read()));
            Cx { re: re.pin(), im: im.pin() }
        }
    }

    #[inline(always)]
    unsafe fn store_re(&self, k: usize, re: V) {
        // SAFETY: see the type.
        unsafe { self.lines.to.element(k).cast::<V>().write_unaligned(re) }
    }

    #[inline(always)]
    unsafe fn store_im(&self, k: usize, im: V) {
        // SAFETY: see the type.
        unsafe { self.lines.to.element(k).cast::<V>().add(1).write_unaligned(im) }
    }

    /// A real line has no gaps.
    #[inline(always)]
    unsafe fn load_sample(&self, j: usize) -> V {
        // SAFETY: see the type.
        unsafe { self.lines.from.start.cast::<V>().add(j).read() }
    }

    #[inline(always)]
    unsafe fn store_sample(&self, j: usize, sample: V) {
        // SAFETY: see the type.
        unsafe { self.lines.to.start.cast::<V>().add(j).write(sample) }
    }
}

unsafe fn untwiddled<V: Vector, C: Codelet>(lines: &Lines<V>, prefetcher: &mut Prefetcher) {
    // SAFETY: the contract is the same, and no twiddle is read.
    unsafe { each_line::<V, C, 0>(lines, std::ptr::null(), prefetcher) }
}

unsafe fn each_line<V: Vector, C: Codelet, const TWIDDLES: usize>(
    lines: &Lines<V>,
    twiddles: *const Complex<V::Real>,
    prefetcher: &mut Prefetcher,
) {
    // SAFETY: the caller's lines have the codelet's length, and each has its twiddles.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                // LLVM aligns the stack for a local, but not for spills, which then cost double.
                black_box(&mut MaybeUninit::<V>::uninit());
                let lines = *lines;
                for line in 0..lines.count {
                    let twiddles = twiddles.wrapping_add(line * TWIDDLES);
                    prefetcher.advance(C::ELEMENTS);
                    C::apply(Line::<V, TWIDDLES> { lines: lines.only(line), twiddles });
                }
            },
        );
    }
}
