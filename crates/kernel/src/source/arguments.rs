//! The numbers that a generated kernel is launched with.

use std::fmt;

use super::Grid;
use super::loops::{PRODUCT_SCRATCH_LEN, TILE_SIDE};
use crate::body::Class;
use crate::launch::{Form, Sharing};
use crate::{Launch, Routine};

/// A field of the kernel's `sizes`.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Named(&'static str),
    Offset { tensor: usize },
    Count { nest: &'static str },
    Len { nest: &'static str, axis: usize },
    Stride { nest: &'static str, axis: usize, tensor: usize },
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Offset { tensor } => write!(f, "offset{tensor}"),
            Self::Count { nest } => write!(f, "{nest}_count"),
            Self::Len { nest, axis } => write!(f, "{nest}{axis}_len"),
            Self::Stride { nest, axis, tensor } => write!(f, "{nest}{axis}_stride{tensor}"),
        }
    }
}

impl Routine {
    pub(super) fn nest_names(&self) -> &'static [&'static str] {
        match self.form {
            Form::Map => &["element"],
            Form::Indexed => &["element", "position"],
            Form::Reduce(_) => &["result", "value"],
            Form::Product => &["batch", "row", "column", "depth"],
        }
    }

    /// How many values a block's threads share.
    pub(super) fn scratch_len(&self) -> usize {
        match self.form {
            Form::Map | Form::Indexed => 0,
            Form::Reduce(_) => self.schedule.threads,
            Form::Product => PRODUCT_SCRATCH_LEN,
        }
    }
}

impl Launch {
    pub fn grid(&self) -> Grid {
        let (schedule, count) = (self.routine.schedule, |nest: usize| self.nests[nest].count());
        let blocks = match self.routine.form {
            Form::Map | Form::Indexed => {
                count(0).div_ceil(schedule.threads * schedule.serial.unwrap_or(1))
            }
            Form::Reduce(_) => {
                (count(0) * self.sharing.parts).div_ceil(schedule.threads / self.sharing.lanes)
            }
            Form::Product => count(0) * count(1).div_ceil(TILE_SIDE) * count(2).div_ceil(TILE_SIDE),
        };
        let value_bytes = if Class::of(self.routine.body.dtype()) == Class::F32 { 4 } else { 8 };
        let shared_bytes = self.routine.scratch_len() * value_bytes;
        Grid { blocks, threads: schedule.threads, shared_bytes }
    }

    /// The kernel's `sizes`. In CUDA each takes 64 bits, after the tensors' addresses. In WGSL each
    /// takes 32, in a buffer before the tensors'.
    pub fn sizes(&self) -> impl Iterator<Item = i64> {
        self.fields().into_iter().map(|(_, value)| value as i64)
    }

    pub(super) fn fields(&self) -> Vec<(Field, isize)> {
        let mut counts = vec![(Field::Named("blocks"), self.grid().blocks)];
        if let Form::Reduce(_) = self.routine.form {
            let Sharing { parts, lanes, is_along_memory } = self.sharing;
            let slots = self.routine.schedule.threads / lanes;
            let (lane_step, slot_step) = if is_along_memory { (1, lanes) } else { (slots, 1) };
            let part_len = self.nests[1].count().div_ceil(parts);
            let names = ["parts", "part_len", "lanes", "lane_step", "slots", "slot_step"];
            let values = [parts, part_len, lanes, lane_step, slots, slot_step];
            counts.extend(names.map(Field::Named).into_iter().zip(values));
        }
        let offsets = self.offsets_elems.iter().enumerate();
        counts.extend(offsets.map(|(tensor, &offset)| (Field::Offset { tensor }, offset)));

        let mut fields: Vec<_> = counts.into_iter().map(|(it, n)| (it, n as isize)).collect();
        for (&nest, loops) in self.routine.nest_names().iter().zip(&self.nests) {
            fields.push((Field::Count { nest }, loops.count() as isize));
            for (axis, each) in loops.0.iter().enumerate() {
                fields.push((Field::Len { nest, axis }, each.len as isize));
                let strides = each.strides.iter().take(self.routine.dtypes.len()).enumerate();
                fields
                    .extend(strides.map(|(tensor, &n)| (Field::Stride { nest, axis, tensor }, n)));
            }
        }
        fields
    }
}
