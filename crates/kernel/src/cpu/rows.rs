//! The softmax and the normalisation of dense rows of `f32`, each in one visit to a row.

use dftops_core::DType;
use dftops_cpu::Engine;
use dftops_cpu::simd::{Real, Vector, WithVector};

use super::product::{exp_below_zero, greater, load_some, zip};
use super::share;

/// Either takes about as long as this many elementwise steps.
const STEPS: usize = 6;
/// A sum is made of partial sums of this many vectors, which keeps its digits.
const PARTIAL_VECTORS: usize = 16;

#[derive(Clone, Copy)]
pub enum RowKernel<'a> {
    Softmax,
    /// (x - mean) / sqrt(variance + epsilon) * scale + shift, with a scale and a shift for each column.
    Normalise {
        scale: &'a [f32],
        shift: Option<&'a [f32]>,
        epsilon: f32,
    },
}

impl RowKernel<'_> {
    /// Does each row of `len` elements, which is not 0.
    pub fn run(self, input: &[f32], len: usize, output: &mut [f32], engine: Engine) {
        assert!(input.len() == output.len() && input.len().is_multiple_of(len));
        if let Self::Normalise { scale, shift, .. } = self {
            assert!(scale.len() == len && shift.is_none_or(|shift| shift.len() == len));
        }
        let to = output.as_mut_ptr().expose_provenance();
        share(engine.threads, input.len() / len, input.len().saturating_mul(STEPS), &|rows| {
            let to =
                std::ptr::with_exposed_provenance_mut::<f32>(to).wrapping_add(rows.start * len);
            let input = &input[rows.start * len..rows.end * len];
            engine.simd.with_vector(DType::F32, Rows { kernel: self, input, len, to });
        });
    }
}

/// One thread's rows. It alone writes as many at `to`.
struct Rows<'a> {
    kernel: RowKernel<'a>,
    input: &'a [f32],
    len: usize,
    to: *mut f32,
}

impl WithVector for Rows<'_> {
    type Output = ();

    fn call<V: Vector>(self) {
        if const { size_of::<V::Real>() == 4 } {
            // SAFETY: the processor has the instruction set, and `run` checked the lengths.
            unsafe {
                V::enabled(
                    #[inline(always)]
                    || {
                        for (number, row) in self.input.chunks_exact(self.len).enumerate() {
                            let to = self.to.add(number * self.len).cast();
                            let row = Row::<V> { from: row.as_ptr().cast(), to, len: self.len };
                            match self.kernel {
                                RowKernel::Softmax => row.softmax(),
                                RowKernel::Normalise { scale, shift, epsilon } => {
                                    row.normalise(scale, shift, epsilon);
                                }
                            }
                        }
                    },
                );
            }
        }
    }
}

/// Each method needs the instruction set, and `len` numbers to read and to write.
struct Row<V: Vector> {
    from: *const V::Real,
    to: *mut V::Real,
    len: usize,
}

impl<V: Vector> Row<V> {
    #[inline(always)]
    unsafe fn softmax(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            let lowest = V::constant(f64::NEG_INFINITY);
            let mut largest = lowest;
            self.each_vector(
                #[inline(always)]
                |at, count| largest = greater(self.load_or(at, count, lowest), largest),
            );
            let largest = across_lanes(largest, greater);
            // A NaN is passed over there, but reaches this sum.
            let total = self.sum(
                #[inline(always)]
                |at, count| {
                    let weight = exp_below_zero(self.load_or(at, count, lowest).sub(largest));
                    self.store(weight, at, count);
                    weight
                },
            );
            let gain = zip(total, total, |total, _| 1.0 / total);
            self.each_vector(
                #[inline(always)]
                |at, count| self.store(load_some::<V>(self.to.add(at), count).mul(gain), at, count),
            );
        }
    }

    /// Two passes lose no digits to a large mean.
    #[inline(always)]
    unsafe fn normalise(&self, scale: &[f32], shift: Option<&[f32]>, epsilon: f32) {
        // SAFETY: the caller's promise, and `run` checked the scale and the shift.
        unsafe {
            let len = V::splat(V::Real::round_from(self.len as f64));
            let mean = zip(
                self.sum(
                    #[inline(always)]
                    |at, count| load_some::<V>(self.from.add(at), count),
                ),
                len,
                |sum, len| sum / len,
            );
            let squares = self.sum(
                #[inline(always)]
                |at, count| {
                    let deviation = self.load_or(at, count, mean).sub(mean);
                    deviation.mul(deviation)
                },
            );
            let precision = zip(squares, len, |sum, len| 1.0 / (sum / len + epsilon).sqrt());
            self.each_vector(
                #[inline(always)]
                |at, count| {
                    let mut value =
                        load_some::<V>(self.from.add(at), count).sub(mean).mul(precision);
                    value = value.mul(load_some(scale.as_ptr().add(at).cast(), count));
                    if let Some(shift) = shift {
                        value = value.add(load_some(shift.as_ptr().add(at).cast(), count));
                    }
                    self.store(value, at, count);
                },
            );
        }
    }

    /// Gives `work` the place of each vector, and how many of its lanes lie in the row.
    #[inline(always)]
    fn each_vector(&self, mut work: impl FnMut(usize, usize)) {
        let rest = self.len % V::LANES;
        for number in 0..self.len / V::LANES {
            work(number * V::LANES, V::LANES);
        }
        if rest > 0 {
            work(self.len - rest, rest);
        }
    }

    /// The sum of all the lanes of all the terms, in each lane.
    #[inline(always)]
    unsafe fn sum(&self, term: impl Fn(usize, usize) -> V) -> V {
        // SAFETY: the caller's promise.
        let zero = unsafe { V::constant(0.0) };
        let (mut total, mut partial) = (zero, zero);
        self.each_vector(
            #[inline(always)]
            |at, count| {
                if at.is_multiple_of(PARTIAL_VECTORS * V::LANES) {
                    (total, partial) = (total.add(partial), zero);
                }
                partial = partial.add(term(at, count));
            },
        );
        across_lanes(total.add(partial), V::add)
    }

    /// With `filler` in the lanes after the first `count`.
    #[inline(always)]
    unsafe fn load_or(&self, at: usize, count: usize, filler: V) -> V {
        const ONES: [f32; 16] = [f32::from_bits(u32::MAX); 16];
        // SAFETY: the caller's promise.
        unsafe {
            let values = load_some::<V>(self.from.add(at), count);
            if count == V::LANES {
                return values;
            }
            let is_kept = V::load_first(ONES.as_ptr().cast(), count);
            let spare =
                zip(filler, is_kept, |x, mask| f32::from_bits(x.to_bits() & !mask.to_bits()));
            values.add(spare)
        }
    }

    #[inline(always)]
    unsafe fn store(&self, value: V, at: usize, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match count < V::LANES {
                true => value.store_first(self.to.add(at), count),
                false => value.store(self.to.add(at)),
            }
        }
    }
}

#[inline(always)]
fn across_lanes<V: Vector>(mut value: V, join: impl Fn(V, V) -> V) -> V {
    for _ in 0..V::LANES.ilog2() {
        let [even, odd] = value.unzip(value);
        value = join(even, odd);
    }
    value
}
