//! The micro-kernels that read each row where it lies, and finish their sums in registers.

use dftops_cpu::simd::{Real, Vector};

use super::wishes::Granting;
use crate::cpu::product::curve::{greater, greatest, lesser};
use crate::cpu::product::load_some;
use crate::cpu::product::tiles::{self, MAX_HEIGHT, has_32_registers};

/// The terms of one turn of the innermost loop.
pub(super) const TURN_LEN: usize = 4;

pub(super) struct Tile<T> {
    /// Where each row's first tap is, and the step in that table to the next tap.
    pub sources: (*const *const T, usize),
    pub taps: usize,
    /// The elements that it skips at each tap, and those that it then reads.
    pub skipped: usize,
    pub len: usize,
    /// The weights, and their step from one term to the next.
    pub panel: (*const T, isize),
    /// The output at the tile's first column, and the offset of each row from that.
    pub output: *mut T,
    pub targets: *const usize,
    /// How many tiles of its height follow one another in those two tables.
    pub count: usize,
    /// The columns of the last vector.
    pub last_lanes: usize,
    /// Whether the output holds the sums of earlier terms.
    pub continues: bool,
    /// These are at the tile's first column.
    pub scale: Option<*const T>,
    pub shift: Option<*const T>,
    pub addend: Option<*const T>,
    pub bounds: Option<[T; 2]>,
    pub granting: Granting,
}

impl<T> Tile<T> {
    #[inline(always)]
    fn advance(&mut self, rows: usize) {
        self.sources.0 = self.sources.0.wrapping_add(rows);
        self.targets = self.targets.wrapping_add(rows);
    }
}

pub(super) type Routine<T> = unsafe fn(&mut Tile<T>);

/// The routines for panels of one width.
#[derive(Clone, Copy)]
pub(super) struct Routines<T> {
    /// The most rows of a tile of products.
    pub height: usize,
    /// For each number of rows.
    pub products: [Option<Routine<T>>; MAX_HEIGHT],
    pub depthwise: Routine<T>,
    pub greatest: Routine<T>,
}

/// The rows of every tile whose columns each read their own channel.
pub(super) const CHANNELWISE_HEIGHT: usize = 4;

impl<T> Routines<T> {
    pub fn new<V: Vector<Real = T>, const VECTORS: usize>() -> Self {
        macro_rules! products {
            ($($rows:literal)*) => {
                [$(if const { $rows <= height::<V>(VECTORS) } {
                    Some(products::<V, $rows, VECTORS> as Routine<T>)
                } else {
                    None
                }),*]
            };
        }
        Self {
            height: height::<V>(VECTORS),
            products: products!(1 2 3 4 5 6 7 8),
            depthwise: channelwise::<V, VECTORS, false>,
            greatest: channelwise::<V, VECTORS, true>,
        }
    }
}

const fn height<V>(vectors: usize) -> usize {
    let rows = if has_32_registers::<V>() { 24 } else { 12 } / vectors;
    if rows < MAX_HEIGHT { rows } else { MAX_HEIGHT }
}

/// The chances to prefetch that a dense tile of this width has.
pub(super) const fn chances_in_a_turn(width_bytes: usize) -> usize {
    if width_bytes > 128 { 2 } else { 1 }
}

/// Hides where a pointer comes from. The compiler would give all rows one index register, and a
/// multiply-add that reads through an index takes two of the processor's slots.
#[inline(always)]
fn opaque<T>(pointer: *const T) -> *const T {
    #[cfg(target_arch = "x86_64")]
    let pointer = pointer.map_addr(|mut address| {
        // SAFETY: the template is only a comment.
        unsafe { std::arch::asm!("/* {} */", inout(reg) address, options(nomem, nostack, preserves_flags)) };
        address
    });
    pointer
}

unsafe fn products<V: Vector, const ROWS: usize, const VECTORS: usize>(tile: &mut Tile<V::Real>) {
    // SAFETY: the promise of `Direct::write`, which exists only for an instruction set at hand.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                for _ in 0..tile.count {
                    let mut sums = [[V::constant(0.0); VECTORS]; ROWS];
                    let ((mut panel, step), mut granting) = (tile.panel, tile.granting);
                    let chances = chances_in_a_turn(VECTORS * size_of::<V>());
                    for tap in 0..tile.taps {
                        let mut rows: [*const V::Real; ROWS] =
                            tile.sources.0.add(tap * tile.sources.1).cast::<[_; ROWS]>().read();
                        let mut at = tile.skipped;
                        // With one vector in a row, each factor is read by the multiply-add itself.
                        if const { VECTORS == 1 && size_of::<V>() == 64 } {
                            rows.iter_mut().for_each(|row| *row = opaque(row.add(at)));
                            at = 0;
                        }
                        for _ in 0..tile.len / TURN_LEN {
                            // Written out, since the compiler would not unroll it.
                            macro_rules! terms {
                            ($($term:literal)*) => {$(
                                if $term % (TURN_LEN / chances) == 0 {
                                    granting.chance();
                                }
                                add_term(&mut sums, panel, &rows, at + $term);
                                panel = panel.wrapping_offset(step);
                            )*};
                        }
                            terms!(0 1 2 3);
                            if const { VECTORS == 1 && size_of::<V>() == 64 } {
                                rows.iter_mut().for_each(|row| *row = opaque(row.add(TURN_LEN)));
                            } else {
                                at += TURN_LEN;
                            }
                        }
                        for term in 0..tile.len % TURN_LEN {
                            add_term(&mut sums, panel, &rows, at + term);
                            panel = panel.wrapping_offset(step);
                        }
                    }
                    tile.granting = granting;
                    finish(sums, tile, 0, [ROWS, tile.last_lanes]);
                    tile.advance(ROWS);
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn add_term<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    panel: *const V::Real,
    rows: &[*const V::Real; ROWS],
    at: usize,
) {
    // SAFETY: the caller's term can be read in the panel and in each row.
    unsafe {
        tiles::add_term(
            sums,
            panel,
            #[inline(always)]
            |row| *rows[row].add(at),
        );
    }
}

