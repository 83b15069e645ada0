//! Complex numbers in the lanes of two vectors.

use num_complex::Complex;

use super::Vector;

/// One complex number in each lane.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cx<V> {
    pub re: V,
    pub im: V,
}

impl<V: Vector> Cx<V> {
    /// # Safety
    /// As [`Vector::splat`].
    #[inline(always)]
    pub unsafe fn splat(value: Complex<V::Real>) -> Self {
        // SAFETY: the caller has the instruction set.
        unsafe { Self { re: V::splat(value.re), im: V::splat(value.im) } }
    }

    /// # Safety
    /// As [`Vector::load`], for `LANES` complex numbers.
    #[inline(always)]
    pub unsafe fn load(from: *const Complex<V::Real>) -> Self {
        let from = from.cast::<V::Real>();
        // SAFETY: the caller's promise.
        let [re, im] = unsafe { V::load(from).unzip(V::load(from.add(V::LANES))) };
        Self { re, im }
    }

    /// # Safety
    /// As [`Vector::store`], for `LANES` complex numbers.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut Complex<V::Real>) {
        let ([first, second], to) = (self.re.zip(self.im), to.cast::<V::Real>());
        // SAFETY: the caller's promise.
        unsafe {
            first.store(to);
            second.store(to.add(V::LANES));
        }
    }

    /// # Safety
    /// `element` is readable, and `lane` is below `LANES`.
    #[inline(always)]
    pub unsafe fn read_lane(element: *const Self, lane: usize) -> Complex<V::Real> {
        let re = element.cast::<V::Real>();
        // SAFETY: a vector in memory is an array of its lanes.
        unsafe { Complex::new(*re.add(lane), *re.add(V::LANES + lane)) }
    }

    /// # Safety
    /// `element` is writable, and `lane` is below `LANES`.
    #[inline(always)]
    pub unsafe fn write_lane(element: *mut Self, lane: usize, value: Complex<V::Real>) {
        let re = element.cast::<V::Real>();
        // SAFETY: a vector in memory is an array of its lanes.
        unsafe { (*re.add(lane), *re.add(V::LANES + lane)) = (value.re, value.im) }
    }

    #[inline(always)]
    pub fn reverse(self) -> Self {
        Self { re: self.re.reverse(), im: self.im.reverse() }
    }

    #[inline(always)]
    pub fn mirror(self, first: Self) -> Self {
        Self { re: self.re.mirror(first.re), im: self.im.mirror(first.im) }
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Self {
        Self { re: self.re.add(other.re), im: self.im.add(other.im) }
    }

    #[inline(always)]
    pub fn mul(self, other: Self) -> Self {
        Self {
            re: self.im.neg_mul_add(other.im, self.re.mul(other.re)),
            im: self.re.mul_add(other.im, self.im.mul(other.re)),
        }
    }

    /// Multiplies each part by its own factor, which can scale and conjugate at once.
    #[inline(always)]
    pub fn scale_parts(self, factors: Self) -> Self {
        Self { re: self.re.mul(factors.re), im: self.im.mul(factors.im) }
    }

    /// As [`Self::scale_parts`], and then adds `zeros`. Adding +0 makes any zero positive, and
    /// adding -0 changes nothing.
    #[inline(always)]
    pub fn scale_parts_and_add(self, factors: Self, zeros: Self) -> Self {
        Self {
            re: self.re.mul_add(factors.re, zeros.re),
            im: self.im.mul_add(factors.im, zeros.im),
        }
    }
}

/// Of a square of `LANES` elements, given where each one is and goes.
#[inline(always)]
pub(crate) unsafe fn transpose<V: Vector>(
    from: impl Fn(usize) -> *const Cx<V>,
    to: impl Fn(usize) -> *mut Cx<V>,
) {
    for part in 0..2 {
        // SAFETY: the caller has both squares.
        unsafe {
            let square = V::load_transposed::<V::Real>(
                #[inline(always)]
                |row| from(row).cast::<V>().add(part).cast(),
            );
            for row in 0..V::LANES {
                *to(row).cast::<V>().add(part) = square[row];
            }
        }
    }
}
