//! The Rust side of the shim's header, and safe views of the TensorRT data that crosses it.

#[allow(dead_code, clippy::all)]
mod bindings;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::ptr;

pub use bindings::*;
use dftops_core::DType;
use dftops_core::dim::{Algebra, Op};

use crate::error::Error;

pub const MAX_RANK: usize = DFTOPS_MAX_RANK as usize;

type Symbol = *const DftopsExpr;

// nvinfer1::DataType
pub const FP32: i32 = 0;
pub const FP16: i32 = 1;
const BF16: i32 = 7;

pub fn dtype(code: i32) -> Result<DType, Error> {
    match code {
        FP32 => Ok(DType::F32),
        FP16 => Ok(DType::F16),
        BF16 => Ok(DType::BF16),
        _ => Err(Error::DType(code)),
    }
}

/// # Safety
/// `text` is null, which reads as empty, or a C string that lives for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// # Safety
/// `first` is null, which reads as empty, or starts `count` values that live for `'a`.
pub unsafe fn slice<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}

fn prefix<T>(lens: &[T; MAX_RANK], rank: i32) -> Result<&[T], Error> {
    usize::try_from(rank).ok().and_then(|rank| lens.get(..rank)).ok_or(Error::Rank(rank.into()))
}

impl DftopsDims {
    /// The lengths, with -1 for a free one.
    pub fn lens(&self) -> Result<&[i64], Error> {
        prefix(&self.lens, self.rank)
    }

    pub fn shape(&self) -> Result<Vec<usize>, Error> {
        let lens = self.lens()?;
        let fixed = |&len| usize::try_from(len).map_err(|_| Error::FreeSize(lens.to_vec()));
        lens.iter().map(fixed).collect()
    }
}

impl DftopsTensor {
    pub fn is_linear(&self) -> bool {
        self.format == 0
    }

    /// Whether the two have one dtype and shape. Lengths past the rank hold anything.
    pub fn is_like(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.dims.lens().ok() == other.dims.lens().ok()
    }
}

impl DftopsTensorRange {
    pub fn largest(&self) -> DftopsTensor {
        DftopsTensor { dims: self.max, ..self.tensor }
    }

    /// What the builder times.
    pub fn optimal(&self) -> DftopsTensor {
        DftopsTensor { dims: self.opt, ..self.tensor }
    }
}

impl DftopsExprs {
    pub fn new(lens: &[Symbol]) -> Result<Self, Error> {
        let mut exprs = Self { rank: lens.len() as i32, lens: [ptr::null(); MAX_RANK] };
        exprs
            .lens
            .get_mut(..lens.len())
            .ok_or(Error::Rank(lens.len() as i64))?
            .copy_from_slice(lens);
        exprs.lens()?;
        Ok(exprs)
    }

    pub fn lens(&self) -> Result<&[Symbol], Error> {
        let lens = prefix(&self.lens, self.rank)?;
        if lens.contains(&ptr::null()) { Err(Error::Null("an axis length")) } else { Ok(lens) }
    }
}

/// TensorRT's symbolic axis lengths. A null one, from a failed call, spreads to the result.
pub struct Symbols(*mut DftopsExprBuilder);

impl Symbols {
    /// # Safety
    /// `builder` is an `IExprBuilder` that outlives the result, which is given only its lengths.
    pub unsafe fn new(builder: *mut DftopsExprBuilder) -> Self {
        Self(builder)
    }

    /// `operation` is an `nvinfer1::DimensionOperation`.
    fn operation(&self, operation: i32, left: Symbol, right: Symbol) -> Symbol {
        if left.is_null() || right.is_null() {
            return ptr::null();
        }
        // SAFETY: the promise made to `new`.
        unsafe { dftops_shim_operation(self.0, operation, left, right) }
    }
}

impl Algebra for Symbols {
    type Dim = Symbol;

    fn constant(&self, value: usize) -> Self::Dim {
        // SAFETY: the promise made to `new`.
        unsafe { dftops_shim_constant(self.0, value as i64) }
    }

    fn apply(&self, op: Op, left: Self::Dim, right: Self::Dim) -> Self::Dim {
        let operation = match op {
            Op::Add => 0,
            Op::Mul => 1,
            Op::Max => 2,
            Op::Sub => 4,
            Op::FloorDiv => 7,
        };
        self.operation(operation, left, right)
    }

    /// TensorRT bounds each length over a profile, and a difference would loosen the bounds.
    fn min(&self, left: Self::Dim, right: Self::Dim) -> Self::Dim {
        self.operation(3, left, right)
    }

    fn known(&self, dim: Self::Dim) -> Option<usize> {
        // SAFETY: the promise made to `new`.
        (!dim.is_null()).then(|| unsafe { dftops_shim_known(dim) })?.try_into().ok()
    }
}