unsafe fn channelwise<V: Vector, const VECTORS: usize, const IS_GREATEST: bool>(
    tile: &mut Tile<V::Real>,
) {
    // SAFETY: as in `products`.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                for _ in 0..tile.count {
                    let results = if tile.last_lanes == V::LANES {
                        over_taps::<V, VECTORS, IS_GREATEST>(tile, V::LANES)
                    } else {
                        over_taps::<V, VECTORS, IS_GREATEST>(tile, tile.last_lanes)
                    };
                    finish(results, tile, 0, [CHANNELWISE_HEIGHT, tile.last_lanes]);
                    tile.advance(CHANNELWISE_HEIGHT);
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn over_taps<V: Vector, const VECTORS: usize, const IS_GREATEST: bool>(
    tile: &Tile<V::Real>,
    last_lanes: usize,
) -> [[V; VECTORS]; CHANNELWISE_HEIGHT] {
    let (mut panel, step) = tile.panel;
    // SAFETY: the caller's promise.
    unsafe {
        let start = V::constant(if IS_GREATEST { f64::NEG_INFINITY } else { 0.0 });
        let mut results = [[start; VECTORS]; CHANNELWISE_HEIGHT];
        for tap in 0..tile.taps {
            let (sources, mut weights) =
                (tile.sources.0.add(tap * tile.sources.1), [start; VECTORS]);
            if !IS_GREATEST {
                weights = load_row(panel, V::LANES);
                panel = panel.wrapping_offset(step);
            }
            for (row, results) in results.iter_mut().enumerate() {
                let values: [V; VECTORS] =
                    load_row((*sources.add(row)).add(tile.skipped), last_lanes);
                for at in 0..VECTORS {
                    results[at] = match IS_GREATEST {
                        true => greatest(results[at], values[at]),
                        false => values[at].mul_add(weights[at], results[at]),
                    }
                    .pin();
                }
            }
        }
        results
    }
}

#[inline(always)]
unsafe fn load_row<V: Vector, const VECTORS: usize>(
    from: *const V::Real,
    last_lanes: usize,
) -> [V; VECTORS] {
    // SAFETY: the caller's row can be read.
    unsafe {
        let mut row = [load_some(from.add((VECTORS - 1) * V::LANES), last_lanes); VECTORS];
        for (at, vector) in row[..VECTORS - 1].iter_mut().enumerate() {
            *vector = V::load(from.add(at * V::LANES));
        }
        row
    }
}

/// Finishes sums that start at this column of the tile, and stores so many rows, with so many lanes
/// of their last vector. Every load comes before every store, so a row may stand twice in a tile.
#[inline(always)]
pub(super) unsafe fn finish<V: Vector, const ROWS: usize, const VECTORS: usize>(
    mut sums: [[V; VECTORS]; ROWS],
    tile: &Tile<V::Real>,
    column: usize,
    [rows, lanes]: [usize; 2],
) {
    // Written out for each row, since a loop that is not unrolled would keep the sums in memory.
    macro_rules! each_row {
        ($row:ident => $work:block) => {
            each_row!($row => $work 0 1 2 3 4 5 6 7)
        };
        ($row:ident => $work:block $($number:literal)*) => {{
            $(if const { $number < ROWS } {
                let $row = $number % ROWS;
                $work
            })*
        }};
    }
    macro_rules! join {
        ($row:ident => $others:expr, $join:expr) => {
            each_row!($row => {
                let others: [V; VECTORS] = $others;
                for at in 0..VECTORS {
                    sums[$row][at] = $join(sums[$row][at], others[at]);
                }
            })
        };
    }
    let (output, targets) = (tile.output.wrapping_add(column), tile.targets);
    // SAFETY: the caller's promise.
    unsafe {
        if tile.continues {
            join!(row => load_row(output.add(*targets.add(row)), lanes), V::add);
        }
        if let Some(scale) = tile.scale {
            let scale = load_row(scale.add(column), lanes);
            join!(row => scale, V::mul);
        }
        if let Some(shift) = tile.shift {
            let shift = load_row(shift.add(column), lanes);
            join!(row => shift, V::add);
        }
        if let Some(addend) = tile.addend {
            join!(row => load_row(addend.add(column + *targets.add(row)), lanes), V::add);
        }
        if let Some([low, high]) = tile.bounds {
            join!(row => [V::splat(low); VECTORS], |sum, low| greater(low, sum));
            if high < V::Real::round_from(f64::INFINITY) {
                join!(row => [V::splat(high); VECTORS], |sum, high| lesser(high, sum));
            }
        }
        each_row!(row => {
            if row >= rows {
                return;
            }
            let to = output.add(*targets.add(row));
            for (at, sum) in sums[row].iter().enumerate() {
                if at + 1 < VECTORS || lanes == V::LANES {
                    sum.store(to.add(at * V::LANES));
                } else {
                    sum.store_first(to.add(at * V::LANES), lanes);
                }
            }
        });
    }
}
