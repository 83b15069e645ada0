//! A plan's passes over main memory, as the cost model's cache sizes predict them.

use dftops_core::{Call, Layout};

use super::{Buffer, Loop, Plan};
use crate::caches::Caches;
use crate::{Engine, prepare};

pub struct Pass {
    pub description: String,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

impl Engine<'_> {
    /// The passes of the plan that [`Self::call`] would follow between dense tensors.
    pub fn passes(&self, call: &Call) -> Vec<Pass> {
        let size_bytes = |layout: &Layout| layout.span_bytes().len();
        let bytes_read = size_bytes(call.input()) + call.operand().map_or(0, size_bytes);
        prepare::plan(self.simd, call).passes(1, bytes_read, size_bytes(call.output()))
    }
}

impl Plan {
    /// The sizes are totals over all the `turns` that this plan runs.
    fn passes(&self, turns: usize, bytes_read: usize, bytes_written: usize) -> Vec<Pass> {
        let whole = || vec![Pass { description: self.to_string(), bytes_read, bytes_written }];
        let chain = match self {
            Self::Chain(chain) => chain,
            Self::Fold(fold) if fold.matrix_bytes() > Caches::of_machine().max_cached_bytes() => {
                let matrix = fold.matrix_bytes().saturating_mul(turns);
                let sizes = [
                    &[bytes_read, matrix][..],
                    &[matrix][..usize::from(fold.is_filter())],
                    &[bytes_written],
                ]
                .concat();
                let pass = |(number, sizes): (usize, &[usize])| Pass {
                    description: format!("step {} of {self}", number + 1),
                    bytes_read: sizes[0],
                    bytes_written: sizes[1],
                };
                return sizes.windows(2).enumerate().map(pass).collect();
            }
            // A second part only takes what is left over of the batch, or mends a few bins.
            Self::Parts(parts) => {
                return parts.first().map_or_else(Vec::new, |(_, part)| {
                    part.passes(turns, bytes_read, bytes_written)
                });
            }
            _ => return whole(),
        };
        let turns = turns.saturating_mul(Loop::turns(&chain.blocks)).max(1);
        let between_bytes = |buffer| match buffer {
            Buffer::Temp(number) => chain.temp_bytes[number].saturating_mul(turns),
            Buffer::Target => bytes_written,
        };
        let cache_bytes = Caches::of_machine().max_cached_bytes();
        let stays = |(link, buffer): &(Plan, Buffer)| {
            (between_bytes(*buffer) / turns).max(link.scratch_bytes()) <= cache_bytes
        };
        if chain.links.iter().all(stays) {
            return whole();
        }
        let mut read = bytes_read;
        let links = chain.links.iter().flat_map(|(link, buffer)| {
            let written = between_bytes(*buffer);
            link.passes(turns, std::mem::replace(&mut read, written), written)
        });
        links.collect()
    }
}
