//! Reads and writes stretches of a real vector of any dtype and stride.

use std::marker::PhantomData;

use crate::plan;
use crate::simd::{Real, Stored, Vector, WithStored};

type Read<T> = unsafe fn(*const u8, isize, T, &mut [T]);
type Write<T> = unsafe fn(*mut u8, isize, &[T]);

/// Its `unsafe` methods need the instruction set, and the row at `row` to have the stretch.
pub struct Row<T> {
    stride_bytes: isize,
    read: Read<T>,
    write: Write<T>,
}

impl<T: Real> Row<T> {
    pub fn new<W: Vector<Real = T>>(plan: plan::Row) -> Self {
        struct Choice<V>(isize, PhantomData<V>);

        impl<V: Vector> WithStored<V::Real> for Choice<V> {
            type Output = Row<V::Real>;

            fn call<S: Stored<V::Real>>(self) -> Row<V::Real> {
                Row { stride_bytes: self.0, read: read::<V, S>, write: write::<V, S> }
            }
        }
        T::with_stored(plan.element.dtype(), Choice::<W>(plan.stride_bytes, PhantomData))
    }

    pub fn at(&self, row: *const u8, index: usize) -> *const u8 {
        row.wrapping_offset((index as isize).wrapping_mul(self.stride_bytes))
    }

    /// `values[j] = row[first + j] * factor`
    pub unsafe fn read(&self, row: *const u8, first: usize, factor: T, values: &mut [T]) {
        // SAFETY: the contracts are the same.
        unsafe { (self.read)(self.at(row, first), self.stride_bytes, factor, values) }
    }

    /// `row[first + j] = values[j]`
    pub unsafe fn write(&self, row: *mut u8, first: usize, values: &[T]) {
        // SAFETY: the contracts are the same.
        unsafe { (self.write)(self.at(row, first).cast_mut(), self.stride_bytes, values) }
    }
}

unsafe fn read<V: Vector, S: Stored<V::Real>>(
    from: *const u8,
    stride_bytes: isize,
    factor: V::Real,
    values: &mut [V::Real],
) {
    let (from, vectorised) = (from.cast::<S>(), vectorised::<V, S>(stride_bytes, values.len()));
    // SAFETY: the row has a number for each value.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for j in (0..vectorised).step_by(V::LANES) {
                    S::load::<V>(from.add(j))
                        .mul(V::splat(factor))
                        .store(values.as_mut_ptr().add(j));
                }
                for (j, value) in values.iter_mut().enumerate().skip(vectorised) {
                    *value = (*from.byte_offset(j as isize * stride_bytes)).widen() * factor;
                }
            },
        );
    }
}

unsafe fn write<V: Vector, S: Stored<V::Real>>(
    to: *mut u8,
    stride_bytes: isize,
    values: &[V::Real],
) {
    let (to, vectorised) = (to.cast::<S>(), vectorised::<V, S>(stride_bytes, values.len()));
    // SAFETY: the row has a place for each value.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for j in (0..vectorised).step_by(V::LANES) {
                    S::store(V::load(values.as_ptr().add(j)), to.add(j));
                }
                for (j, &value) in values.iter().enumerate().skip(vectorised) {
                    *to.byte_offset(j as isize * stride_bytes) = S::narrow(value);
                }
            },
        );
    }
}

/// How many of `len` numbers can go a vector at a time.
fn vectorised<V: Vector, S>(stride_bytes: isize, len: usize) -> usize {
    if stride_bytes == size_of::<S>() as isize { len - len % V::LANES } else { 0 }
}
