//! The discrete cosine transforms of types II and III, as SciPy defines them.
//!
//! Each axis takes one real Fourier transform of its own length, by Makhoul's method. With `v` the
//! even samples followed by the odd ones in reverse, `V` its spectrum and `w = exp(-2 pi i / 4n)`,
//! type II is `y[k] - i y[n - k] = 2 w^k V[k]`. Type III takes the same steps backwards.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use crate::roots::Table;
use crate::stage::{Fourier, Pointwise, Region, Stage};
use crate::view::ViewAxis;
use crate::{
    DType, Direction, Element, Error, Kind, Problem, Scale, Scaling, Transform, norm_power, shape,
};

/// Up to this length, loops along the batch beat loops along the axis. It was timed on x86-64.
const MAX_SHORT_LEN: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CosineType {
    /// `y[k] = 2 sum(x[j] cos(pi k (2j + 1) / 2n))`
    Two,
    /// `y[j] = x[0] + 2 sum(x[k] cos(pi k (2j + 1) / 2n))`, with `k` from 1.
    Three,
}

impl TryFrom<i64> for CosineType {
    type Error = UnknownCosineType;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        match number {
            2 => Ok(Self::Two),
            3 => Ok(Self::Three),
            _ => Err(UnknownCosineType(number)),
        }
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the cosine transform's type is {0}; it must be 2 or 3")]
pub struct UnknownCosineType(i64);

/// A cosine transform, apart from any input. Axes and lengths mean what they do in a [`Transform`].
#[derive(Clone, Debug)]
pub struct Cosine {
    pub cosine_type: CosineType,
    /// The inverse of either type is the other type, with the scaling of an inverse.
    pub direction: Direction,
    pub axes: Vec<isize>,
    pub lengths: Option<Vec<usize>>,
    /// As for a Fourier transform of twice the lengths.
    pub scaling: Scaling,
    /// Whether frequency zero is weighted so that the transform is a multiple of an orthogonal
    /// one. With `None` it is so for [`Scaling::Ortho`] alone.
    pub orthogonalizes: Option<bool>,
}

/// A checked cosine transform of one input shape, made by [`Cosine::problem`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CosineProblem {
    /// The type of the sums, whatever the direction.
    pub cosine_type: CosineType,
    pub orthogonalizes: bool,
    /// Whether the tensors are complex. The two parts are then transformed apart.
    pub is_complex: bool,
    /// The complex Fourier transform with the same shapes, axes, direction and scaling.
    pub shapes: Problem,
}

impl Cosine {
    pub fn problem(&self, input: &[usize], is_complex: bool) -> Result<CosineProblem, Error> {
        let mut like = Transform::new(Kind::ComplexToComplex, self.direction, self.axes.clone());
        if let Some(lengths) = self.lengths.clone() {
            like = like.with_lengths(lengths);
        }
        let shapes = like.with_scaling(self.scaling).problem(input)?;
        // A temporary may hold a complex number for each part of each element.
        shape::size_bytes(&shapes.output_shape, size_of::<[f64; 4]>())?;
        let cosine_type = match (self.cosine_type, self.direction) {
            (same, Direction::Forward) => same,
            (CosineType::Two, Direction::Inverse) => CosineType::Three,
            (CosineType::Three, Direction::Inverse) => CosineType::Two,
        };
        let orthogonalizes = self.orthogonalizes.unwrap_or(self.scaling == Scaling::Ortho);
        Ok(CosineProblem { cosine_type, orthogonalizes, is_complex, shapes })
    }
}

impl CosineProblem {
    /// The regions are the whole tensors, and neither is empty.
    pub(crate) fn stages(&self, precision: DType, input: Region, output: Region) -> Vec<Stage> {
        let last = input.view.axes.len() - 1;
        let [mut source, output] = [input, output].map(|region| self.as_real(region));
        let axes = (self.shapes.axes.iter())
            .map(|axis| axis.index + usize::from(self.is_complex && axis.index == last));
        let len_along = |axis: usize| output.view.axes[axis].len;
        for axis in axes.clone() {
            source = source.sliced(axis, 0, 1, source.view.axes[axis].len.min(len_along(axis)));
        }

        let mut stages = Vec::new();
        for (position, axis) in axes.enumerate() {
            let (len, mut shape) = (len_along(axis), source.view.shape());
            shape[axis] = len;
            // Between two axes the result waits in the output, unless that would round it.
            let is_last = position + 1 == self.shapes.axes.len();
            let target = if is_last || output.view.element.dtype() == precision {
                let corner = |corner: Region, (axis, &len)| corner.sliced(axis, 0, 1, len);
                shape.iter().enumerate().fold(output.clone(), corner)
            } else {
                Region::temporary(2, Element::Real(precision), &shape)
            };
            let power = norm_power(self.shapes.scaling, self.shapes.direction);
            let along = Along {
                axis,
                len,
                shape,
                precision,
                factor: (2.0 * len as f64).powf(power),
                orthogonalizes: self.orthogonalizes,
            };
            stages.extend(match self.cosine_type {
                CosineType::Two => along.type_two(&source, &target),
                CosineType::Three => along.type_three(&source, &target),
            });
            source = target;
        }
        stages.retain(|stage| stage.regions().iter().flatten().all(|each| !each.view.is_empty()));
        stages
    }

