//! The header's structures, and their checked meanings.
//!
//! Each `unsafe` function needs the pointers that it is given to be null or as the header says.

use std::slice;

use dftops_core::{
    DType, Direction, Element, Kind, Layout, Modes, Padding, Scaling, Stft, Transform,
};
use dftops_cpu::{View, ViewMut};

use crate::status::Failure;

/// A larger count is surely an uninitialised one.
const MAX_AXES: usize = 64;

#[repr(C)]
pub struct CView {
    data: *mut u8,
    element: i32,
    rank: usize,
    shape: *const usize,
    strides: *const isize,
}

#[repr(C)]
pub struct CTransform {
    kind: i32,
    direction: i32,
    scaling: i32,
    axis_count: usize,
    axes: *const isize,
    lengths: *const usize,
    modes: *const [usize; 2],
}

#[repr(C)]
pub struct CFraming {
    frame_len: usize,
    hop_len: usize,
    padding: i32,
    scaling: i32,
}

pub unsafe fn view<'a>(name: &str, view: *const CView) -> Result<View<'a>, Failure> {
    // SAFETY: see the module.
    unsafe { parts(name, view).map(|(first, layout)| View::from_raw(first, layout)) }
}

pub unsafe fn view_mut<'a>(name: &str, view: *const CView) -> Result<ViewMut<'a>, Failure> {
    // SAFETY: see the module.
    unsafe { parts(name, view).map(|(first, layout)| ViewMut::from_raw(first, layout)) }
}

unsafe fn parts(name: &str, view: *const CView) -> Result<(*mut u8, Layout), Failure> {
    let dtypes = [DType::F16, DType::BF16, DType::F32, DType::F64];
    let elements = [dtypes.map(Element::Real), dtypes.map(Element::Complex)];
    // SAFETY: see the module.
    unsafe {
        let view = required(name, view)?;
        let element = choice("element", view.element, 1, elements.as_flattened())?;
        let shape = array("shape", view.shape, view.rank)?;
        let layout = match optional_array(view.strides, view.rank) {
            Some(strides) => Layout::strided(element, shape, strides),
            None => Layout::dense(element, shape),
        };
        Ok((view.data, layout?))
    }
}

pub unsafe fn transform(transform: *const CTransform) -> Result<Transform, Failure> {
    let kinds = [Kind::RealToComplex, Kind::ComplexToReal, Kind::ComplexToComplex];
    // SAFETY: see the module.
    unsafe {
        let given = required("transform", transform)?;
        let kind = choice("kind", given.kind, 1, &kinds)?;
        let direction =
            choice("direction", given.direction, 0, &[Direction::Forward, Direction::Inverse])?;
        let axes = array("axes", given.axes, given.axis_count)?.iter().copied();
        let mut transform =
            Transform::new(kind, direction, axes).with_scaling(scaling(given.scaling)?);
        if let Some(lengths) = optional_array(given.lengths, given.axis_count) {
            transform = transform.with_lengths(lengths.iter().copied());
        }
        if let Some(modes) = optional_array(given.modes, given.axis_count) {
            transform = transform.with_modes(modes.iter().map(|&[low, high]| Modes { low, high }));
        }
        Ok(transform)
    }
}

pub unsafe fn stft(framing: *const CFraming) -> Result<Stft, Failure> {
    // SAFETY: see the module.
    let given = unsafe { required("framing", framing) }?;
    let padding =
        choice("padding", given.padding, 0, &[Padding::None, Padding::Zeros, Padding::Reflect])?;
    Ok(Stft::new(given.frame_len, given.hop_len)
        .with_padding(padding)
        .with_scaling(scaling(given.scaling)?))
}

pub unsafe fn array<'a, T>(name: &str, start: *const T, len: usize) -> Result<&'a [T], Failure> {
    match len {
        0 => Ok(&[]),
        // SAFETY: see the module.
        1..=MAX_AXES => unsafe { optional_array(start, len) }.ok_or_else(|| null(name)),
        _ => Err(Failure::invalid(format!("{name} has {len} entries; the limit is {MAX_AXES}"))),
    }
}

/// `len` has been checked, as by [`array`].
pub unsafe fn optional_array<'a, T>(start: *const T, len: usize) -> Option<&'a [T]> {
    // SAFETY: see the module.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, len) })
}

pub unsafe fn write_shape(name: &str, to: *mut usize, shape: &[usize]) -> Result<(), Failure> {
    if to.is_null() {
        return Err(null(name));
    }
    // SAFETY: see the module.
    unsafe { to.copy_from_nonoverlapping(shape.as_ptr(), shape.len()) };
    Ok(())
}

pub unsafe fn required<'a, T>(name: &str, pointer: *const T) -> Result<&'a T, Failure> {
    // SAFETY: see the module.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

pub fn null(name: &str) -> Failure {
    Failure::invalid(format!("{name} is NULL"))
}

fn scaling(code: i32) -> Result<Scaling, Failure> {
    choice("scaling", code, 0, &[Scaling::Backward, Scaling::Ortho, Scaling::Forward])
}

/// The meaning of an enumeration whose codes count up from `first`.
pub fn choice<T: Copy>(name: &str, code: i32, first: usize, meanings: &[T]) -> Result<T, Failure> {
    let meaning =
        usize::try_from(code).ok().and_then(|code| meanings.get(code.checked_sub(first)?));
    let last = first + meanings.len() - 1;
    meaning.copied().ok_or_else(|| {
        Failure::invalid(format!("{name} is {code}; its values are {first} to {last}"))
    })
}
