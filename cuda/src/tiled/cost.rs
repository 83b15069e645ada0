//! Estimates what a pass's steps cost, and sizes a block by that. The constants are rounded from the
//! counts of `scripts/count-instructions`.

use super::steps::{Action, Step};
use super::tile::Tile;
use crate::Tuning;
use crate::job::JobKind;

const WARP: usize = 32;
const REGISTERS: usize = 65536;
/// With 512 threads each may have 128 registers, which the largest butterfly needs.
const MAX_THREADS: usize = 512;
const MIN_THREADS: usize = 64;
/// As many as the smallest multiprocessor takes.
const MAX_RESIDENT_BLOCKS: usize = 16;
/// What it takes to find an item's addresses.
const ITEM_INSTRUCTIONS: usize = 24;
/// The most sums that a thread of a prime stage holds.
const MAX_PRIME_SUMS: usize = 32;

/// How the threads of a prime stage share a line: `groups` of them make `pairs` pairs of bins each.
pub(super) struct PrimeShare {
    pub groups: usize,
    pub pairs: usize,
}

impl PrimeShare {
    pub fn new(prime: usize, is_real: bool) -> Self {
        let (bins, sums_of_pair) = (prime / 2 + 1, if is_real { 2 } else { 4 });
        // One load fetches the roots of two pairs.
        let pairs = bins.div_ceil(bins.div_ceil(MAX_PRIME_SUMS / sums_of_pair)).next_multiple_of(2);
        Self { groups: bins.div_ceil(pairs), pairs }
    }
}

/// A step as a thread sees it.
struct Load {
    /// The threads that share an item.
    threads: usize,
    instructions: usize,
    /// The complex values in its registers. A prime stage has as many roots there as sums.
    values: usize,
}

impl Load {
    fn of(tile: &Tile, step: &Step) -> Self {
        let (radix, mirrors) = (step.radix(tile), step.mirrors(tile));
        let for_each_value = match step.action {
            Action::Prime { is_real, .. } => {
                let threads = PrimeShare::new(radix, is_real).groups;
                let instructions = radix / 2 * (MAX_PRIME_SUMS + 12);
                return Self { threads, instructions, values: MAX_PRIME_SUMS };
            }
            Action::Butterflies(digit) => {
                let twiddles = if tile.twiddle_dims(digit).is_empty() { 0 } else { 4 };
                5 * (radix * radix).ilog2() as usize / 4 + twiddles
            }
            Action::Twiddle(_) => 5,
            Action::Run(_) | Action::Copy => 0,
        } + if mirrors { 5 } else { 0 };
        let ways = if step.work == JobKind::Filter { 2 } else { 1 };
        let (values, addresses) = if mirrors { (2 * radix, 2) } else { (radix, 1) };
        let instructions = values * (2 + ways * for_each_value) + addresses * ITEM_INSTRUCTIONS;
        Self { threads: 1, instructions, values }
    }
}

/// The instructions of a block, if each step goes in rounds of `threads`, idle ones included.
fn in_rounds(tile: &Tile, steps: &[Step], threads: usize) -> usize {
    let each = steps.iter().map(|step| {
        let load = Load::of(tile, step);
        step.items().div_ceil(threads / load.threads) * threads * load.instructions
    });
    each.sum()
}

pub(super) fn instructions(tile: &Tile, steps: &[Step]) -> usize {
    in_rounds(tile, steps, WARP)
}

/// The size of a block, and how many of them must fit on a multiprocessor together.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub threads: usize,
    /// The assembler keeps to the registers that this leaves. Told nothing, it takes all that it can
    /// use, or spills to fit one more block.
    pub resident: usize,
}

impl Block {
    /// About as many threads as the tuning asks for, but few enough that registers leave room for
    /// some of the `fitting` blocks that shared memory does: one loads while another computes.
    pub fn new(tile: &Tile, steps: &[Step], fitting: usize) -> Self {
        let Tuning { resident_threads, thread_values, .. } = tile.tuning;
        let values = steps.iter().map(|step| Load::of(tile, step).values).max().unwrap_or(1);
        // Each of four schedulers has its own registers, so they are filled four warps at a time.
        let by_registers = REGISTERS / (3 * values + 40) / (4 * WARP) * (4 * WARP);
        let resident_threads = resident_threads.min(by_registers.max(MAX_THREADS));

        let room = (resident_threads / fitting.min(3) / WARP * WARP).min(MAX_THREADS);
        let most = (tile.values() / thread_values).next_multiple_of(WARP).clamp(MIN_THREADS, room);
        // Fewer threads idle less, but hide less latency. Half as many must save a fifth.
        let cost = |&threads: &usize| in_rounds(tile, steps, threads) * (3 * most - threads);
        let candidates = ((most / 2).max(MIN_THREADS)..=most).rev().step_by(WARP);
        let threads = candidates.min_by_key(cost).unwrap_or(most);
        Self {
            threads,
            resident: (resident_threads / threads).min(fitting).min(MAX_RESIDENT_BLOCKS),
        }
    }
}
