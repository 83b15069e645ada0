//! ONNX's numbers for the types of elements.

use std::fmt;

use crate::DType;

/// A `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub i32);

/// The name and size of each type, from number 1. Strings have no size.
const TYPES: [(&str, usize); 16] = [
    ("float32", 4),
    ("uint8", 1),
    ("int8", 1),
    ("uint16", 2),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("string", 0),
    ("bool", 1),
    ("float16", 2),
    ("float64", 8),
    ("uint32", 4),
    ("uint64", 8),
    ("complex64", 8),
    ("complex128", 16),
    ("bfloat16", 2),
];

impl Type {
    pub const F32: Self = Self(1);
    pub const I32: Self = Self(6);
    pub const I64: Self = Self(7);
    pub const BOOL: Self = Self(9);
    pub const F16: Self = Self(10);
    pub const F64: Self = Self(11);
    pub const BF16: Self = Self(16);

    /// For a complex type, the type of its real and imaginary parts.
    pub fn part(self) -> Option<Self> {
        match self.0 {
            14 => Some(Self::F32),
            15 => Some(Self::F64),
            _ => None,
        }
    }

    /// The type, if it is one that transforms take.
    pub fn float(self) -> Option<DType> {
        match self {
            Self::F16 => Some(DType::F16),
            Self::BF16 => Some(DType::BF16),
            Self::F32 => Some(DType::F32),
            Self::F64 => Some(DType::F64),
            _ => None,
        }
    }

    /// NumPy's name for it.
    pub fn name(self) -> Option<&'static str> {
        self.entry().map(|(name, _)| name)
    }

    pub fn named(name: &str) -> Option<Self> {
        TYPES.iter().position(|entry| entry.0 == name).map(|index| Self(index as i32 + 1))
    }

    pub fn size_bytes(self) -> Option<usize> {
        self.entry().map(|(_, size)| size).filter(|&size| size > 0)
    }

    fn entry(self) -> Option<(&'static str, usize)> {
        TYPES.get(usize::try_from(self.0).ok()?.checked_sub(1)?).copied()
    }
}

impl From<DType> for Type {
    fn from(dtype: DType) -> Self {
        let mut floats = [Self::F16, Self::BF16, Self::F64].into_iter();
        floats.find(|each| each.float() == Some(dtype)).unwrap_or(Self::F32)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entry() {
            Some((name, _)) => f.pad(name),
            None => write!(f, "number {}", self.0),
        }
    }
}
