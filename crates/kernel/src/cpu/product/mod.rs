//! Matrix products and convolutions.
//!
//! Both are made of [`tiles`] of sums, which stay in registers. One factor of a tile is a *panel*:
//! a few columns of a matrix, packed row after row. The other is read where it lies, through a table
//! of offsets. The sums go to a *strip* of scratch memory, and are finished on their way out of it.
//! Where a row's terms are neighbours in memory, the [`direct`] products need no strip.
//!
//! The order of a sum depends only on its length, so no cut of the work changes a result.

mod ahead;
mod boxes;
mod convolution;
mod curve;
mod direct;
mod finish;
mod matrices;
mod panels;
mod patch;
mod plan;
mod tiles;
mod walk;

use std::any::Any;
use std::ops::Range;

pub use convolution::Convolution;
pub use curve::curve_before_addition;
pub(super) use curve::{CurveLoop, exp_below_zero, greater, zip};
use dftops_cpu::simd::{Real, Vector, WithVector};
use dftops_cpu::{Scratch, Simd};
pub use direct::HAS_DIRECT_PRODUCTS;
pub use finish::Finish;
pub(super) use matrices::run;
pub use matrices::{multiply_packed, pack_matrix, packed_matrix_len};
pub use walk::{Fill, Taps};

use super::portion;
use super::team::Team;
use crate::{DataType, Strided};

/// Waiting for its weights, a product with fewer rows takes as long as one with this many.
const MIN_BUSY_ROWS: usize = 12;

/// A tensor of `f32` that can be read.
pub struct Floats<'a> {
    span: &'a [f32],
    layout: Strided,
}

impl<'a> Floats<'a> {
    /// # Panics
    /// Unless `span` goes from the layout's lowest element to its highest.
    pub fn new(span: &'a [f32], layout: &Strided) -> Self {
        assert!(layout.dtype() == DataType::F32 && size_of_val(span) == layout.span_bytes().len());
        Self { span, layout: layout.clone().starting_at(0) }
    }

    /// The element at index zero.
    fn first(&self) -> *const f32 {
        self.span.as_ptr().wrapping_add(self.layout.offset_elems())
    }
}

/// The inner loops, compiled for an instruction set that this processor has.
struct Loops<T> {
    tiles: tiles::Tiles<T>,
    pack: unsafe fn(&panels::Packing<T>),
    finish: unsafe fn(&finish::Pass<T>),
    gather: Option<unsafe fn(&patch::Gathering<T>)>,
    direct: Option<direct::Direct<T>>,
}

impl<T: Real> Loops<T> {
    fn new(simd: Simd) -> Self {
        struct Choice<'a>(&'a mut dyn Any);

        impl WithVector for Choice<'_> {
            type Output = ();

            fn call<V: Vector>(self) {
                *self.0.downcast_mut().expect("the precision chose the type") = Some(Loops {
                    tiles: tiles::Tiles::new::<V>(),
                    pack: panels::pack::<V>,
                    finish: finish::pass::<V>,
                    gather: if const { convolves::<V>() } {
                        Some(patch::gather::<V>)
                    } else {
                        None
                    },
                    direct: direct::Direct::new::<V>(),
                });
            }
        }
        let mut loops = None::<Self>;
        simd.with_vector(T::DTYPE, Choice(&mut loops));
        loops.expect("it was just set")
    }
}

/// A convolution in `f64` is a plain product over windows, so its own loops are not compiled.
const fn convolves<V: Vector>() -> bool {
    size_of::<V::Real>() == 4
}

/// The first `count` lanes, or all if there are fewer. The others are zero.
#[inline(always)]
pub(super) unsafe fn load_some<V: Vector>(from: *const V::Real, count: usize) -> V {
    // SAFETY: the caller's numbers are readable.
    unsafe { if count < V::LANES { V::load_first(from, count) } else { V::load(from) } }
}

/// A thread's scratch memory, in parts of these lengths that start on cache lines.
fn scratch<T, const N: usize>(lens: [usize; N]) -> (Scratch, [*mut T; N]) {
    let sizes = lens.map(|len| (len * size_of::<T>()).next_multiple_of(64));
    let memory = Scratch::take(sizes.iter().sum()).expect("there is memory for a few panels");
    let mut end = memory.as_ptr();
    let starts = sizes.map(|size| {
        end = end.wrapping_add(size);
        end.wrapping_sub(size).cast()
    });
    (memory, starts)
}

/// Rows this far apart, an odd number of cache lines, spread over all the sets of a cache.
fn spread_pitch(len: usize) -> usize {
    (len.div_ceil(16) | 1) * 16
}

/// The length of the parts, up to `most`, that cut `total` most evenly.
fn even_len(total: usize, most: usize) -> usize {
    total.div_ceil(total.div_ceil(most).max(1)).max(1)
}

/// Ranges of `len` that cover `whole`. The last may be shorter.
fn parts(whole: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = whole.end;
    whole.step_by(len).map(move |start| start..end.min(start + len))
}
