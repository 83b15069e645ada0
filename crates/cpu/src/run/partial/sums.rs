//! Runs a [`plan::Sums`], as products of each part of the quads with a table of cosines or sines.

use std::ops::Range;

use dftops_core::roots::Roots;

use crate::plan;
use crate::prefetch::Prefetcher;
use crate::simd::{Real, Vector, walk};

/// Longer sums are done in pieces, which keeps their rounding errors small.
const MAX_TERMS: usize = 40;
/// The terms between two reports to the prefetcher.
const REPORTED_TERMS: usize = 10;
/// The most sums that are worked out together. More would not save loads that count.
const MAX_HEIGHT: usize = 9;

/// Two vectors, which share each load from the table.
pub type Pair<V> = [V; 2];

/// Evenly spaced pairs of samples.
#[derive(Clone, Copy)]
pub struct Strip<T> {
    pub first: *mut T,
    pub stride_bytes: isize,
}

/// Its `unsafe` methods need the instruction set, a strip of its length, and room for its quads.
pub struct Sums<T> {
    len: usize,
    sample_quads: usize,
    blocks: Vec<Block>,
    /// For each block, each of its terms and each of its sums.
    table: Vec<T>,
    /// On the samples.
    factor: T,
}

/// Sums that are worked out in registers. Its terms are four pairs apart, and so are its sums.
struct Block {
    from: usize,
    terms: usize,
    to: usize,
    height: usize,
    /// Whether it adds to the sums of an earlier block.
    goes_on: bool,
}

/// `all` in as few equal pieces as have no more than `most`.
fn pieces(all: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let count = all.len().div_ceil(most);
    let edge = move |piece| all.start + piece * all.len() / count;
    (0..count).map(move |piece| edge(piece)..edge(piece + 1))
}

impl<T: Real> Sums<T> {
    /// `gain` multiplies each bin.
    #[inline(never)]
    pub fn new(
        plan: &plan::Partial,
        sums: plan::Sums,
        factor: f64,
        gain: &dyn Fn(usize) -> f64,
    ) -> Self {
        let (len, sample_quads, roots) = (sums.len, sums.sample_quads(), Roots::new(sums.len));
        let (mut blocks, mut table) = (Vec::new(), Vec::new());
        for part in 0..4 {
            // Bin 0 has no imaginary part.
            let bin_quads = usize::from(part == 1)..(sums.bins + 1 - part / 2) / 2;
            let (all_terms, results) = if plan.has_real_source {
                (0..sample_quads, bin_quads)
            } else {
                (bin_quads, 0..sample_quads)
            };
            // A sum of no terms must still be written.
            let term_pieces =
                || pieces(all_terms.clone(), MAX_TERMS).chain(all_terms.is_empty().then_some(0..0));
            for results in pieces(results, MAX_HEIGHT.min(plan.machine.registers / 2 - 2)) {
                for (number, terms) in term_pieces().enumerate() {
                    let [from, to] = [terms.start, results.start].map(|quad| 4 * quad + part);
                    blocks.push(Block {
                        from,
                        terms: terms.len(),
                        to,
                        height: results.len(),
                        goes_on: number > 0,
                    });
                    for (term, result) in
                        terms.flat_map(|term| results.clone().map(move |result| (term, result)))
                    {
                        let (j, quad) =
                            if plan.has_real_source { (term, result) } else { (result, term) };
                        let bin = 2 * quad + part / 2;
                        let root = roots.get(j * bin % len) * gain(bin);
                        table.push(T::round_from([root.re, root.im][part % 2]));
                    }
                }
            }
        }
        Self { len, sample_quads, blocks, table, factor: T::round_from(factor) }
    }

    /// A visit is about eight products of vectors.
    pub fn visits(&self) -> usize {
        self.blocks
            .iter()
            .map(|block| block.terms.div_ceil(REPORTED_TERMS) * 2 * block.height)
            .sum()
    }

    /// The samples of a quad. An odd length has only the first two.
    #[inline(always)]
    fn rows(&self, strip: Strip<T>, j: usize) -> [*mut T; 4] {
        let row = |row: usize| strip.first.wrapping_byte_offset(row as isize * strip.stride_bytes);
        [
            row(j),
            row(if j == 0 { 0 } else { self.len - j }),
            row(self.len / 2 + j),
            row(self.len / 2 - j),
        ]
    }

