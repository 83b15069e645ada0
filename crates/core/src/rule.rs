//! The shape rules of a transform, over numbers or a host's symbolic lengths.

use crate::dim::{Algebra, Numbers, Op};
use crate::problem::Gain;
use crate::{Axis, Direction, Error, Holding, Kind, Modes, Problem, Scaling, shape};

/// All that decides the shape of a transform's result.
pub(crate) struct ShapeRule<Dim> {
    pub kind: Kind,
    pub direction: Direction,
    pub axes: Vec<Asked<Dim>>,
}

/// One axis, as it was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Asked<Dim> {
    pub axis: isize,
    pub length: Option<Dim>,
    pub modes: Option<Modes>,
}

impl ShapeRule<usize> {
    pub fn problem(&self, scaling: Scaling, input_shape: &[usize]) -> Result<Problem, Error> {
        let output_shape = self.output_dims(&Numbers, input_shape)?;
        let axes = self.resolve_axes(&Numbers, input_shape)?;
        let signal_shape: Vec<_> = axes.iter().map(|axis| axis.signal_len).collect();
        for shape in [input_shape, &output_shape, &signal_shape] {
            shape::size_bytes(shape, size_of::<[f64; 2]>())?;
        }
        Ok(Problem {
            kind: self.kind,
            direction: self.direction,
            scaling,
            gain: Gain::ONE,
            axes,
            input_shape: input_shape.to_vec(),
            output_shape,
            input_holding: Holding::default(),
            output_holding: Holding::default(),
        })
    }
}

impl<Dim: Copy> ShapeRule<Dim> {
    pub fn output_dims<A: Algebra<Dim = Dim>>(
        &self,
        algebra: &A,
        input: &[Dim],
    ) -> Result<Vec<Dim>, Error> {
        let axes = self.resolve_axes(algebra, input)?;
        let mut output = input.to_vec();
        for axis in &axes {
            output[axis.index] = axis.signal_len;
        }
        if let (Kind::RealToComplex, Some(last)) = (self.kind, axes.last()) {
            output[last.index] = onesided_len(algebra, last.signal_len);
        }
        if !spectrum_is_input(self.kind, self.direction) {
            for (index, modes) in axes.iter().filter_map(|axis| Some((axis.index, axis.modes?))) {
                output[index] = algebra.constant(modes.count());
            }
        }
        Ok(output)
    }

    /// The shape of a filter's result: the input's, less what the lengths cut off.
    pub fn filtered_dims<A: Algebra<Dim = Dim>>(
        &self,
        algebra: &A,
        input: &[Dim],
    ) -> Result<Vec<Dim>, Error> {
        let mut output = input.to_vec();
        for axis in self.resolve_axes(algebra, input)? {
            output[axis.index] = algebra.min(input[axis.index], axis.signal_len);
        }
        Ok(output)
    }

    pub fn resolve_axes<A: Algebra<Dim = Dim>>(
        &self,
        algebra: &A,
        input: &[Dim],
    ) -> Result<Vec<Axis<Dim>>, Error> {
        let last = self.axes.len().checked_sub(1).ok_or(Error::NoAxes)?;
        let mut resolved: Vec<Axis<Dim>> = Vec::with_capacity(self.axes.len());
        for (position, &Asked { axis, length, modes }) in self.axes.iter().enumerate() {
            let index = shape::axis_index(axis, input.len())?;
            if resolved.iter().any(|earlier| earlier.index == index) {
                return Err(Error::RepeatedAxis { axis: index });
            }
            let onesided = self.kind != Kind::ComplexToComplex && position == last;
            let signal_len = match length {
                Some(length) => length,
                None if onesided && self.kind == Kind::ComplexToReal => {
                    even_signal_len(algebra, input[index])
                }
                None => input[index],
            };
            if let Some(modes) = modes {
                if onesided && modes.high > 0 {
                    return Err(Error::NegativeModes { axis: index });
                }
                let kept = modes.count();
                if spectrum_is_input(self.kind, self.direction) {
                    length.ok_or(Error::ModesWithoutLengths)?;
                    if let Some(bins) = algebra.known(input[index]).filter(|&bins| bins != kept) {
                        return Err(Error::Bins { bins, needed: kept });
                    }
                }
                let bins = if onesided { onesided_len(algebra, signal_len) } else { signal_len };
                if let Some(bins) = algebra.known(bins).filter(|&bins| kept > bins) {
                    return Err(Error::TooManyModes { axis: index, kept, bins });
                }
            }
            resolved.push(Axis { index, signal_len, modes });
        }
        Ok(resolved)
    }
}

pub(crate) fn spectrum_is_input(kind: Kind, direction: Direction) -> bool {
    match kind {
        Kind::RealToComplex => false,
        Kind::ComplexToReal => true,
        Kind::ComplexToComplex => direction == Direction::Inverse,
    }
}

/// `samples / 2 + 1`
pub(crate) fn onesided_len<A: Algebra>(algebra: &A, samples: A::Dim) -> A::Dim {
    let half = algebra.apply_constant(Op::FloorDiv, samples, 2);
    algebra.apply_constant(Op::Add, half, 1)
}

/// `2 * (bins - 1)`, and 0 for no bins.
fn even_signal_len<A: Algebra>(algebra: &A, bins: A::Dim) -> A::Dim {
    let bins = algebra.apply_constant(Op::Max, bins, 1);
    let half = algebra.apply_constant(Op::Sub, bins, 1);
    algebra.apply_constant(Op::Mul, half, 2)
}
