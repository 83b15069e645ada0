//! What is done to a product's sums while they are still in the cache.

use dftops_cpu::simd::{Real, Vector};

use super::load_some;
use crate::cpu::BoundLaunch;
use crate::cpu::evaluate::Evaluator;
use crate::cpu::tile::{Move, TILE_ELEMS, Tile};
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

/// All of a [`Finish`] but the activation, from one block to another, which may be the same.
pub(super) struct Pass<T> {
    pub shape: [usize; 3],
    pub from: Block<T>,
    pub to: Block<T>,
    /// It has the steps of `to`.
    pub addend: Option<*const T>,
    pub scale: Option<*const T>,
    pub shift: Option<*const T>,
    /// Whether the scale and the shift change along a row, and not from plane to plane.
    pub is_by_column: bool,
    pub bounds: Option<[T; 2]>,
}

impl<T: Real> Finish<'_, T> {
    /// The pass to a block that is `place` elements into the output, and starts at `channel`.
    pub(super) fn pass(
        &self,
        shape: [usize; 3],
        [from, to]: [Block<T>; 2],
        (place, channel): (usize, usize),
    ) -> Pass<T> {
        let at = |numbers: Option<&[T]>, start: usize| numbers.map(|all| all[start..].as_ptr());
        let (scale, shift) = (at(self.scale, channel), at(self.shift, channel));
        let (addend, bounds) = (at(self.addend, place), self.bounds);
        Pass { shape, from, to, addend, scale, shift, is_by_column: false, bounds }
    }
}

/// # Safety
/// The blocks and the numbers can be read, and the target written.
pub(super) unsafe fn pass<V: Vector>(pass: &Pass<V::Real>) {
    let (&Pass { shape: [planes, mut rows, mut len], from, to, .. }, lanes) = (pass, V::LANES);
    if !pass.is_by_column && [from.steps[1], to.steps[1]] == [len as isize; 2] {
        (rows, len) = (1, rows * len);
    }
    // SAFETY: the caller's promise, and `Loops` is made only for an instruction set at hand.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                let infinite = [f64::NEG_INFINITY, f64::INFINITY].map(V::Real::round_from);
                let [low, high] = pass.bounds.unwrap_or(infinite);
                let (low, high) = (V::splat(low), V::splat(high));
                // Adding -0 changes nothing, not even a zero's sign.
                let neutral = [V::constant(1.0), V::constant(-0.0)];
                let (numbers, addend) = ([pass.scale, pass.shift], pass.addend);
                let by_column = if pass.is_by_column { numbers } else { [None; 2] };
                for plane in 0..planes {
                    let mut own = neutral;
                    for which in 0..2 {
                        if let (Some(numbers), false) = (numbers[which], pass.is_by_column) {
                            own[which] = V::splat(*numbers.add(plane));
                        }
                    }
                    for row in 0..rows as isize {
                        let from =
                            from.first.offset(plane as isize * from.steps[0] + row * from.steps[1]);
                        let place = plane as isize * to.steps[0] + row * to.steps[1];
                        let (to, addend) =
                            (to.first.offset(place), addend.map(|it| it.offset(place)));
                        let terms = Terms { from, own, by_column, addend, low, high };
                        let mut at = 0;
                        while at + lanes <= len {
                            terms.result(at, lanes).store(to.add(at));
                            at += lanes;
                        }
                        if at < len {
                            terms.result(at, len - at).store_first(to.add(at), len - at);
                        }
                    }
                }
            },
        );
    }
}

/// What one row is made of.
struct Terms<V: Vector> {
    from: *const V::Real,
    /// The plane's scale and shift.
    own: [V; 2],
    by_column: [Option<*const V::Real>; 2],
    addend: Option<*const V::Real>,
    low: V,
    high: V,
}

impl<V: Vector> Terms<V> {
    #[inline(always)]
    unsafe fn result(&self, at: usize, count: usize) -> V {
        let [mut scale, mut shift] = self.own;
        // SAFETY: the promise of `pass`.
        unsafe {
            if let Some(scales) = self.by_column[0] {
                scale = load_some(scales.add(at), count);
            }
            if let Some(shifts) = self.by_column[1] {
                shift = load_some(shifts.add(at), count);
            }
            let mut value = load_some::<V>(self.from.add(at), count).mul_add(scale, shift);
            if let Some(addend) = self.addend {
                value = value.add(load_some(addend.add(at), count));
            }
            // The compiler makes one maximum and one minimum of this.
            let (mut lanes, low, high) =
                (value.to_array(), self.low.to_array(), self.high.to_array());
            for lane in 0..V::LANES {
                let raised = if low[lane] > lanes[lane] { low[lane] } else { lanes[lane] };
                lanes[lane] = if high[lane] < raised { high[lane] } else { raised };
            }
            V::load(lanes.as_ptr())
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
