//! How a tensor holds one side of a transform, where that is more than a matter of strides.

use num_complex::Complex64;

/// What a tensor holds of each complex number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Parts {
    /// What its element says: both parts side by side, or a real number.
    #[default]
    Together,
    /// Both, in a real tensor whose last axis has length 2 and any stride.
    Planes,
    Real,
    /// `sqrt(re^2 + im^2)`
    Magnitude,
    /// `re^2 + im^2`
    Power,
}

impl Parts {
    /// Whether the tensor holds one real number that is computed from both parts.
    pub fn is_size(self) -> bool {
        matches!(self, Self::Magnitude | Self::Power)
    }

    /// The one number that stands for `value`, unless both parts are kept.
    pub fn number_for(self, value: Complex64) -> Option<f64> {
        match self {
            Self::Together | Self::Planes => None,
            Self::Real => Some(value.re),
            Self::Magnitude => Some(value.norm()),
            Self::Power => Some(value.norm_sqr()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Holding {
    pub parts: Parts,
    /// Each names a transformed axis, and how far the tensor is rolled along it: the transform's
    /// entry `k` is the tensor's entry `(k + roll) % len`. A roll is less than the tensor's `len`.
    pub rolls: Vec<(usize, usize)>,
}
