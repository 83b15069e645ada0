//! The plan of a copy or a product: only the order of its loops.

use std::cmp::Reverse;

use dftops_core::{Element, Parts, stage};

use super::job::merged;
use super::{Loop, Offsets};

/// So few elements are in the cache, where any order of loops is as good as that of memory.
const CACHED_ELEMS: usize = 16 << 10;
/// A shorter row costs more to start than its vectors save. One with no gaps may be half as long.
const MIN_ROW_LEN: usize = 16;
const ELEMENT_CYCLES: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Pointwise {
    /// From the innermost. There are at least two.
    pub loops: Vec<Loop>,
    pub source: Element,
    /// With none, it is a copy.
    pub factors: Option<Element>,
    pub conjugates: bool,
    /// Whether a real target takes the square root of each product.
    pub takes_root: bool,
    pub target: Element,
}

impl Pointwise {
    pub fn new(stage: &stage::Pointwise) -> Self {
        let (source, target) = (&stage.source.view, &stage.target.view);
        let factors = stage.factors.as_ref().map(|factors| &factors.view);
        let along = |(axis, len)| {
            let weights = factors.map_or(0, |factors| factors.stride_bytes(axis));
            let (source, target) = (source.stride_bytes(axis), target.stride_bytes(axis));
            Loop::new(len, Offsets { source, target, weights })
        };
        let mut loops: Vec<_> = target.shape().into_iter().enumerate().map(along).collect();
        let mut elements = [source.element, target.element];
        if factors.is_none() && target.element.is_complex() {
            // A copy goes number by number.
            elements = elements.map(|element| Element::Real(element.dtype()));
            let [source, target] = elements.map(|element| element.size_bytes() as isize);
            loops.push(Loop::new(2, Offsets { source, target, weights: 0 }));
        }
        let mut loops = merged(loops);
        loops.resize(loops.len().max(2), Loop::new(1, Offsets::default()));
        if Loop::turns(&loops) <= CACHED_ELEMS {
            let Loop { len, step, .. } = loops[0];
            let sizes = elements.map(|element| element.size_bytes() as isize);
            let has_gaps = [step.source, step.target] != sizes;
            let first = usize::from(len >= if has_gaps { MIN_ROW_LEN } else { MIN_ROW_LEN / 2 });
            loops[first..].sort_by_key(|each| Reverse(each.len));
        }
        Self {
            loops,
            source: elements[0],
            factors: factors.map(|factors| factors.element),
            conjugates: stage.conjugates,
            takes_root: target.parts == Parts::Magnitude,
            target: elements[1],
        }
    }

    pub fn cycles(&self) -> f64 {
        Loop::turns(&self.loops) as f64 * ELEMENT_CYCLES
    }
}
