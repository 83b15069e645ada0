//! Products of matrices whose rows, columns and depth are any nests of loops.

use std::ops::Range;

use dftops_cpu::simd::Real;
use dftops_cpu::{Engine, Simd};

use super::ahead::{Ahead, Stream};
use super::curve::Curve;
use super::direct::{Direct, HAS_DIRECT_PRODUCTS, Kind, MIN_PREFETCHED_LEN, Part, Rows, Wishes};
use super::finish::{Activation, Block, Finish};
use super::panels::{Packing, Panel, Panels, are_neighbours};
use super::tiles::{MAX_HEIGHT, Sums};
use super::{Floats, Loops, MIN_BUSY_ROWS, Team, even_len, parts, portion, scratch, spread_pitch};
use crate::cpu::{BoundLaunch, Isa};
use crate::nest::{Loop, Nest, Places};

const OUTPUT: usize = 2;
/// A deeper product is done in slices, which are added up in the output.
const MAX_SLICE_LEN: usize = 1024;
/// From this depth on, a strip is many rows of one panel, and the next panel is fetched meanwhile.
/// In a shallower product the stores matter more, so a strip is a few long rows.
const MIN_TALL_DEPTH: usize = 192;
/// The left factor's rows in a tall strip stay in the second-level cache.
const TALL_ELEMS: usize = 1 << 17;
const MAX_TALL_ROWS: usize = 256;
/// The panels that a thread holds at once, for tall strips and for wide ones.
const HELD_ELEMS: [usize; 2] = [1 << 18, 1 << 16];
const MAX_HELD_COLUMNS: usize = 1024;
/// Fewer rows would not repay packing the panels again.
const MIN_PIECE_ROWS: usize = 64;
/// A left factor whose terms are further apart is copied, since each would take a cache line.
const MAX_TERM_GAP: usize = 8;
/// Direct products read the right factor where it lies, if it meets no more rows than this.
const MAX_UNPACKED_ROWS: usize = 32;
/// A shallow direct product makes about this many sums at a time, within these numbers of rows.
const DIRECT_ELEMS: usize = 32 << 10;
const DIRECT_ROWS: [usize; 2] = [24, 96];

/// Runs a launch of the form `Product`.
pub(in crate::cpu) fn run<T: Real>(bound: &BoundLaunch, engine: Engine) {
    let [batch, rows, columns, depth] = &bound.launch.nests[..] else {
        unreachable!("a product has four nests")
    };
    // Vectors run along the output's memory, unless that side leaves most of their lanes empty.
    let loops = Loops::<T>::new(engine.simd);
    let merit = |side: &Nest| {
        let filled = side.count() as f64 / side.count().next_multiple_of(loops.tiles.lanes) as f64;
        if side.even_stride(OUTPUT) == Some(1) { 3.0 * filled } else { filled }
    };
    let (sides, [left, right]) = if merit(rows) > merit(columns) {
        ([columns, rows], [1, 0])
    } else {
        ([rows, columns], [0, 1])
    };
    let firsts = [0, 1, OUTPUT].map(|tensor| bound.address(tensor, &bound.origin()).cast());
    let finish = Finish {
        scale: None,
        shift: None,
        addend: None,
        adds_last: false,
        bounds: None,
        activation: None,
    };
    let is_packed = false;
    let product =
        Product { batch, sides, depth, left, right, firsts, is_packed, finish, curve: None, loops };
    // SAFETY: the bound launch vouches for all that its nests reach.
    unsafe { product.run(engine) };
}

/// The elements of a packed matrix of this shape.
pub fn packed_matrix_len([depth, columns]: [usize; 2], simd: Simd) -> usize {
    Panels::new(&Loops::<f32>::new(simd).tiles, columns).width().saturating_mul(depth)
}

/// Packs the right factor of [`multiply_packed`].
pub fn pack_matrix(matrix: &Floats, packed: &mut [f32], simd: Simd) {
    let (&[depth, columns], &[down, across]) =
        (matrix.layout.shape(), matrix.layout.strides_elems())
    else {
        panic!("a matrix has two axes")
    };
    assert_eq!(packed.len(), packed_matrix_len([depth, columns], simd));
    let loops = Loops::<f32>::new(simd);
    let offsets =
        |range: Range<usize>, step| range.map(|at| at as isize * step).collect::<Vec<_>>();
    let (panels, rows) = (Panels::new(&loops.tiles, columns), &offsets(0..depth, down));
    for Panel { columns, width } in (0..panels.count).map(|number| panels.get(number)) {
        let to = packed[columns.start * depth..].as_mut_ptr();
        let columns = &offsets(columns, across);
        // SAFETY: the offsets lie in the matrix, and the panel in `packed`.
        unsafe { (loops.pack)(&Packing { from: matrix.first(), rows, columns, to, width }) };
    }
}

