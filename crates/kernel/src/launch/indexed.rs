//! Gathers and scatters: copies in which a tensor of positions says where along one axis.

use super::{Form, Launch, Target};
use crate::nest::{Loop, Nest};
use crate::{Error, Strided};

/// The end of a copy that the positions point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexed {
    /// A gather.
    Source,
    /// A scatter.
    Destination,
}

impl Launch {
    /// Copies `from` into `to`. Along `axis` of the `indexed` one, which is not empty, each element
    /// is found by its entry of `positions`. All else broadcasts to the shape of the other one.
    ///
    /// The positions are int64, or on a GPU int32. Whoever runs it promises that they lie in the
    /// axis, and that no element is written twice.
    pub fn indexed(
        [from, positions, to]: [&Strided; 3],
        (indexed, axis): (Indexed, usize),
        target: Target,
    ) -> Result<Self, Error> {
        assert!(from.dtype() == to.dtype());
        if target == Target::Gpu && from.dtype().size_bytes() == 8 {
            let for_both_halves = positions.reshaped(&[positions.shape(), &[1]].concat())?;
            let positions = for_both_halves.expect("any layout can gain an axis of 1");
            let tensors = [&from.in_halves(), &positions, &to.in_halves()];
            return Self::indexed(tensors, (indexed, axis), target);
        }
        let (along, other) = if indexed == Indexed::Source { (0, to) } else { (2, from) };
        let mut views = [from.clone(), positions.clone(), to.clone()];
        let mut position = Loop { len: views[along].shape()[axis], ..Loop::ONCE };
        position.strides[along] = views[along].strides_elems()[axis];
        views[along] = views[along].sliced(axis, 0, 1, 1)?;
        for view in &mut views {
            *view = view.broadcast_to(other.shape())?;
        }
        let name = if indexed == Indexed::Source { "gather" } else { "scatter" };
        let mut routine = super::Routine::moving(name, Form::Indexed, from.dtype());
        routine.dtypes.insert(1, positions.dtype());
        let nests = vec![Nest::new(Loop::over(&views)), Nest::new([position])];
        Ok(Self::of(routine, nests, &[from.clone(), positions.clone()], to.clone()))
    }
}
