//! The types of a tensor's elements.

use dftops_core::DType;
use half::{bf16, f16};

named_enum! {
    /// The type of a tensor's elements. As in ONNX, a complex tensor ends in an axis of 2.
    DataType, "dtype" {
        /// One byte, which is 0 or 1.
        Bool = "bool",
        U8 = "uint8",
        I8 = "int8",
        U16 = "uint16",
        I16 = "int16",
        U32 = "uint32",
        I32 = "int32",
        /// Moved, but not computed with.
        U64 = "uint64",
        I64 = "int64",
        /// Arithmetic is in `f32`.
        F16 = "float16",
        /// Arithmetic is in `f32`.
        BF16 = "bfloat16",
        F32 = "float32",
        F64 = "float64",
    }
}

impl DataType {
    /// The size of one element.
    pub const fn size_bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// This type as transforms know it, if it is a floating-point one.
    pub const fn float(self) -> Option<DType> {
        match self {
            Self::F16 => Some(DType::F16),
            Self::BF16 => Some(DType::BF16),
            Self::F32 => Some(DType::F32),
            Self::F64 => Some(DType::F64),
            _ => None,
        }
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        self.float().is_some()
    }

    /// Writes `value` as one element. Integers saturate.
    #[doc(hidden)]
    pub fn encode(self, value: f64, element: &mut [u8]) {
        match self {
            Self::Bool => element[0] = (value != 0.0).into(),
            Self::U8 => element[0] = value as u8,
            Self::I8 => element.copy_from_slice(&(value as i8).to_ne_bytes()),
            Self::U16 => element.copy_from_slice(&(value as u16).to_ne_bytes()),
            Self::I16 => element.copy_from_slice(&(value as i16).to_ne_bytes()),
            Self::U32 => element.copy_from_slice(&(value as u32).to_ne_bytes()),
            Self::I32 => element.copy_from_slice(&(value as i32).to_ne_bytes()),
            Self::U64 => element.copy_from_slice(&(value as u64).to_ne_bytes()),
            Self::I64 => element.copy_from_slice(&(value as i64).to_ne_bytes()),
            Self::F16 => element.copy_from_slice(&f16::from_f64(value).to_ne_bytes()),
            Self::BF16 => element.copy_from_slice(&bf16::from_f64(value).to_ne_bytes()),
            Self::F32 => element.copy_from_slice(&(value as f32).to_ne_bytes()),
            Self::F64 => element.copy_from_slice(&value.to_ne_bytes()),
        }
    }

    /// The nearest to `value` that [`Self::encode`] comes.
    pub(crate) fn rounded(self, value: f64) -> f64 {
        let element = &mut [0; 8][..self.size_bytes()];
        self.encode(value, element);
        self.decode(element)
    }

    /// The value of one element.
    #[doc(hidden)]
    pub fn decode(self, element: &[u8]) -> f64 {
        use bytemuck::pod_read_unaligned as read;
        match self {
            Self::Bool | Self::U8 => element[0].into(),
            Self::I8 => read::<i8>(element).into(),
            Self::U16 => read::<u16>(element).into(),
            Self::I16 => read::<i16>(element).into(),
            Self::U32 => read::<u32>(element).into(),
            Self::I32 => read::<i32>(element).into(),
            Self::U64 => read::<u64>(element) as f64,
            Self::I64 => read::<i64>(element) as f64,
            Self::F16 => read::<f16>(element).into(),
            Self::BF16 => read::<bf16>(element).into(),
            Self::F32 => read::<f32>(element).into(),
            Self::F64 => read(element),
        }
    }

    /// The exact value of one element, unless this is a floating-point type.
    #[doc(hidden)]
    pub fn decode_integer(self, element: &[u8]) -> Option<i128> {
        match self {
            Self::I64 => Some(bytemuck::pod_read_unaligned::<i64>(element).into()),
            Self::U64 => Some(bytemuck::pod_read_unaligned::<u64>(element).into()),
            // An f64 holds every value of the narrower types.
            _ => (!self.is_float()).then(|| self.decode(element) as i128),
        }
    }
}

impl From<DType> for DataType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::F16,
            DType::BF16 => Self::BF16,
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            _ => unreachable!("{dtype} has no general kernels"),
        }
    }
}

/// The Rust types of elements: the integers of 8 to 64 bits, `f16`, `bf16`, `f32` and `f64`.
pub trait Scalar: bytemuck::Pod + sealed::Sealed {
    /// The type of a tensor of these.
    const DTYPE: DataType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! scalars {
    ($($scalar:ty = $dtype:ident),*) => {$(
        impl sealed::Sealed for $scalar {}
        impl Scalar for $scalar {
            const DTYPE: DataType = DataType::$dtype;
        }
    )*};
}
scalars!(u8 = U8, i8 = I8, u16 = U16, i16 = I16, u32 = U32, i32 = I32, u64 = U64, i64 = I64);
scalars!(f16 = F16, bf16 = BF16, f32 = F32, f64 = F64);
