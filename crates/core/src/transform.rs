//! What was asked for.

use crate::dim::{Algebra, Numbers};
use crate::rule::{Asked, ShapeRule};
use crate::{Error, Problem};

/// Which sides of a transform are real. The complex side of a real transform is onesided: along
/// the last listed axis it holds `n / 2 + 1` bins for `n` samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    RealToComplex,
    ComplexToReal,
    ComplexToComplex,
}

impl Kind {
    /// With the two sides swapped.
    pub(crate) fn inverse(self) -> Self {
        match self {
            Self::RealToComplex => Self::ComplexToReal,
            Self::ComplexToReal => Self::RealToComplex,
            Self::ComplexToComplex => self,
        }
    }
}

/// The sign of the exponent: `exp(-2 pi i jk / n)` forward, and its conjugate inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Inverse,
}

/// Which direction divides by the number of samples, as NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scaling {
    /// The inverse transform divides by `n`.
    #[default]
    Backward,
    /// Both divide by `sqrt(n)`.
    Ortho,
    /// The forward transform divides by `n`.
    Forward,
}

/// The bins kept along one axis of a spectrum: the first `low`, followed by the last `high`.
///
/// The last bins are the negative frequencies nearest zero. A onesided axis has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Modes {
    /// The number of bins from frequency zero up.
    pub low: usize,
    /// The number of bins from frequency -1 down.
    pub high: usize,
}

impl Modes {
    #[doc(hidden)]
    pub fn count(self) -> usize {
        self.low.saturating_add(self.high)
    }

    /// Which bin of `signal_len` is the kept mode number `index`.
    #[doc(hidden)]
    pub fn bin(self, index: usize, signal_len: usize) -> usize {
        if index < self.low { index } else { signal_len - (self.count() - index) }
    }

    /// The bins that are their own mirror images, 0 and `signal_len / 2`, if they are kept. Each
    /// comes with its index among the kept modes.
    #[doc(hidden)]
    pub fn own_images(self, signal_len: usize) -> impl Iterator<Item = (usize, usize)> {
        let middle = signal_len.is_multiple_of(2).then_some(signal_len / 2);
        [0].into_iter().chain(middle).filter_map(move |bin| match bin {
            _ if bin < self.low => Some((bin, bin)),
            _ => Some((bin, self.low + (bin + self.high).checked_sub(signal_len)?)),
        })
    }
}

/// A Fourier transform, apart from any input. In its shapes a complex number is one element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    kind: Kind,
    direction: Direction,
    axes: Vec<isize>,
    lengths: Option<Vec<usize>>,
    modes: Option<Vec<Modes>>,
    scaling: Scaling,
}

impl Transform {
    /// A transform over `axes`. Negative ones count from the end.
    pub fn new(kind: Kind, direction: Direction, axes: impl IntoIterator<Item = isize>) -> Self {
        let axes = axes.into_iter().collect();
        Self { kind, direction, axes, lengths: None, modes: None, scaling: Scaling::default() }
    }

    /// Sets the number of samples along each axis, as NumPy's `s`. The input is cut, or padded
    /// with zeros, at its end.
    ///
    /// The default is the input's length, or `2 * (bins - 1)` along a onesided input axis.
    #[must_use]
    pub fn with_lengths(self, lengths: impl IntoIterator<Item = usize>) -> Self {
        Self { lengths: Some(lengths.into_iter().collect()), ..self }
    }

    /// Keeps only some modes along each axis, as a Fourier neural operator does.
    ///
    /// The spectrum is the complex side of a real transform, the output of a forward complex one
    /// and the input of an inverse one. As an output it is cropped to these modes. As an input it
    /// holds just these, the others are zero, and the lengths must be set.
    #[must_use]
    pub fn with_modes(self, modes: impl IntoIterator<Item = Modes>) -> Self {
        Self { modes: Some(modes.into_iter().collect()), ..self }
    }

    /// Sets the scaling, which is [`Scaling::Backward`] by default.
    #[must_use]
    pub fn with_scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// The shape of the result for an input of shape `input`.
    pub fn output_shape(&self, input: &[usize]) -> Result<Vec<usize>, Error> {
        self.rule(&Numbers)?.output_dims(&Numbers, input)
    }

    /// This transform, applied to an input of one shape.
    #[doc(hidden)]
    pub fn problem(&self, input_shape: &[usize]) -> Result<Problem, Error> {
        self.rule(&Numbers)?.problem(self.scaling, input_shape)
    }