    /// Each bin has a pair of real parts and a pair of imaginary ones. The second pair is not written.
    pub unsafe fn to_bins<V: Vector<Real = T>>(
        &self,
        strip: Strip<T>,
        quads: *mut Pair<V>,
        bins: *mut Pair<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (whole, is_even) = (V::splat(self.factor), self.len.is_multiple_of(2));
                    let half = whole.mul(V::constant(0.5));
                    for j in 0..self.sample_quads {
                        // These quads have each of their samples twice.
                        let factor = if j == 0 || 4 * j == self.len { half } else { whole };
                        let ([a, b, c, d], quad) = (self.rows(strip, j), quads.add(4 * j));
                        for side in 0..2 {
                            let at = side * V::LANES;
                            let (a, b) = (V::load(a.add(at)).mul(factor), V::load(b.add(at)).pin());
                            let (sum, difference) =
                                (b.mul_add(factor, a), b.neg_mul_add(factor, a));
                            let parts = if is_even {
                                let (c, d) =
                                    (V::load(c.add(at)).mul(factor), V::load(d.add(at)).pin());
                                let (far_sum, far_difference) =
                                    (d.mul_add(factor, c), d.neg_mul_add(factor, c));
                                [
                                    sum.add(far_sum),
                                    difference.add(far_difference),
                                    sum.sub(far_sum),
                                    difference.sub(far_difference),
                                ]
                            } else {
                                [sum, difference, sum, difference]
                            };
                            for (part, value) in parts.into_iter().enumerate() {
                                (*quad.add(part))[side] = value;
                            }
                        }
                    }
                },
            );
            self.multiply(quads, bins, prefetcher);
        }
    }

    pub unsafe fn to_samples<V: Vector<Real = T>>(
        &self,
        bins: *const Pair<V>,
        quads: *mut Pair<V>,
        strip: Strip<T>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: see the type.
        unsafe {
            self.multiply(bins, quads, prefetcher);
            V::enabled(
                #[inline(always)]
                move || {
                    // Adding +0 keeps the samples of silence from being -0.
                    let (factor, zero, is_even) =
                        (V::splat(self.factor), V::constant(0.0), self.len.is_multiple_of(2));
                    for j in 0..self.sample_quads {
                        let [a, b, c, d] = self.rows(strip, j);
                        let [even_cos, even_sin, odd_cos, odd_sin] =
                            *quads.add(4 * j).cast::<[Pair<V>; 4]>();
                        for side in 0..2 {
                            let at = side * V::LANES;
                            let cos = even_cos[side].add(odd_cos[side]).mul_add(factor, zero);
                            let sin = even_sin[side].add(odd_sin[side]);
                            sin.mul_add(factor, cos).store(a.add(at));
                            sin.neg_mul_add(factor, cos).store(b.add(at));
                            if is_even {
                                let cos = even_cos[side].sub(odd_cos[side]).mul_add(factor, zero);
                                let sin = even_sin[side].sub(odd_sin[side]);
                                sin.mul_add(factor, cos).store(c.add(at));
                                sin.neg_mul_add(factor, cos).store(d.add(at));
                            }
                        }
                    }
                },
            );
        }
    }

    unsafe fn multiply<V: Vector<Real = T>>(
        &self,
        from: *const Pair<V>,
        to: *mut Pair<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the table has each block's factors, and the caller has the quads.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut table = self.table.as_ptr();
                    for block in &self.blocks {
                        let ends = (from.add(block.from), table, to.add(block.to));
                        match block.height {
                            1 => block.run::<V, 1>(ends, prefetcher),
                            2 => block.run::<V, 2>(ends, prefetcher),
                            3 => block.run::<V, 3>(ends, prefetcher),
                            4 => block.run::<V, 4>(ends, prefetcher),
                            5 => block.run::<V, 5>(ends, prefetcher),
                            6 => block.run::<V, 6>(ends, prefetcher),
                            7 => block.run::<V, 7>(ends, prefetcher),
                            8 => block.run::<V, 8>(ends, prefetcher),
                            _ => block.run::<V, MAX_HEIGHT>(ends, prefetcher),
                        }
                        table = table.add(block.height * block.terms);
                    }
                },
            );
        }
    }
}

impl Block {
    #[inline(always)]
    unsafe fn run<V: Vector, const HEIGHT: usize>(
        &self,
        (from, table, to): (*const Pair<V>, *const V::Real, *mut Pair<V>),
        prefetcher: &mut Prefetcher,
    ) {
        let (mut from, mut table) = (walk(from.cast_mut(), 4), walk(table.cast_mut(), HEIGHT));
        // SAFETY: the caller has the instruction set, the terms with their factors, and the sums.
        unsafe {
            let mut sums = [[V::constant(0.0); 2]; HEIGHT];
            let mut left = self.terms;
            while left > 0 {
                prefetcher.advance(2 * HEIGHT);
                let terms = left.min(REPORTED_TERMS);
                left -= terms;
                for _ in 0..terms {
                    let ([first, second], factors) = (*from(), table());
                    for (row, sum) in sums.iter_mut().enumerate() {
                        let factor = V::splat(*factors.add(row));
                        *sum = [
                            first.mul_add(factor, sum[0]).pin(),
                            second.mul_add(factor, sum[1]).pin(),
                        ];
                    }
                }
            }
            if self.goes_on {
                for (row, sum) in sums.iter_mut().enumerate() {
                    let before = *to.add(4 * row);
                    *sum = [sum[0].add(before[0]), sum[1].add(before[1])];
                }
            }
            for (row, &sum) in sums.iter().enumerate() {
                *to.add(4 * row) = sum;
            }
        }
    }
}
