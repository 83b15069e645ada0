//! What an operator is called with.

use dftops_core::onnx_type::Type;
use dftops_core::shape::axis_index;

use super::Attributes;
use crate::{DataType, Device, Error, Tensor, Value};

/// The type that has this number in ONNX's `TensorProto.DataType`.
pub fn onnx_dtype(code: i64) -> Result<DataType, Error> {
    let name = code.try_into().ok().and_then(|code| Type(code).name());
    name.and_then(|name| name.parse().ok()).ok_or(Error::OnnxType(code))
}

/// The tensors and the attributes of a packed call.
pub(crate) fn unpacked(values: &[Value]) -> Result<(Vec<Option<Tensor>>, Attributes), Error> {
    let count = values.iter().take_while(|value| !matches!(value, Value::Str(_))).count();
    let inputs = values[..count].iter().map(|value| match value {
        Value::None => Ok(None),
        Value::Shape(_) | Value::Array(_) => {
            value.as_ints().and_then(|ints| Tensor::from_slice(&ints, &[ints.len()])).map(Some)
        }
        _ => value.as_tensor().cloned().map(Some),
    });
    let attributes = values[count..].chunks(2).map(|pair| match pair {
        [name, value] => Ok((name.as_str()?.to_owned(), value.try_into()?)),
        _ => Err(invalid!("the last attribute has a name, but no value")),
    });
    Ok((inputs.collect::<Result<_, _>>()?, Attributes(attributes.collect::<Result<_, _>>()?)))
}

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub inputs: &'a [Option<Tensor>],
    pub attributes: &'a Attributes,
    /// How many are asked for.
    pub outputs: usize,
}

impl Arguments<'_> {
    pub fn optional(&self, position: usize) -> Option<&Tensor> {
        self.inputs.get(position)?.as_ref()
    }

    pub fn tensor(&self, position: usize) -> Result<&Tensor, Error> {
        self.optional(position).ok_or_else(|| missing(format_args!("input {position}")))
    }

    pub fn tensors(&self) -> Result<Vec<&Tensor>, Error> {
        (0..self.inputs.len()).map(|position| self.tensor(position)).collect()
    }

    /// The input at `position`, or the attribute that held it in older versions of ONNX.
    pub fn ints(&self, position: usize, name: &str) -> Result<Option<Vec<i64>>, Error> {
        self.optional(position)
            .map_or_else(|| self.attributes.ints(name), |it| ints_of(it).map(Some))
    }

    pub fn needed_ints(&self, position: usize, name: &str) -> Result<Vec<i64>, Error> {
        self.ints(position, name)?.ok_or_else(|| missing(name))
    }

    pub fn int(&self, position: usize, name: &str) -> Result<Option<i64>, Error> {
        match self.ints(position, name)?.as_deref() {
            None => Ok(None),
            Some(&[value]) => Ok(Some(value)),
            Some(values) => Err(invalid!("{name} must be one integer, but has {}", values.len())),
        }
    }

    /// The one element of the input at `position`.
    pub fn number(&self, position: usize) -> Result<f64, Error> {
        Ok(self.tensor(position)?.reshaped(&[])?.values()?.sum())
    }

    /// The attribute `axis`, as an axis of the first input.
    pub fn axis(&self, default: i64) -> Result<usize, Error> {
        axis(self.attributes.int("axis")?.unwrap_or(default), self.tensor(0)?.shape().len())
    }
}

pub(super) fn missing(what: impl std::fmt::Display) -> Error {
    invalid!("{what} is missing")
}

/// As a contiguous int64 tensor on the host.
pub(super) fn indices_of(tensor: &Tensor) -> Result<Tensor, Error> {
    match tensor.dtype() {
        DataType::I64 | DataType::I32 => {
            tensor.to(&Device::host())?.converted(DataType::I64)?.contiguous()
        }
        got => Err(Error::DType { expected: DataType::I64, got }),
    }
}

pub(super) fn ints_of(tensor: &Tensor) -> Result<Vec<i64>, Error> {
    Ok(indices_of(tensor)?.elements().into())
}

pub(crate) fn axis(axis: i64, rank: usize) -> Result<usize, Error> {
    Ok(axis_index(axis.clamp(i32::MIN.into(), i32::MAX.into()) as isize, rank)?)
}

/// None may be listed twice.
pub(super) fn axes(listed: &[i64], rank: usize) -> Result<Vec<usize>, Error> {
    listed.iter().try_fold(Vec::new(), |mut axes, &listed| match axis(listed, rank)? {
        axis if axes.contains(&axis) => Err(dftops_core::Error::RepeatedAxis { axis }.into()),
        axis => {
            axes.push(axis);
            Ok(axes)
        }
    })
}

pub(super) fn size(name: &str, value: i64) -> Result<usize, Error> {
    value.try_into().map_err(|_| invalid!("{name} holds {value}, which cannot be a length"))
}

pub(super) fn sizes(name: &str, values: &[i64]) -> Result<Vec<usize>, Error> {
    values.iter().map(|&value| size(name, value)).collect()
}

/// A position along an axis of `len`. A negative one counts from the end.
pub(super) fn index(index: i64, len: usize) -> Result<usize, Error> {
    let from_start = if index < 0 { index + len as i64 } else { index };
    let inside = usize::try_from(from_start).ok().filter(|&position| position < len);
    inside.ok_or_else(|| invalid!("index {index} is out of range for an axis of {len}"))
}