    pub(crate) fn rule<A: Algebra>(&self, algebra: &A) -> Result<ShapeRule<A::Dim>, Error> {
        let count = self.axes.len();
        if let Some(lengths) = self.lengths.as_ref().filter(|lengths| lengths.len() != count) {
            return Err(Error::LengthCount { lengths: lengths.len(), axes: count });
        }
        if let Some(modes) = self.modes.as_ref().filter(|modes| modes.len() != count) {
            return Err(Error::ModeCount { modes: modes.len(), axes: count });
        }
        let asked = self.axes.iter().enumerate().map(|(position, &axis)| Asked {
            axis,
            length: self.lengths.as_ref().map(|lengths| algebra.constant(lengths[position])),
            modes: self.modes.as_ref().map(|modes| modes[position]),
        });
        Ok(ShapeRule { kind: self.kind, direction: self.direction, axes: asked.collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rfft<const N: usize>(axes: [isize; N]) -> Transform {
        Transform::new(Kind::RealToComplex, Direction::Forward, axes)
    }

    fn irfft<const N: usize>(axes: [isize; N]) -> Transform {
        Transform::new(Kind::ComplexToReal, Direction::Inverse, axes)
    }

    #[test]
    fn the_last_listed_axis_is_the_onesided_one() {
        assert_eq!(rfft([-2, -1]).output_shape(&[3, 6, 9]), Ok(vec![3, 6, 5]));
        assert_eq!(rfft([2, 1]).output_shape(&[3, 6, 9]), Ok(vec![3, 4, 9]));
        assert_eq!(irfft([2, 1]).output_shape(&[3, 4, 9]), Ok(vec![3, 6, 9]));
    }

    #[test]
    fn lengths_restore_an_odd_width() {
        assert_eq!(irfft([0, 1]).with_lengths([4, 9]).output_shape(&[6, 5]), Ok(vec![4, 9]));
    }

    #[test]
    fn fewer_than_two_bins_give_no_samples() {
        assert_eq!(irfft([0]).output_shape(&[1]), Ok(vec![0]));
        assert_eq!(irfft([0]).output_shape(&[0]), Ok(vec![0]));
    }

    #[test]
    fn kept_modes_shape_the_spectrum_on_either_side() {
        let modes = [Modes { low: 2, high: 2 }, Modes { low: 3, high: 0 }];
        assert_eq!(rfft([0, 1]).with_modes(modes).output_shape(&[8, 8]), Ok(vec![4, 3]));
        let inverse = irfft([0, 1]).with_modes(modes);
        assert_eq!(inverse.output_shape(&[4, 3]), Err(Error::ModesWithoutLengths));
        let inverse = inverse.with_lengths([8, 8]);
        assert_eq!(inverse.output_shape(&[4, 3]), Ok(vec![8, 8]));
        assert_eq!(inverse.output_shape(&[4, 4]), Err(Error::Bins { bins: 4, needed: 3 }));
    }

    #[test]
    fn the_bins_that_mirror_themselves_are_found_among_the_kept_modes() {
        let found = |low, high, len| Vec::from_iter(Modes { low, high }.own_images(len));
        assert_eq!(found(5, 0, 8), [(0, 0), (4, 4)]);
        assert_eq!(found(4, 3, 8), [(0, 0)]);
        assert_eq!(found(1, 4, 8), [(0, 0), (4, 1)]);
        assert_eq!(found(7, 0, 7), [(0, 0)]);
        assert_eq!(found(0, 2, 8), []);
    }

    #[test]
    fn modes_that_do_not_exist_are_refused() {
        let keeping = |low, high| rfft([0]).with_modes([Modes { low, high }]).output_shape(&[8]);
        assert_eq!(keeping(6, 0), Err(Error::TooManyModes { axis: 0, kept: 6, bins: 5 }));
        assert_eq!(keeping(1, 1), Err(Error::NegativeModes { axis: 0 }));
    }

    #[test]
    fn meaningless_requests_are_refused() {
        let refusal = |transform: Transform| transform.problem(&[4, 4]).unwrap_err();
        assert_eq!(refusal(rfft([])), Error::NoAxes);
        assert_eq!(refusal(rfft([2])), Error::AxisOutOfRange { axis: 2, rank: 2 });
        assert_eq!(refusal(rfft([-3])), Error::AxisOutOfRange { axis: -3, rank: 2 });
        assert_eq!(refusal(rfft([1, -1])), Error::RepeatedAxis { axis: 1 });
        assert_eq!(refusal(rfft([0]).with_lengths([])), Error::LengthCount { lengths: 0, axes: 1 });
        assert!(matches!(refusal(rfft([0]).with_lengths([usize::MAX])), Error::TooLarge { .. }));
    }
}
