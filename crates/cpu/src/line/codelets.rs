//! Loops over the generated straight-line transforms (see `generator/`).

use std::hint::black_box;
use std::mem::MaybeUninit;

use dftops_core::Kind;
use num_complex::Complex;

use super::Lines;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, MAX_LANES, Vector};

/// Transforms each of the lines, which have the codelet's length.
pub type Plain<V> = unsafe fn(&Lines<V>, &mut Prefetcher);

/// The same, after a product with the line's own `radix - 1` twiddles. Element 0 has none.
pub type Twiddled<V> = unsafe fn(&Lines<V>, *const Complex<<V as Vector>::Real>, &mut Prefetcher);

/// All its loads come before its first store, so it can work in place.
trait Codelet {
    /// The complex elements of a line.
    const ELEMENTS: usize;
    const INSTRUCTIONS: usize;

    unsafe fn apply<V: Vector>(line: &mut impl Elements<V>);
}

/// A codelet's way to its elements. It asks only for those of its own length.
trait Elements<V: Vector> {
    unsafe fn load(&self, j: usize) -> Cx<V>;
    unsafe fn store_re(&mut self, k: usize, re: V);
    unsafe fn store_im(&mut self, k: usize, im: V);

    /// Real samples lie two to an element.
    #[inline(always)]
    unsafe fn load_sample(&self, j: usize) -> V {
        // SAFETY: the contracts are the same.
        let Cx { re, im } = unsafe { self.load(j / 2) };
        [re, im][j % 2]
    }

    #[inline(always)]
    unsafe fn store_sample(&mut self, j: usize, sample: V) {
        // SAFETY: the contracts are the same.
        unsafe { [Self::store_re, Self::store_im][j % 2](self, j / 2, sample) }
    }
}

struct Radix<const N: usize>;
struct FromReal<const N: usize>;
struct ToReal<const N: usize>;

macro_rules! tables {
    ([$($radix:literal),*], [$($prime:literal),*], [$($parting:literal),*], [$($len:literal),*]) => {
        /// The length of each complex codelet, and its number of arithmetic instructions.
        pub const RADICES: &[(usize, usize)] = &[$(($radix, Radix::<$radix>::INSTRUCTIONS)),*];
        /// The same for those that take no twiddles.
        pub const PRIMES: &[(usize, usize)] = &[$(($prime, Radix::<$prime>::INSTRUCTIONS)),*];
        /// The same for the real ones.
        pub const REAL_LENGTHS: &[(usize, usize)] = &[$(($len, FromReal::<$len>::INSTRUCTIONS)),*];

        pub const PARTING_RADICES: &[usize] = &[$($parting),*];

        pub fn plain<V: Vector>(kind: Kind, len: usize) -> Plain<V> {
            match (kind, len) {
                $((Kind::ComplexToComplex, $radix) => untwiddled::<V, Radix<$radix>>,)*
                $((Kind::ComplexToComplex, $prime) => untwiddled::<V, Radix<$prime>>,)*
                $((Kind::RealToComplex, $len) => untwiddled::<V, FromReal<$len>>,)*
                $((Kind::ComplexToReal, $len) => untwiddled::<V, ToReal<$len>>,)*
                _ => unreachable!("there is no codelet of length {len}"),
            }
        }

        pub fn twiddled<V: Vector>(radix: usize) -> Twiddled<V> {
            match radix {
                $($radix => each_line::<V, Radix<$radix>, { $radix - 1 }, false>,)*
                _ => unreachable!("there is no codelet of length {radix}"),
            }
        }

        /// It reads interleaved complex numbers. Its one twiddle has the factors of their parts.
        pub fn parting<V: Vector>(radix: usize) -> Twiddled<V> {
            match radix {
                $($parting => each_line::<V, Radix<$parting>, 0, true>,)*
                _ => unreachable!("there is no parting codelet of length {radix}"),
            }
        }
    };
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/codelets.rs"));
}
pub use generated::{PARTING_RADICES, PRIMES, RADICES, REAL_LENGTHS, parting, plain, twiddled};