/// The product of `left`, along its last axis, and a packed matrix with this many columns. Neither
/// is empty. The output is dense.
pub fn multiply_packed(
    left: &Floats,
    (packed, columns): (&[f32], usize),
    mut finish: Finish<f32>,
    output: &mut [f32],
    engine: Engine,
) {
    let mut rows = Loop::over(std::slice::from_ref(&left.layout));
    let depth = Nest::new(rows.pop());
    let mut len = columns;
    for each in rows.iter_mut().rev() {
        (each.strides[OUTPUT], len) = (len as isize, len * each.len);
    }
    assert!(output.len() == len && len > 0 && depth.count() > 0);
    assert_eq!(packed.len(), packed_matrix_len([depth.count(), columns], engine.simd));
    finish.check(columns, len);
    let mut across = Loop { len: columns, ..Loop::ONCE };
    across.strides[OUTPUT] = 1;
    let product = Product {
        batch: &Nest::new([]),
        sides: [&Nest::new(rows), &Nest(vec![across])],
        depth: &depth,
        left: 0,
        right: 1,
        firsts: [left.first().cast_mut(), packed.as_ptr().cast_mut(), output.as_mut_ptr()],
        is_packed: true,
        curve: finish.take_curve(),
        finish,
        loops: Loops::new(engine.simd),
    };
    // SAFETY: the nests were made from the left factor, and the other lengths checked against them.
    unsafe { product.run(engine) };
}

struct Product<'a, T> {
    batch: &'a Nest,
    /// The rows and the columns. Each is evenly spaced in the output.
    sides: [&'a Nest; 2],
    depth: &'a Nest,
    /// Which of the nests' tensors each factor is.
    left: usize,
    right: usize,
    /// The element at index zero of each tensor.
    firsts: [*mut T; 3],
    /// Whether the right factor is panels already.
    is_packed: bool,
    /// It does nothing unless the output is dense and row-major.
    finish: Finish<'a, T>,
    curve: Option<Curve>,
    loops: Loops<T>,
}

// SAFETY: threads share the factors, and each writes its own elements of the output.
unsafe impl<T> Sync for Product<'_, T> {}

/// How a product is cut.
struct Plan {
    panels: Panels,
    slice_len: usize,
    /// The rows and the panels of a strip.
    strip: [usize; 2],
    /// Into how many pieces the rows and the panels are cut.
    cuts: [usize; 2],
    /// The most panels in a piece.
    held: usize,
    copies_left: bool,
}

/// One thread's memory.
struct Workspace<'a, T> {
    strip: *mut T,
    panels: *mut T,
    left: *mut T,
    rows: Offsets,
    columns: Offsets,
    left_depth: Offsets,
    right_depth: Offsets,
    /// The rows and the depth of a copied left factor.
    copied: [Vec<isize>; 2],
    activation: Option<Activation<'a>>,
    /// For direct products.
    direct_rows: Rows<T>,
    wishes: Wishes,
}

