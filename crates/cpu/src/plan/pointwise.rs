//! The plan of a copy or a product: only the order of its loops.

use std::cmp::Reverse;

use dftops_core::{Element, stage};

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
        let mut loops = merged(target.shape().into_iter().enumerate().map(along).collect());
        loops.resize(loops.len().max(2), Loop::new(1, Offsets::default()));
        if Loop::turns(&loops) <= CACHED_ELEMS {
            let Loop { len, step, .. } = loops[0];
            let sizes = [source, target].map(|view| view.element.size_bytes() as isize);
            let has_gaps = [step.source, step.target] != sizes;
            let first = usize::from(len >= if has_gaps { MIN_ROW_LEN } else { MIN_ROW_LEN / 2 });
            loops[first..].sort_by_key(|each| Reverse(each.len));
        }
        Self {
            loops,
            source: source.element,
            factors: factors.map(|factors| factors.element),
            conjugates: stage.conjugates,
            target: target.element,
        }
    }

    pub fn cycles(&self) -> f64 {
        Loop::turns(&self.loops) as f64 * ELEMENT_CYCLES
    }
}
