//! `ThinMatMul`: a batch of matrix products with few rows, each with weights of its own.
//!
//! The host's `MatMul` first copies each matrix of weights, which then takes most of its time.

use std::sync::Mutex;

use dftops_core::DType;
use dftops_cpu::simd::{MAX_LANES, Vector, WithVector};
use dftops_cpu::{Simd, Threads};

use crate::host::{Context, Failure, Result};

const TILE_ROWS: usize = 4;
/// The multiply-adds that repay a task: a few microseconds' worth.
const TASK_PRODUCTS: usize = 1 << 19;

#[derive(Clone, Copy)]
struct Sizes {
    rows: usize,
    inner: usize,
    columns: usize,
}

/// Each slice holds the same number of whole matrices, and none is empty.
struct Products<'a> {
    sizes: Sizes,
    data: &'a [u8],
    weights: &'a [u8],
    results: &'a mut [u8],
}

pub fn run(context: &Context) -> Result<()> {
    let misfit = || Failure::invalid("its inputs are not matrices that fit each other");
    let inputs = context.inputs()?;
    let [data, weights] = &inputs[..] else { return Err(misfit()) };
    let (batch, &[rows, inner]) = data.shape.split_last_chunk().ok_or_else(misfit)?;
    let (&columns, _) = weights.shape.split_last().ok_or_else(misfit)?;
    let are_floats = inputs.iter().all(|input| input.element == DType::F32.into());
    if !are_floats
        || weights.shape != [batch, &[inner, columns]].concat()
        || inner == 0
        || columns < MAX_LANES
    {
        return Err(misfit());
    }
    let (simd, sizes) = (Simd::in_use()?, Sizes { rows, inner, columns });
    context.write(&[batch, &[rows, columns]].concat(), &inputs, |inputs, results| {
        let count = TASK_PRODUCTS.div_ceil((rows * columns).saturating_mul(inner));
        let [data, weights, each] = [rows * inner, inner * columns, rows * columns]
            .map(|len| count * len * size_of::<f32>());
        let shares = inputs[0].chunks(data).zip(inputs[1].chunks(weights));
        let tasks = shares.len();
        let shares = Mutex::new(shares.zip(results.chunks_mut(each)));
        context.for_each(tasks, &|_| {
            let share = shares.lock().ok().and_then(|mut shares| shares.next());
            if let Some(((data, weights), results)) = share {
                simd.with_vector(DType::F32, Products { sizes, data, weights, results });
            }
        });
        Ok(())
    })
}

impl WithVector for Products<'_> {
    type Output = ();

    fn call<V: Vector>(self) {
        let Sizes { rows, inner, columns } = self.sizes;
        let [data, weights]: [&[V::Real]; 2] = [self.data, self.weights].map(bytemuck::cast_slice);
        let results = bytemuck::cast_slice_mut(self.results).chunks_exact_mut(rows * columns);
        let operands = data.chunks_exact(rows * inner).zip(weights.chunks_exact(inner * columns));
        for ((data, weights), result) in operands.zip(results) {
            // SAFETY: the processor has the instruction set, and these are whole matrices.
            unsafe {
                // Only the widest vectors have registers enough for the wider tile.
                if V::LANES == MAX_LANES {
                    multiply::<V, 4>(self.sizes, data, weights, result);
                } else {
                    multiply::<V, 2>(self.sizes, data, weights, result);
                }
            }
        }
    }
}

/// The places of a tile's rows or vectors. Those beyond `0..=last` repeat the last one's work.
#[inline(always)]
fn places<const N: usize>(first: usize, step: usize, last: usize) -> [usize; N] {
    std::array::from_fn(|index| (first + index * step).min(last))
}

unsafe fn multiply<V: Vector, const VECTORS: usize>(
    Sizes { rows, inner, columns }: Sizes,
    data: &[V::Real],
    weights: &[V::Real],
    result: &mut [V::Real],
) {
    // SAFETY: the caller's promise. A row has at least one vector, and every place is within it.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for first_row in (0..rows).step_by(TILE_ROWS) {
                    let rows: [_; TILE_ROWS] = places(first_row, 1, rows - 1);
                    for first in (0..columns).step_by(VECTORS * V::LANES) {
                        let vectors: [_; VECTORS] = places(first, V::LANES, columns - V::LANES);
                        let mut sums = [[V::constant(0.0); VECTORS]; TILE_ROWS];
                        for term in 0..inner {
                            let weights = weights.as_ptr().add(term * columns);
                            for (sums, row) in sums.iter_mut().zip(rows) {
                                let factor = V::splat(*data.get_unchecked(row * inner + term));
                                for (sum, column) in sums.iter_mut().zip(vectors) {
                                    *sum = factor.mul_add(V::load(weights.add(column)), *sum);
                                }
                            }
                        }
                        for (sums, row) in sums.iter().zip(rows) {
                            for (sum, column) in sums.iter().zip(vectors) {
                                sum.store(result.as_mut_ptr().add(row * columns + column));
                            }
                        }
                    }
                }
            },
        );
    }
}