impl<T: Real> Product<'_, T> {
    /// The direct products, if the terms are neighbours, and so are the output's columns.
    fn direct(&self) -> Option<&Direct<T>> {
        let suits = HAS_DIRECT_PRODUCTS
            && self.depth.even_stride(self.left) == Some(1)
            && self.sides[1].innermost().strides[OUTPUT] == 1;
        self.loops.direct.as_ref().filter(|_| suits)
    }

    fn plan(&self, team: Team) -> Plan {
        let ([rows, columns], tiles) = (self.sides.map(Nest::count), &self.loops.tiles);
        let panels = Panels::new(tiles, columns);
        let slice_len = even_len(self.depth.count(), MAX_SLICE_LEN);
        let is_tall = slice_len >= MIN_TALL_DEPTH;
        let held_columns = (HELD_ELEMS[usize::from(!is_tall)] / slice_len).min(MAX_HELD_COLUMNS);
        let mut cuts = [1, panels.count.div_ceil(held_columns / tiles.width())];
        let most = [rows / MIN_PIECE_ROWS, panels.count / cuts[1]];
        let longer = usize::from(columns >= rows);
        for side in [longer, 1 - longer] {
            cuts[side] *= team.cuts(self.batch.count() * cuts[0] * cuts[1], most[side]);
        }
        let held = panels.count.div_ceil(cuts[1]);
        let gap = self.depth.innermost().strides[self.left].unsigned_abs();
        let copies_left = gap > MAX_TERM_GAP && held > 1;
        let tile_rows = tiles.height_beside(panels.get(0).width);
        let strip = if is_tall {
            let height =
                even_len(rows.div_ceil(cuts[0]), MAX_TALL_ROWS.min(TALL_ELEMS / slice_len));
            [height.next_multiple_of(tile_rows), 1]
        } else if self.direct().is_some() {
            let height =
                (DIRECT_ELEMS / (held * tiles.width())).clamp(DIRECT_ROWS[0], DIRECT_ROWS[1]);
            [height.next_multiple_of(tile_rows), held]
        } else {
            [2 * tile_rows, held]
        };
        Plan { panels, slice_len, strip, cuts, held, copies_left }
    }

    /// # Safety
    /// All that the nests reach can be read, or in the output written. No nest is empty.
    unsafe fn run(&self, engine: Engine) {
        let [batch, rows, columns] = [self.batch, self.sides[0], self.sides[1]].map(Nest::count);
        let sums = (batch * columns).saturating_mul(rows.max(MIN_BUSY_ROWS));
        let team = Team::new(engine.threads, sums, self.depth.count());
        let (plan, width) = (self.plan(team), self.loops.tiles.width());
        let [row_cuts, column_cuts] = plan.cuts;
        team.share(batch * row_cuts * column_cuts, &|pieces| {
            let copied_pitch = spread_pitch(plan.strip[0]);
            let (_memory, [strip, panels, left]) = scratch([
                (plan.strip[0] + MAX_HEIGHT) * plan.strip[1] * width,
                if self.is_packed { 0 } else { plan.held * width * plan.slice_len },
                if plan.copies_left { copied_pitch * plan.slice_len } else { 0 },
            ]);
            let copied = [(plan.strip[0], 1), (plan.slice_len, copied_pitch)].map(|(len, step)| {
                (0..if plan.copies_left { len } else { 0 }).map(|at| (at * step) as isize).collect()
            });
            let (storages, isa) = ([self.firsts[OUTPUT].cast(); 2], Isa::named(engine.simd.name()));
            let bound = self.finish.bound_activation(&storages, isa);
            let mut space = Workspace {
                strip,
                panels,
                left,
                rows: Offsets::default(),
                columns: Offsets::default(),
                left_depth: Offsets::default(),
                right_depth: Offsets::default(),
                copied,
                activation: bound.as_ref().map(Activation::new),
                direct_rows: Rows::new(),
                wishes: Wishes::default(),
            };
            for piece in pieces {
                let mut places = Places::default();
                self.batch.advance(&mut places, piece / column_cuts / row_cuts);
                let tiles =
                    portion(rows.div_ceil(MAX_HEIGHT), piece / column_cuts % row_cuts, row_cuts);
                let rows = tiles.start * MAX_HEIGHT..rows.min(tiles.end * MAX_HEIGHT);
                let panels = portion(plan.panels.count, piece % column_cuts, column_cuts);
                let panels: Vec<_> = panels.map(|number| plan.panels.get(number)).collect();
                for slice in parts(0..self.depth.count(), plan.slice_len) {
                    // SAFETY: the caller's promise, and the piece is this thread's.
                    unsafe {
                        self.add_slice(&plan, &mut space, &places, [rows.clone(), slice], &panels)
                    };
                }
            }
        });
    }

    unsafe fn add_slice(
        &self,
        plan: &Plan,
        space: &mut Workspace<T>,
        places: &Places,
        [rows, slice]: [Range<usize>; 2],
        panels: &[Panel],
    ) {
        let [left, right] =
            [self.left, self.right].map(|at| self.firsts[at].wrapping_offset(places[at]));
        let held = panels[0].columns.start..panels[panels.len() - 1].columns.end;
        let pitch = plan.strip[1] * self.loops.tiles.width();
        for block in parts(rows.clone(), plan.strip[0]) {
            let mut starts = space.rows.of(self.sides[0], self.left, block.clone());
            let mut depth = space.left_depth.of(self.depth, self.left, slice.clone());
            let mut spread = left.cast_const();
            if plan.copies_left {
                let (to, width) = (space.left, spread_pitch(plan.strip[0]));
                // SAFETY: the rows and the slice lie in the factor, and the workspace has room.
                unsafe {
                    (self.loops.pack)(&Packing {
                        from: left,
                        rows: depth,
                        columns: starts,
                        to,
                        width,
                    })
                };
                (spread, starts, depth) =
                    (to, &space.copied[0][..block.len()], &space.copied[1][..slice.len()]);
            }
            let direct = self.direct();
            let [down, _] = self.sides.map(|side| side.innermost().strides[OUTPUT]);
            if direct.is_some() {
                let target = |row: usize| (places[OUTPUT] + row as isize * down) as usize;
                space.direct_rows.set_to_one_tap(
                    starts.iter().map(|&start| spread.wrapping_offset(start)),
                    block.clone().map(target),
                );
            }
            for group in panels.chunks(plan.strip[1]) {
                let columns = group[0].columns.start..group[group.len() - 1].columns.end;
                for &Panel { columns: Range { start, end }, width } in group {
                    let mut panel = (
                        space.panels.wrapping_add((start - held.start) * slice.len()),
                        width as isize,
                    );
                    if self.is_packed {
                        panel.0 =
                            right.wrapping_add(start * self.depth.count() + slice.start * width);
                    } else if block.start == rows.start {
                        let all = space.columns.of(self.sides[1], self.right, held.clone());
                        let columns = &all[start - held.start..end - held.start];
                        let terms = space.right_depth.of(self.depth, self.right, slice.clone());
                        let is_read_once = rows.len()
                            <= direct.map_or(self.loops.tiles.height, |_| MAX_UNPACKED_ROWS);
                        match self.depth.even_stride(self.right) {
                            Some(step)
                                if is_read_once
                                    && end - start == width
                                    && are_neighbours(columns) =>
                            {
                                panel = (right.wrapping_offset(terms[0] + columns[0]), step);
                            }
                            // SAFETY: the slice and the columns lie in the factor, and the workspace has room.
                            _ => unsafe {
                                (self.loops.pack)(&Packing {
                                    from: right,
                                    rows: terms,
                                    columns,
                                    to: panel.0,
                                    width,
                                });
                            },
                        }
                    }
                    if let Some(direct) = direct {
                        let is_cold = block.start == rows.start || plan.strip[1] == 1;
                        if is_cold && panel.1 == width as isize {
                            Direct::wish_for_weights(
                                &mut space.wishes,
                                panel.0,
                                width * slice.len(),
                            );
                        }
                        let is_last = slice.end == self.depth.count();
                        let part = Part {
                            kind: Kind::Dense,
                            terms: slice.clone(),
                            panel: &Panel { columns: start..end, width },
                            weights: (panel.0.cast_const(), panel.1),
                            output: self.firsts[OUTPUT],
                            continues: slice.start > 0,
                            finish: is_last.then_some((&self.finish, self.curve)),
                        };
                        self.wish_for_rows(&space.direct_rows, &part, &held, &mut space.wishes);
                        // SAFETY: both factors were just found, and the rows are this thread's.
                        unsafe { direct.write(&space.direct_rows, &part, &mut space.wishes) };
                        continue;
                    }
                    let strip = (space.strip.wrapping_add(start - columns.start), pitch);
                    let sums =
                        Sums { panel: (panel.0.cast_const(), panel.1), spread, depth, strip };
                    let (tiles, mut ahead) = (&self.loops.tiles, Ahead::default());
                    if plan.strip[1] == 1 && panel.1 == width as isize {
                        let len = width * slice.len();
                        let work = block.len() * len / tiles.lanes;
                        ahead.panel = Stream::after_panel(panel.0, len, tiles.block_len(), work);
                    }
                    // SAFETY: both factors were just found, and the strip has its spare rows.
                    unsafe { tiles.by_columns(sums, starts, width, &mut ahead) };
                }
                if direct.is_some() {
                    let is_last = slice.end == self.depth.count();
                    if let Some(activation) = space.activation.as_mut().filter(|_| is_last) {
                        let place = space.direct_rows.targets[0] + columns.start;
                        // SAFETY: these results were just written.
                        unsafe {
                            activation.apply(place, [1, block.len(), columns.len()], [0, down])
                        };
                    }
                    continue;
                }
                let strip = Block { first: space.strip, steps: [0, pitch as isize] };
                let ranges = [block.clone(), columns, slice.clone()];
                // SAFETY: the strip holds these sums, and their place in the output is this thread's.
                unsafe { self.store(strip, places[OUTPUT], ranges, space.activation.as_mut()) };
            }
        }
    }

    /// Wishes for the next panel's part of the output, and for this panel's share of the next rows.
    fn wish_for_rows(
        &self,
        rows: &Rows<T>,
        part: &Part<T>,
        held: &Range<usize>,
        wishes: &mut Wishes,
    ) {
        let (columns, steps) = (&part.panel.columns, self.sides[0].innermost().strides);
        let all_rows = self.batch.count() * self.sides[0].count();
        if all_rows * self.sides[1].count() >= MIN_PREFETCHED_LEN {
            let (row, column) =
                if columns.end < held.end { (0, columns.end) } else { (rows.count, held.start) };
            let offset = rows.targets[0] + row * steps[OUTPUT] as usize + column;
            let shape = [rows.count, part.panel.width.min(held.end - column)];
            let addend = self.finish.addend.map(<[T]>::as_ptr);
            for first in addend.into_iter().chain([part.output.cast_const()]) {
                wishes.add(first.wrapping_add(offset), shape, steps[OUTPUT]);
            }
        }
        if all_rows * self.depth.count() >= MIN_PREFETCHED_LEN {
            let [start, end] =
                [columns.start, columns.end].map(|at| (at - held.start) * rows.count / held.len());
            let ahead = ((rows.count + start) as isize).wrapping_mul(steps[self.left]);
            let first = rows.sources[0].wrapping_offset(ahead).wrapping_add(part.terms.start);
            wishes.add(first, [end - start, part.terms.len()], steps[self.left]);
        }
    }

    /// The first slice brings the shift and the addend, and the last is clamped and activated.
    unsafe fn store(
        &self,
        strip: Block<T>,
        start: isize,
        [rows, columns, slice]: [Range<usize>; 3],
        activation: Option<&mut Activation>,
    ) {
        let [down, across] = self.sides.map(|side| side.innermost().strides[OUTPUT]);
        let place = start + rows.start as isize * down + columns.start as isize * across;
        let to = Block { first: self.firsts[OUTPUT].wrapping_offset(place), steps: [0, down] };
        if across != 1 {
            for row in 0..rows.len() as isize {
                for column in 0..columns.len() as isize {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let sum = *strip.first.offset(row * strip.steps[1] + column);
                        let to = to.first.offset(row * down + column * across);
                        *to = if slice.start > 0 { *to + sum } else { sum };
                    }
                }
            }
            return;
        }
        let (shape, is_last) = ([1, rows.len(), columns.len()], slice.end == self.depth.count());
        let mut pass = self.finish.pass(
            shape,
            [strip, to],
            (place as usize, columns.start),
            self.curve.filter(|_| is_last),
        );
        (pass.is_by_column, pass.bounds) = (true, pass.bounds.filter(|_| is_last));
        if slice.start > 0 {
            (pass.shift, pass.addend) = (None, Some(to.first.cast_const()));
        }
        // SAFETY: the caller's promise.
        unsafe {
            (self.loops.finish)(&pass);
            if let Some(activation) = activation.filter(|_| is_last) {
                activation.apply(place as usize, shape, to.steps);
            }
        }
    }
}

/// Where a range of a nest's iterations lies in a tensor. It is kept until the range changes.
#[derive(Default)]
struct Offsets {
    range: Range<usize>,
    values: Vec<isize>,
}

impl Offsets {
    fn of(&mut self, nest: &Nest, tensor: usize, range: Range<usize>) -> &[isize] {
        if self.range != range {
            self.values.clear();
            let (inner, mut start) = (nest.innermost(), range.start);
            while start < range.end {
                let len = (inner.len - start % inner.len).min(range.end - start);
                let mut places = Places::default();
                nest.advance(&mut places, start);
                let (first, step) = (places[tensor], inner.strides[tensor]);
                self.values.extend((0..len as isize).map(|at| first + at * step));
                start += len;
            }
            self.range = range;
        }
        &self.values
    }
}
