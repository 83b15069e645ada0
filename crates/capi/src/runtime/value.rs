//! `dftops_value`. One that we make owns all that it points to; one that we are passed does not.

use std::ffi::c_void;
use std::{mem, ptr};

use dftops_runtime::{Function, Tensor, Value};

use super::{boxed, deliver, free, items};
use crate::arguments::required;
use crate::status::{Failure, Status};

const NONE: i32 = 0;
const BOOL: i32 = 1;
const INT: i32 = 2;
const FLOAT: i32 = 3;
const STRING: i32 = 4;
const BYTES: i32 = 5;
const SHAPE: i32 = 6;
const ARRAY: i32 = 7;
const TENSOR: i32 = 8;
const FUNCTION: i32 = 9;

/// Deeper than this, an array surely holds itself, and would overflow the stack.
const MAX_NESTED_ARRAYS: usize = 256;

#[repr(C)]
pub struct CValue {
    kind: i32,
    len: usize,
    payload: Payload,
}

#[repr(C)]
union Payload {
    integer: i64,
    real: f64,
    pointer: *mut c_void,
}

/// A value that we made, until it is given away.
#[repr(transparent)]
pub struct Owned(pub CValue);

impl CValue {
    /// # Safety
    /// It is as the header says.
    pub unsafe fn to_value(&self) -> Result<Value, Failure> {
        // SAFETY: the caller's promise.
        unsafe { self.to_value_within(0) }
    }

    unsafe fn to_value_within(&self, outer_arrays: usize) -> Result<Value, Failure> {
        // SAFETY: the kind tells which field holds the value, and what it points to.
        unsafe {
            Ok(match self.kind {
                NONE => Value::None,
                BOOL => Value::Bool(self.payload.integer != 0),
                INT => Value::Int(self.payload.integer),
                FLOAT => Value::Float(self.payload.real),
                STRING => String::from_utf8(self.items()?.to_vec())
                    .map_err(|_| Failure::invalid("a string is not UTF-8".into()))?
                    .into(),
                BYTES => Value::Bytes(self.items()?.to_vec()),
                SHAPE => Value::Shape(self.items()?.to_vec()),
                ARRAY if outer_arrays == MAX_NESTED_ARRAYS => {
                    let message = format!("arrays may nest {MAX_NESTED_ARRAYS} deep");
                    return Err(Failure::invalid(message));
                }
                ARRAY => {
                    let inner = |item: &Self| item.to_value_within(outer_arrays + 1);
                    Value::Array(self.items()?.iter().map(inner).collect::<Result<_, _>>()?)
                }
                TENSOR => required::<Tensor>("a tensor", self.pointer())?.clone().into(),
                FUNCTION => required::<Function>("a function", self.pointer())?.clone().into(),
                kind => return Err(Failure::invalid(format!("{kind} is no kind of value"))),
            })
        }
    }

    unsafe fn pointer<T>(&self) -> *mut T {
        // SAFETY: the caller saw a kind that has a pointer.
        unsafe { self.payload.pointer.cast() }
    }

    unsafe fn items<T>(&self) -> Result<&[T], Failure> {
        // SAFETY: the caller saw a kind that has `len` such items.
        unsafe { items("a value's pointer", self.pointer(), self.len) }
    }
}

impl Owned {
    pub const NONE: Self = Self::new(NONE, 0, Payload { integer: 0 });

    const fn new(kind: i32, len: usize, payload: Payload) -> Self {
        Self(CValue { kind, len, payload })
    }

    fn of_handle<T>(kind: i32, value: T) -> Self {
        Self::new(kind, 0, Payload { pointer: boxed(value).cast() })
    }

    /// `len` does not count the NUL that ends a string.
    fn of_items<T>(kind: i32, items: Vec<T>) -> Self {
        let len = items.len() - usize::from(kind == STRING);
        Self::new(kind, len, Payload { pointer: Box::into_raw(items.into_boxed_slice()).cast() })
    }

    unsafe fn free_items<T>(&self) {
        let len = self.0.len + usize::from(self.0.kind == STRING);
        // SAFETY: the caller saw a kind whose items `of_items` boxed.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(self.0.pointer::<T>(), len)) });
    }
}

impl From<Value> for Owned {
    fn from(value: Value) -> Self {
        match value {
            Value::None => Self::NONE,
            Value::Bool(value) => Self::new(BOOL, 0, Payload { integer: value.into() }),
            Value::Int(integer) => Self::new(INT, 0, Payload { integer }),
            Value::Float(real) => Self::new(FLOAT, 0, Payload { real }),
            Value::Str(text) => Self::of_items(STRING, (text + "\0").into_bytes()),
            Value::Bytes(bytes) => Self::of_items(BYTES, bytes),
            Value::Shape(lens) => Self::of_items(SHAPE, lens),
            Value::Array(values) => {
                Self::of_items(ARRAY, values.into_iter().map(Self::from).collect())
            }
            Value::Tensor(tensor) => Self::of_handle(TENSOR, tensor),
            Value::Function(function) => Self::of_handle(FUNCTION, function),
            other => unreachable!("the header has no code for {}", other.kind()),
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `from` made it, with this kind.
        unsafe {
            match self.0.kind {
                STRING | BYTES => self.free_items::<u8>(),
                SHAPE => self.free_items::<i64>(),
                ARRAY => self.free_items::<Self>(),
                TENSOR => free(self.0.pointer::<Tensor>()),
                FUNCTION => free(self.0.pointer::<Function>()),
                _ => {}
            }
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_value_copy(value: *const CValue, result: *mut Owned) -> Status {
    // SAFETY: the header's contract.
    unsafe { deliver(result, || Ok(required("value", value)?.to_value()?.into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dftops_value_free(value: *mut Owned) {
    // SAFETY: the header's contract.
    drop(unsafe { value.as_mut() }.map(|value| mem::replace(value, Owned::NONE)));
}