/// Its methods need a line of the codelet's length, and its twiddles.
struct Line<V: Vector, const TWIDDLES: usize, const PARTS: bool> {
    lines: Lines<V>,
    twiddles: *const Complex<V::Real>,
}

impl<V: Vector, const TWIDDLES: usize, const PARTS: bool> Elements<V> for Line<V, TWIDDLES, PARTS> {
    #[inline(always)]
    unsafe fn load(&self, j: usize) -> Cx<V> {
        // SAFETY: see the type.
        unsafe {
            let element = self.lines.from.element(j).read_unaligned();
            let Cx { re, im } = if PARTS {
                let [re, im] = element.re.unzip(element.im);
                Cx { re, im }.scale_parts(Cx::splat(self.twiddles.read()))
            } else if TWIDDLES > 0 && j > 0 {
                element.mul(Cx::splat(self.twiddles.add(j - 1).read()))
            } else {
                return element;
            };
            Cx { re: re.pin(), im: im.pin() }
        }
    }

    #[inline(always)]
    unsafe fn store_re(&mut self, k: usize, re: V) {
        // SAFETY: see the type.
        unsafe { self.lines.to.element(k).cast::<V>().write_unaligned(re) }
    }

    #[inline(always)]
    unsafe fn store_im(&mut self, k: usize, im: V) {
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
    unsafe fn store_sample(&mut self, j: usize, sample: V) {
        // SAFETY: see the type.
        unsafe { self.lines.to.start.cast::<V>().add(j).write(sample) }
    }
}

/// Elements that closures give and take.
struct Inlined<V, L, S> {
    load: L,
    store: S,
    /// The part of each bin that came first.
    waiting: [Option<V>; MAX_LANES],
}

impl<V: Vector, L: Fn(usize) -> Cx<V>, S: Fn(usize, Cx<V>)> Elements<V> for Inlined<V, L, S> {
    #[inline(always)]
    unsafe fn load(&self, j: usize) -> Cx<V> {
        let Cx { re, im } = (self.load)(j);
        Cx { re: re.pin(), im: im.pin() }
    }

    #[inline(always)]
    unsafe fn store_re(&mut self, k: usize, re: V) {
        if let Some(im) = self.waiting[k].replace(re) {
            (self.store)(k, Cx { re, im });
        }
    }

    #[inline(always)]
    unsafe fn store_im(&mut self, k: usize, im: V) {
        if let Some(re) = self.waiting[k].replace(im) {
            (self.store)(k, Cx { re, im });
        }
    }
}

/// The codelet whose length is the number of lanes, as a part of the caller's own loop.
///
/// # Safety
/// The processor has the instruction set of `V`.
#[inline(always)]
pub unsafe fn of_lanes<V: Vector>(load: impl Fn(usize) -> Cx<V>, store: impl Fn(usize, Cx<V>)) {
    let line = &mut Inlined { load, store, waiting: [None; MAX_LANES] };
    // SAFETY: the closures are safe to call.
    unsafe {
        match V::LANES {
            2 => Radix::<2>::apply(line),
            4 => Radix::<4>::apply(line),
            8 => Radix::<8>::apply(line),
            _ => Radix::<MAX_LANES>::apply(line),
        }
    }
}

unsafe fn untwiddled<V: Vector, C: Codelet>(lines: &Lines<V>, prefetcher: &mut Prefetcher) {
    // SAFETY: the contract is the same, and no twiddle is read.
    unsafe { each_line::<V, C, 0, false>(lines, std::ptr::null(), prefetcher) }
}

unsafe fn each_line<V: Vector, C: Codelet, const TWIDDLES: usize, const PARTS: bool>(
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
                let (count, mut line) =
                    (lines.count, Line::<V, TWIDDLES, PARTS> { lines: *lines, twiddles });
                for turn in 0..count {
                    prefetcher.advance_in_loop::<V>(turn, count, C::ELEMENTS);
                    C::apply(&mut line);
                    line = Line {
                        lines: line.lines.only(1),
                        twiddles: line.twiddles.wrapping_add(TWIDDLES),
                    };
                }
            },
        );
    }
}
