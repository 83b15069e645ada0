//! What is done to a product's sums while they are still in the cache.

use dftops_cpu::simd::{Real, Vector};

use super::curve::{Curve, greater, lesser};
use super::{convolves, load_some};
use crate::cpu::evaluate::Evaluator;
use crate::cpu::tile::{Move, TILE_ELEMS, Tile};
use crate::cpu::{BoundLaunch, Isa};
use crate::nest::{Loop, Places};
use crate::{DataType, Launch};

/// Rows this long are activated one at a time, where they lie. Shorter ones are gathered.
const MIN_ROW_LEN: usize = 128;

/// Each sum becomes `activation(clamp(sum * scale + shift + addend))`.
#[derive(Clone, Copy, Default)]
pub struct Finish<'a, T> {
    /// A number for each of a convolution's channels, or of a matrix's columns.
    pub scale: Option<&'a [T]>,
    /// As `scale`.
    pub shift: Option<&'a [T]>,
    /// It is laid out as the output is.
    pub addend: Option<&'a [T]>,
    /// Whether the addend comes after the activation instead, which is then one that
    /// [`super::curve_before_addition`] gave.
    pub adds_last: bool,
    /// The least and the greatest result, in that order. NaN passes.
    pub bounds: Option<[T; 2]>,
    /// An elementwise kernel from `f32` to `f32`, launched for one dense input.
    pub activation: Option<&'a Launch>,
}

impl Finish<'_, f32> {
    /// Panics unless it suits an output of `len` elements in so many channels.
    pub(super) fn check(&self, channels: usize, len: usize) {
        assert!([self.scale, self.shift].iter().flatten().all(|each| each.len() == channels));
        assert!(self.addend.is_none_or(|addend| addend.len() == len));
        assert!(!self.adds_last || self.activation.and_then(Curve::of).is_some());
        assert!(self.activation.is_none_or(|launch| launch.routine.dtypes == [DataType::F32; 2]));
    }
}

/// Planes of rows of neighbouring elements.
#[derive(Clone, Copy)]
pub(super) struct Block<T> {
    pub first: *mut T,
    /// From plane to plane, and from row to row.
    pub steps: [isize; 2],
}

/// All of a [`Finish`] but an interpreted activation, from one block to another, which may be the same.
pub(super) struct Pass<T> {
    pub shape: [usize; 3],
    pub from: Block<T>,
    pub to: Block<T>,
    /// It has the steps of `to`.
    pub addend: Option<*const T>,
    /// As that, but added at the very end.
    pub last_addend: Option<*const T>,
    pub scale: Option<*const T>,
    pub shift: Option<*const T>,
    /// Whether the scale and the shift change along a row, and not from plane to plane.
    pub is_by_column: bool,
    pub bounds: Option<[T; 2]>,
    pub curve: Option<Curve>,
}

impl<T: Real> Finish<'_, T> {
    /// Takes out the activation, if it is one that a pass can do.
    pub(super) fn take_curve(&mut self) -> Option<Curve> {
        let curve = Curve::of(self.activation?)?;
        self.activation = None;
        Some(curve)
    }

    /// Any interpreted activation, whose input and output are both the product's output.
    pub(super) fn bound_activation<'a>(
        &'a self,
        storages: &'a [*mut u8; 2],
        isa: Isa,
    ) -> Option<BoundLaunch<'a>> {
        self.activation.map(|launch| BoundLaunch { launch, storages, isa, threads: None })
    }

    /// The pass to a block that is `place` elements into the output, and starts at `channel`.
    pub(super) fn pass(
        &self,
        shape: [usize; 3],
        [from, to]: [Block<T>; 2],
        (place, channel): (usize, usize),
        curve: Option<Curve>,
    ) -> Pass<T> {
        let at = |numbers: Option<&[T]>, start: usize| numbers.map(|all| all[start..].as_ptr());
        let (scale, shift) = (at(self.scale, channel), at(self.shift, channel));
        let (addend, bounds) = (at(self.addend, place), self.bounds);
        let (addend, last_addend) = if self.adds_last { (None, addend) } else { (addend, None) };
        Pass {
            shape,
            from,
            to,
            addend,
            last_addend,
            scale,
            shift,
            is_by_column: false,
            bounds,
            curve,
        }
    }
}

/// # Safety
/// The blocks and the numbers can be read, and the target written.
pub(super) unsafe fn pass<V: Vector>(pass: &Pass<V::Real>) {
    // SAFETY: the caller's promise, and `Loops` is made only for an instruction set at hand.
    unsafe {
        if convolves::<V>() && !pass.is_by_column && pass.addend.is_none() && pass.curve.is_none() {
            V::enabled(
                #[inline(always)]
                move || pass_rows::<V, true>(pass),
            );
        } else {
            V::enabled(
                #[inline(always)]
                move || pass_rows::<V, false>(pass),
            );
        }
    }
}

