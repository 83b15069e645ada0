//! Where a transform applies its factor, so that no sum outgrows both its input and its result.
//!
//! A graph may scale on either side of a transform, and the rewriter fuses both into one factor.

/// The least of [`Scale::before`]. It is normal in `f32`, even when halved: GPUs may take a
/// subnormal factor for zero, and CPUs are slow with one.
const MIN_BEFORE: f64 = 4.0 * f32::MIN_POSITIVE as f64;

/// A factor in two parts, whose product it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// On the input, as it is first loaded.
    pub before: f64,
    /// On the result, as it is last stored.
    pub after: f64,
}

impl Scale {
    pub const ONE: Self = Self { before: 1.0, after: 1.0 };

    /// A factor under 1 goes before the sums, and a larger one after them.
    ///
    /// What goes before is the power of two just below the factor, which rounds no input. So
    /// terms that cancel still give an exact zero.
    pub fn split(factor: f64) -> Self {
        if factor == 0.0 {
            return Self { before: 0.0, after: 1.0 };
        }
        let power_of_two = f64::from_bits(factor.to_bits() & f64::INFINITY.to_bits());
        let before = power_of_two.clamp(MIN_BEFORE, 1.0);
        Self { before, after: factor / before }
    }

    /// As [`Self::split`], but on one side alone if that can be: for where each part costs a pass.
    pub fn on_one_side(factor: f64) -> Self {
        match factor.abs() {
            MIN_BEFORE..1.0 => Self { before: factor, after: 1.0 },
            _ => Self::split(factor),
        }
    }

    /// The whole factor.
    pub fn factor(self) -> f64 {
        self.before * self.after
    }

    /// The part for the first of several steps.
    #[must_use]
    pub fn only_before(self) -> Self {
        Self { after: 1.0, ..self }
    }

    /// The part for the last of several steps.
    #[must_use]
    pub fn only_after(self) -> Self {
        Self { before: 1.0, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_factor_goes_before_the_sums_and_a_large_one_after() {
        let parts = |Scale { before, after }| (before, after);
        let split = [0.0625, -0.375, 1.0, -1e30, 0.0].map(Scale::split).map(parts);
        assert_eq!(split, [(0.0625, 1.0), (0.25, -1.5), (1.0, 1.0), (1.0, -1e30), (0.0, 1.0)]);
        assert_eq!([-0.375, 3.0].map(Scale::on_one_side).map(parts), [(-0.375, 1.0), (1.0, 3.0)]);
    }

    #[test]
    fn a_factor_too_small_for_f32_has_two_normal_parts() {
        for Scale { before, after } in [Scale::split(1e-50), Scale::on_one_side(1e-50)] {
            assert!((before as f32).is_normal() && (after as f32).is_normal());
            assert_eq!(before * after, 1e-50);
        }
    }
}
