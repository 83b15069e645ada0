//! The types that numbers are stored in.

use std::fmt;

use half::{bf16, f16};

/// How one real number is stored. A complex number is two of them, real part first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// IEEE half precision. Storage only: arithmetic is in `f32`.
    F16,
    /// bfloat16. Storage only: arithmetic is in `f32`.
    BF16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl DType {
    /// The size of one real number.
    pub const fn size_bytes(self) -> usize {
        match self {
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type that arithmetic on such numbers is done in.
    #[doc(hidden)]
    pub const fn precision(self) -> Self {
        match self {
            Self::F16 | Self::BF16 | Self::F32 => Self::F32,
            Self::F64 => Self::F64,
        }
    }

    /// Rounds `values` to this type, in the machine's byte order.
    pub fn encode(self, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
        let values = values.into_iter();
        match self {
            Self::F16 => values.flat_map(|x| f16::from_f64(x).to_ne_bytes()).collect(),
            Self::BF16 => values.flat_map(|x| bf16::from_f64(x).to_ne_bytes()).collect(),
            Self::F32 => values.flat_map(|x| (x as f32).to_ne_bytes()).collect(),
            Self::F64 => values.flat_map(f64::to_ne_bytes).collect(),
        }
    }

    /// The numbers that `bytes` hold in this type.
    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        fn each<const N: usize>(bytes: &[u8], widen: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().copied().map(widen).collect()
        }
        match self {
            Self::F16 => each(bytes, |x| f16::from_ne_bytes(x).into()),
            Self::BF16 => each(bytes, |x| bf16::from_ne_bytes(x).into()),
            Self::F32 => each(bytes, |x| f32::from_ne_bytes(x).into()),
            Self::F64 => each(bytes, f64::from_ne_bytes),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F16 => "float16",
            Self::BF16 => "bfloat16",
            Self::F32 => "float32",
            Self::F64 => "float64",
        })
    }
}
