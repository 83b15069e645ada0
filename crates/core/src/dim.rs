//! Abstract axis lengths, so that one shape rule serves numbers and a host's symbolic shapes.

/// The arithmetic that shape rules use. Lengths are never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Add,
    Sub,
    Mul,
    FloorDiv,
    Max,
}

/// A way to compute with axis lengths.
pub trait Algebra {
    /// An axis length.
    type Dim: Copy;

    fn constant(&self, value: usize) -> Self::Dim;

    fn apply(&self, op: Op, left: Self::Dim, right: Self::Dim) -> Self::Dim;

    /// The length as a number, if it is known already.
    fn known(&self, dim: Self::Dim) -> Option<usize>;

    fn apply_constant(&self, op: Op, left: Self::Dim, right: usize) -> Self::Dim {
        self.apply(op, left, self.constant(right))
    }

    fn min(&self, left: Self::Dim, right: Self::Dim) -> Self::Dim {
        let excess = self.apply(Op::Sub, self.apply(Op::Max, left, right), right);
        self.apply(Op::Sub, left, excess)
    }
}

/// Lengths that are plain numbers. Results saturate, and the size check then refuses them.
///
/// Dividing by zero panics, so a divisor that comes from outside must be checked first.
pub struct Numbers;

impl Algebra for Numbers {
    type Dim = usize;

    fn constant(&self, value: usize) -> usize {
        value
    }

    fn apply(&self, op: Op, left: usize, right: usize) -> usize {
        match op {
            Op::Add => left.saturating_add(right),
            Op::Sub => left.saturating_sub(right),
            Op::Mul => left.saturating_mul(right),
            Op::FloorDiv => left / right,
            Op::Max => left.max(right),
        }
    }

    fn known(&self, dim: usize) -> Option<usize> {
        Some(dim)
    }
}
