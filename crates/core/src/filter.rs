//! The spectral filter: a transform, a product with weights, and the inverse transform.

use crate::dim::Numbers;
use crate::rule::ShapeRule;
use crate::{Direction, Error, Gain, Holding, Kind, Problem, Scaling, Transform, shape};

/// `irfftn(rfftn(x, lengths) * weights, lengths)`, with any padding cut off again.
///
/// The weights are complex, and broadcast to the spectrum's shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpectralFilter {
    forward: Transform,
}

/// A checked filter of one input shape, made by [`SpectralFilter::problem`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FilterProblem {
    /// From the input to the spectrum.
    pub forward: Problem,
    pub weights_shape: Vec<usize>,
    /// The leading corner of the inverse transform's output.
    pub output_shape: Vec<usize>,
    pub output_holding: Holding,
}

impl SpectralFilter {
    /// A filter over `axes`. Negative ones count from the end, and the last is the onesided one.
    pub fn new(axes: impl IntoIterator<Item = isize>) -> Self {
        Self { forward: Transform::new(Kind::RealToComplex, Direction::Forward, axes) }
    }

    /// Sets the lengths of the transforms. Twice the input's length makes a convolution linear.
    #[must_use]
    pub fn with_lengths(self, lengths: impl IntoIterator<Item = usize>) -> Self {
        Self { forward: self.forward.with_lengths(lengths) }
    }

    /// The shape of the result: the input's, less what the lengths cut off.
    pub fn output_shape(&self, input: &[usize]) -> Result<Vec<usize>, Error> {
        self.forward.rule(&Numbers)?.filtered_dims(&Numbers, input)
    }

    /// This filter, applied to an input and weights of one shape each.
    #[doc(hidden)]
    pub fn problem(&self, input: &[usize], weights: &[usize]) -> Result<FilterProblem, Error> {
        FilterProblem::new(&self.forward.rule(&Numbers)?, input, weights)
    }
}

impl FilterProblem {
    pub(crate) fn new(
        rule: &ShapeRule<usize>,
        input: &[usize],
        weights: &[usize],
    ) -> Result<Self, Error> {
        let forward = rule.problem(Scaling::Backward, input)?;
        shape::check_broadcast(weights, &forward.output_shape)?;
        let output_shape = rule.filtered_dims(&Numbers, input)?;
        Ok(Self {
            forward,
            weights_shape: weights.to_vec(),
            output_shape,
            output_holding: Holding::default(),
        })
    }

    /// The factor on the unscaled sums.
    pub fn scale(&self) -> f64 {
        self.forward.scale() * self.inverse().scale()
    }

    /// From the product to the whole signal, for a back end that runs the steps one by one.
    pub fn inverse(&self) -> Problem {
        let mut output_shape = self.forward.input_shape.clone();
        for axis in &self.forward.axes {
            output_shape[axis.index] = axis.signal_len;
        }
        Problem {
            kind: self.forward.kind.inverse(),
            direction: Direction::Inverse,
            gain: Gain::ONE,
            input_shape: self.forward.output_shape.clone(),
            output_shape,
            input_holding: Holding::default(),
            output_holding: self.output_holding.clone(),
            ..self.forward.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_cut_off_and_cutting_stays() {
        let filter = SpectralFilter::new([1, 2]).with_lengths([4, 20]);
        assert_eq!(filter.output_shape(&[3, 6, 10]), Ok(vec![3, 4, 10]));
    }

    #[test]
    fn weights_must_broadcast_to_the_spectrum() {
        let filter = SpectralFilter::new([-1]);
        assert!(filter.problem(&[3, 8], &[5]).is_ok());
        let refusal = Error::Broadcast { from: vec![8], to: vec![3, 5] };
        assert_eq!(filter.problem(&[3, 8], &[8]), Err(refusal));
    }
}
