//! Nests of loops, each with the step that it takes through every tensor.

use dftops_core::shape;

use crate::{MAX_INPUTS, Strided};

/// A number of elements for each of a kernel's inputs, and then for its output.
pub(crate) type Places = [isize; MAX_INPUTS + 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loop {
    pub len: usize,
    pub strides: Places,
}

impl Loop {
    pub const ONCE: Self = Self { len: 1, strides: [0; _] };

    /// The loops over the axes of tensors of one shape.
    pub fn over(tensors: &[Strided]) -> Vec<Self> {
        let along = |(axis, &len): (usize, &usize)| {
            let stride = |at: usize| tensors.get(at).map_or(0, |it| it.strides_elems()[axis]);
            Self { len, strides: std::array::from_fn(stride) }
        };
        tensors[0].shape().iter().enumerate().map(along).collect()
    }

    /// Whether, in `tensor`, this loop goes on just where `inner` ends.
    pub fn continues(&self, inner: &Self, tensor: usize) -> bool {
        shape::continues(self.strides[tensor], inner.len, inner.strides[tensor])
    }

    /// How far one iteration moves through the first `tensors`, in all.
    pub fn reach(&self, tensors: usize) -> usize {
        let strides = self.strides[..tensors].iter();
        strides.fold(0, |sum, stride| sum.saturating_add(stride.unsigned_abs()))
    }

    pub fn advance(&self, places: &mut Places, iterations: usize) {
        for (place, stride) in places.iter_mut().zip(self.strides) {
            *place += iterations as isize * stride;
        }
    }
}

/// One or more loops, the outermost first. No two of them can be merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Nest(pub Vec<Loop>);

impl Nest {
    pub fn new(loops: impl IntoIterator<Item = Loop>) -> Self {
        let loops = loops.into_iter().filter(|each| each.len != 1);
        let merged = shape::merge_axes(loops, |outer, inner| {
            let continues = (0..=MAX_INPUTS).all(|tensor| outer.continues(inner, tensor));
            continues.then(|| Loop { len: outer.len * inner.len, ..*inner })
        });
        Self(if merged.is_empty() { vec![Loop::ONCE] } else { merged })
    }

    /// The iterations of all its loops.
    pub fn count(&self) -> usize {
        self.0.iter().map(|each| each.len).product()
    }

    pub fn innermost(&self) -> Loop {
        self.0[self.0.len() - 1]
    }

    /// Moves `places` from the first iteration to that of this number.
    pub fn advance(&self, places: &mut Places, mut iteration: usize) {
        for each in self.0[1..].iter().rev() {
            each.advance(places, iteration % each.len);
            iteration /= each.len;
        }
        self.0[0].advance(places, iteration);
    }

    /// The one stride that walks `tensor` through the whole nest, if there is one.
    pub fn even_stride(&self, tensor: usize) -> Option<isize> {
        let is_even = self.0.windows(2).all(|pair| pair[0].continues(&pair[1], tensor));
        is_even.then(|| self.innermost().strides[tensor])
    }
}