/// A plain pass has only a scale and a shift for each plane, and bounds.
#[inline(always)]
unsafe fn pass_rows<V: Vector, const IS_PLAIN: bool>(pass: &Pass<V::Real>) {
    let &Pass { shape: [planes, mut rows, mut len], from, to, is_by_column, .. } = pass;
    if !is_by_column && [from.steps[1], to.steps[1]] == [len as isize; 2] {
        (rows, len) = (1, rows * len);
    }
    let (whole, rest) = (len - len % V::LANES, len % V::LANES);
    let numbers = [pass.scale, pass.shift];
    let (by_plane, by_column) =
        if is_by_column { ([None; 2], numbers) } else { (numbers, [None; 2]) };
    let (by_column, addend, curve) =
        if IS_PLAIN { ([None; 2], None, None) } else { (by_column, pass.addend, pass.curve) };
    let last_addend = pass.last_addend.filter(|_| !IS_PLAIN);
    let [low, high] =
        pass.bounds.unwrap_or([f64::NEG_INFINITY, f64::INFINITY].map(V::Real::round_from));
    // SAFETY: the promise of `pass`.
    unsafe {
        let (low, high) = (V::splat(low), V::splat(high));
        for plane in 0..planes {
            // Adding -0 changes nothing, not even a zero's sign.
            let mut own = [V::constant(1.0), V::constant(-0.0)];
            for which in 0..2 {
                if let Some(numbers) = by_plane[which] {
                    own[which] = V::splat(*numbers.add(plane));
                }
            }
            for row in 0..rows as isize {
                let from = from.first.offset(plane as isize * from.steps[0] + row * from.steps[1]);
                let place = plane as isize * to.steps[0] + row * to.steps[1];
                let (to, addend) = (to.first.offset(place), addend.map(|it| it.offset(place)));
                let last_addend = last_addend.map(|it| it.offset(place));
                let terms = Terms { from, own, by_column, addend, last_addend, low, high, curve };
                let mut at = 0;
                while at < whole {
                    terms.result(at, V::LANES).store(to.add(at));
                    at += V::LANES;
                }
                if rest > 0 {
                    terms.result(whole, rest).store_first(to.add(whole), rest);
                }
            }
        }
    }
}

/// What one row is made of.
struct Terms<V: Vector> {
    from: *const V::Real,
    /// The plane's scale and shift.
    own: [V; 2],
    by_column: [Option<*const V::Real>; 2],
    addend: Option<*const V::Real>,
    last_addend: Option<*const V::Real>,
    low: V,
    high: V,
    curve: Option<Curve>,
}

impl<V: Vector> Terms<V> {
    #[inline(always)]
    unsafe fn result(&self, at: usize, count: usize) -> V {
        let [mut scale, mut shift] = self.own;
        // SAFETY: the promise of `pass`.
        let value = unsafe {
            if let Some(scales) = self.by_column[0] {
                scale = load_some(scales.add(at), count);
            }
            if let Some(shifts) = self.by_column[1] {
                shift = load_some(shifts.add(at), count);
            }
            let value = load_some::<V>(self.from.add(at), count).mul_add(scale, shift);
            match self.addend {
                Some(addend) => value.add(load_some(addend.add(at), count)),
                None => value,
            }
        };
        if const { !convolves::<V>() } {
            // Only a product of `f32` has a finish.
            return value;
        }
        let value = lesser(self.high, greater(self.low, value));
        let Some(curve) = self.curve else { return value };
        let value = curve.apply(value);
        match self.last_addend {
            // SAFETY: the promise of `pass`.
            Some(addend) => value.add(unsafe { load_some(addend.add(at), count) }),
            None => value,
        }
    }
}

/// One thread's interpreter of an activation, whose input and output are the product's output.
pub(super) struct Activation<'a> {
    bound: &'a BoundLaunch<'a>,
    evaluator: Evaluator<'a>,
}

impl<'a> Activation<'a> {
    pub fn new(bound: &'a BoundLaunch<'a>) -> Self {
        Self { bound, evaluator: Evaluator::new(bound, TILE_ELEMS) }
    }

    /// Changes a block that is `place` elements into the output.
    ///
    /// # Safety
    /// The block lies in the output, and is this thread's.
    pub unsafe fn apply(&mut self, place: usize, shape: [usize; 3], steps: [isize; 2]) {
        let along = |len, stride| Loop { len, strides: [stride; _] };
        let mut loops = [along(shape[0], steps[0]), along(shape[1], steps[1]), along(shape[2], 1)];
        for _ in 0..2 {
            let [planes, rows, columns] = loops;
            if rows.len == 1 || rows.continues(&columns, 0) {
                loops = [Loop::ONCE, planes, along(rows.len * columns.len, 1)];
            }
        }
        let [planes, rows, columns] = loops;
        let height = if columns.len < MIN_ROW_LEN { TILE_ELEMS / columns.len } else { 1 };
        for plane in 0..planes.len {
            for down in super::parts(0..rows.len, height) {
                for across in super::parts(0..columns.len, TILE_ELEMS) {
                    let mut places: Places = [(place + across.start) as isize; _];
                    planes.advance(&mut places, plane);
                    rows.advance(&mut places, down.start);
                    let rows = Loop { len: down.len(), ..rows };
                    let tile = Tile { places, rows, columns: along(across.len(), 1) };
                    let from = (self.evaluator.evaluate(&tile), [across.len() as isize, 1]);
                    let to = (self.bound.address(1, &places), tile.strides(1));
                    // An activation that changes nothing leaves the values where they are.
                    if from.0 != to.0 {
                        let (isa, shape) = (self.bound.isa, tile.shape());
                        // SAFETY: the caller's promise, and there is a value for each element.
                        unsafe { Move { isa, shape, from, to }.copy(size_of::<f32>()) };
                    }
                }
            }
        }
    }
}