    /// A complex tensor gets an axis for its two parts. It comes before the last, so that the
    /// innermost loops stay long.
    fn as_real(&self, region: Region) -> Region {
        if !self.is_complex {
            return region;
        }
        let [mut real, _] = region.planes();
        real.view.axes.insert(region.view.axes.len() - 1, ViewAxis::whole(2, 1));
        real
    }
}

/// The transform along one axis. A source that is shorter than `len` is padded with zeros.
struct Along {
    axis: usize,
    len: usize,
    /// The target's shape.
    shape: Vec<usize>,
    precision: DType,
    factor: f64,
    orthogonalizes: bool,
}

impl Along {
    fn type_two(&self, source: &Region, target: &Region) -> Vec<Stage> {
        let Self { axis, len, .. } = *self;
        let (shuffled, spectrum) = (self.signal(0), self.spectrum(1));
        let mut stages = Vec::new();
        if source.view.axes[axis].len < len {
            stages.push(Stage::Zeros(shuffled.clone()));
        }
        stages.extend(self.shuffle(source, &shuffled).map(|(plain, moved)| copy(plain, moved)));
        stages.push(self.fourier(Kind::RealToComplex, 2.0, shuffled, spectrum.clone()));

        // The upper half is the real part of `i w^k V[k]`, and `i` is `w^3n`.
        let (low, high) = (len / 2 + 1, (len - 1) / 2);
        let first_gain = if self.orthogonalizes { FRAC_1_SQRT_2 } else { 1.0 };
        let upper = spectrum.sliced(axis, 1, 1, high);
        stages.push(self.twiddle(spectrum, 0, first_gain, target.sliced(axis, 0, 1, low)));
        stages.push(self.twiddle(upper, 3 * len + 1, 1.0, target.sliced(axis, len - 1, -1, high)));
        stages
    }

    /// `w^k (x[k] + i x[n - k])` is the conjugate of `V[k]`, so a forward transform of it is `v`.
    fn type_three(&self, source: &Region, target: &Region) -> Vec<Stage> {
        let Self { axis, len, .. } = *self;
        let (pairs, spectrum, shuffled) = (self.spectrum(0), self.spectrum(1), self.signal(0));
        let [real, imaginary] = pairs.planes();
        let (held, bins) = (source.view.axes[axis].len, len / 2 + 1);
        let (low, first_high) = (held.min(bins), len - held + 1);
        let high = bins.saturating_sub(first_high);
        let first_gain = if self.orthogonalizes { SQRT_2 } else { 1.0 };
        let mut stages = vec![
            Stage::Zeros(if held < len { pairs.clone() } else { imaginary.sliced(axis, 0, 1, 1) }),
            copy(source.sliced(axis, 0, 1, low), real.sliced(axis, 0, 1, low)),
            copy(
                source.sliced(axis, held - 1, -1, high),
                imaginary.sliced(axis, first_high, 1, high),
            ),
            self.twiddle(pairs, 0, first_gain, spectrum.clone()),
            self.fourier(Kind::ComplexToReal, 1.0, spectrum, shuffled.clone()),
        ];
        stages.extend(self.shuffle(target, &shuffled).map(|(plain, moved)| copy(moved, plain)));
        stages
    }

    /// The even samples of `plain` and its odd ones, each with their places in `shuffled`.
    fn shuffle(&self, plain: &Region, shuffled: &Region) -> [(Region, Region); 2] {
        let (axis, held) = (self.axis, plain.view.axes[self.axis].len);
        let (even, odd) = (held.div_ceil(2), held / 2);
        [
            (plain.sliced(axis, 0, 2, even), shuffled.sliced(axis, 0, 1, even)),
            (plain.sliced(axis, 1, 2, odd), shuffled.sliced(axis, self.len - 1, -1, odd)),
        ]
    }

    /// The product with the powers of `w` from `first_power`, of which the first has a gain.
    fn twiddle(
        &self,
        source: Region,
        first_power: usize,
        first_gain: f64,
        target: Region,
    ) -> Stage {
        let count = source.view.axes[self.axis].len;
        let table = Table::new(4 * self.len, first_power..first_power + count, first_gain);
        let factors = Some(source.table_along(self.axis, table));
        Stage::Pointwise(Pointwise { source, factors, conjugates: false, target })
    }

    fn fourier(&self, kind: Kind, gain: f64, source: Region, target: Region) -> Stage {
        Stage::Fourier(Fourier {
            kind,
            direction: Direction::Forward,
            axes: vec![self.axis],
            scale: Scale::split(gain * self.factor),
            real_bin_zero: None,
            source,
            window: None,
            target,
        })
    }

    fn signal(&self, temporary: usize) -> Region {
        self.temporary(temporary, Element::Real(self.precision), self.len)
    }

    fn spectrum(&self, temporary: usize) -> Region {
        self.temporary(temporary, Element::Complex(self.precision), self.len / 2 + 1)
    }

    /// A short axis is stored outermost, so that the stages' inner loops run along the batch.
    fn temporary(&self, number: usize, element: Element, count: usize) -> Region {
        let place = if self.len <= MAX_SHORT_LEN { 0 } else { self.axis };
        let mut shape = self.shape.clone();
        shape.remove(self.axis);
        shape.insert(place, count);
        let mut region = Region::temporary(number, element, &shape);
        let along = region.view.axes.remove(place);
        region.view.axes.insert(self.axis, along);
        region
    }
}

fn copy(source: Region, target: Region) -> Stage {
    Stage::Pointwise(Pointwise { source, factors: None, conjugates: false, target })
}
