//! Brings a view into a tensor of a given order of axes, with as few nodes as it can.

use dftops_core::dim::{Algebra, Op};

use super::write::Scribe;
use crate::facts::{Sym, product};
use crate::layer::{Term, View, shift_to};
use crate::rewrite::writer::{Len, Wire};

/// A constant is stored with its repeats up to this many numbers. A larger one gets an `Expand`.
const MAX_REPEATED: usize = 1 << 14;
const MIN_ROW_LEN: usize = 32;

/// For each axis of a tensor, the axes that are merged into it. None of those has length 1.
pub type Layout = Vec<Vec<usize>>;

/// Each axis by itself.
pub fn apart(axes: impl IntoIterator<Item = usize>) -> Layout {
    axes.into_iter().map(|axis| vec![axis]).collect()
}

fn without_units(layout: &Layout, dims: &[Sym]) -> Layout {
    layout
        .iter()
        .map(|group| group.iter().copied().filter(|&axis| !dims[axis].is(1)).collect())
        .collect()
}

/// An axis that the layout leaves out has length 1, or is broadcast.
#[derive(Clone)]
pub struct Held {
    pub wire: Wire,
    pub layout: Layout,
}

impl Held {
    pub fn dims(&self, dims: &[Sym]) -> Vec<Sym> {
        self.layout.iter().map(|group| product(group.iter().map(|&axis| &dims[axis]))).collect()
    }
}

/// Which axes of a tensor may have length 1, for their reader to broadcast.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Whole,
    Broadcast,
    /// All but the last.
    Parts,
    /// All but the last two.
    Matrix,
}

impl Fill {
    /// The layout without the groups that may be left out, as `varies` holds along none of their axes.
    fn least(self, layout: &Layout, varies: impl Fn(usize) -> bool) -> Layout {
        let whole = match self {
            Self::Whole => layout.len(),
            Self::Broadcast => 0,
            Self::Parts => 1,
            Self::Matrix => 2,
        };
        let is_needed =
            |at: usize| at + whole >= layout.len() || layout[at].iter().any(|&axis| varies(axis));
        (0..layout.len())
            .map(|at| if is_needed(at) { layout[at].clone() } else { Vec::new() })
            .collect()
    }
}

impl Scribe<'_, '_> {
    pub fn placed(&mut self, view: &View, layout: &Layout, fill: Fill) -> Option<Wire> {
        let (dims, layout) = (&view.dims, without_units(layout, &view.dims));
        let held = self.constant(view, &layout, fill).or_else(|| self.laid(view, &layout))?;
        let present = held.layout.concat();
        let layout = fill.least(&layout, |axis| present.contains(&axis));
        let all = layout.concat();
        if all.len() == present.len() {
            return self.arranged(held, dims, &layout);
        }
        let spaced =
            all.iter().map(|axis| if present.contains(axis) { vec![*axis] } else { Vec::new() });
        let (wire, full) = (self.arranged(held, dims, &spaced.collect())?, apart(all));
        let lens: Vec<_> =
            full.iter().map(|group| self.length(dims, group)).collect::<Option<_>>()?;
        let wire = self.writer.op("Expand", &[wire, self.writer.vector(&lens)]);
        self.regrouped(&Held { wire, layout: full }, dims, &layout)
    }

    /// The view, computed now. `None` also for weights that are stored just so already.
    fn constant(&mut self, view: &View, layout: &Layout, fill: Fill) -> Option<Held> {
        let array = self.layer.array(view)?.compacted();
        let varies = |axis: usize| array.shape[axis] > 1;
        let count =
            |layout: &Layout| product(layout.iter().flatten().map(|&axis| &view.dims[axis])).size();
        let mut least = fill.least(layout, varies);
        // Hosts broadcast a row at a time, and are slow if the rows are short.
        for at in (0..layout.len()).rev().take_while(|_| fill == Fill::Broadcast) {
            let row = count(&least[at + 1..].to_vec()).unwrap_or(usize::MAX);
            let mut longer = least.clone();
            longer[at] = layout[at].clone();
            let is_short = row < MIN_ROW_LEN && (row > 1 || longer[at] == least[at]);
            if !is_short || count(&longer).is_none_or(|count| count > MAX_REPEATED) {
                break;
            }
            least = longer;
        }
        let mut layout = least;
        if count(&layout).is_none_or(|count| count > MAX_REPEATED.max(4 * array.values.len())) {
            layout = apart(layout.concat().into_iter().filter(|&axis| varies(axis)));
        }
        let order = layout.concat();
        let is_stored = matches!(self.layer.term(view.term), Term::Value { .. })
            && view.is_whole_along(order.iter().copied());
        let room = self.room.checked_sub(count(&layout)? * self.layer.dtype.size_bytes());
        self.room = room.filter(|_| !is_stored || order.is_empty())?;

        let len = |axis: usize| view.dims[axis].size().unwrap_or(1);
        let values = array.arranged(order.iter().map(|&axis| (axis, len(axis)))).values;
        let shape: Vec<_> =
            layout.iter().map(|group| group.iter().map(|&axis| len(axis)).product()).collect();
        Some(Held { wire: self.writer.reals(self.layer.dtype, &shape, values), layout })
    }

    /// The view in whichever order its term is held. `wish` is the order that its reader would like.
    pub fn laid(&mut self, view: &View, wish: &Layout) -> Option<Held> {
        if let Some(held) = self.constant(view, &without_units(wish, &view.dims), Fill::Broadcast) {
            return Some(held);
        }
        let view = self.narrowed.view(view);
        let mut dims = self.layer.dims(view.term).to_vec();
        let mut own_wish: Layout = wish
            .iter()
            .map(|group| group.iter().filter_map(|&axis| view.source_of(axis)).collect())
            .collect();
        // Entries of an outer axis are blocks of memory, which hosts pick out faster.
        let is_picked = |viewed: &usize| {
            !dims[*viewed].is(1) && view.index[*viewed].walk.is_none_or(|(_, step)| step != 1)
        };
        own_wish.iter_mut().for_each(|group| group.retain(|viewed| !is_picked(viewed)));
        let unwished = |viewed: &usize| !dims[*viewed].is(1) && !own_wish.concat().contains(viewed);
        own_wish.splice(..0, apart((0..dims.len()).filter(unwished).collect::<Vec<_>>()));
        let mut held = self.term(view.term, &own_wish)?;

        let cut: Vec<_> =
            held.layout.concat().into_iter().filter(|&viewed| !view.keeps(viewed)).collect();
        let split = held.layout.iter().flat_map(|group| {
            match group.iter().any(|viewed| cut.contains(viewed)) {
                true => apart(group.iter().copied()),
                false => vec![group.clone()],
            }
        });
        let layout = split.collect();
        held = Held { wire: self.regrouped(&held, &dims, &layout)?, layout };
        let mut spans = Vec::new();
        for viewed in cut {
            let (index, place) =
                (&view.index[viewed], held.layout.iter().position(|group| group == &[viewed])?);
            let (first, count, step) = (
                index.first() as i64,
                view.count(viewed) as i64,
                index.walk.map_or(1, |walk| walk.1),
            );
            if view.covers(viewed) {
                let len = self.length(&dims, &[viewed])?;
                held.wire =
                    self.writer.roll(held.wire, place, len, shift_to(index.start, &dims[viewed]));
                continue;
            }
            let (len, end) = (dims[viewed].known()?, first + i64::from(step) * count);
            dims[viewed] = count.into();
            if view.wraps(viewed) {
                let parts = [(first, len), (0, end - len)]
                    .map(|(start, end)| self.slices(held.wire, &[[place as i64, start, end, 1]]));
                held.wire = self.writer.concat(&parts, place as i64);
            } else {
                // A negative end would count from the other end.
                spans.push([
                    place as i64,
                    first,
                    if end < 0 { -len - 1 } else { end },
                    step.into(),
                ]);
            }
        }
        let layout = held
            .layout
            .iter()
            .map(|group| group.iter().filter_map(|&viewed| view.index[viewed].axis()).collect());
        Some(Held { wire: self.slices(held.wire, &spans), layout: layout.collect() })
    }

    /// Each span is an axis, a start, an end and a step.
    fn slices(&self, wire: Wire, spans: &[[i64; 4]]) -> Wire {
        if spans.is_empty() {
            return wire;
        }
        let [axes, starts, ends, steps] = [0, 1, 2, 3]
            .map(|at| self.writer.ints(&Vec::from_iter(spans.iter().map(|span| span[at]))));
        self.writer.op("Slice", &[wire, starts, ends, axes, steps])
    }

    /// The layout has the same axes, in any order.
    pub fn arranged(&mut self, held: Held, dims: &[Sym], layout: &Layout) -> Option<Wire> {
        let (own, wanted) = (held.layout.concat(), layout.concat());
        if own == wanted {
            return self.regrouped(&held, dims, layout);
        }
        if let Some(perm) = permutation(&held.layout, layout) {
            return Some(self.writer.transpose(held.wire, &perm));
        }
        // Axes that stay neighbours move as one.
        let runs = |from: &[usize], to: &[usize]| -> Layout {
            from.chunk_by(|&a, &b| to.windows(2).any(|pair| pair == [a, b]))
                .map(<[usize]>::to_vec)
                .collect()
        };
        let (before, after) = (runs(&own, &wanted), runs(&wanted, &own));
        let wire = self.regrouped(&held, dims, &before)?;
        let wire = self.writer.transpose(wire, &permutation(&before, &after)?);
        self.regrouped(&Held { wire, layout: after }, dims, layout)
    }

    /// The layout has the same axes, in the same order.
    pub fn regrouped(&mut self, held: &Held, dims: &[Sym], layout: &Layout) -> Option<Wire> {
        if held.layout == *layout {
            return Some(held.wire);
        }
        let lens = Held { wire: held.wire, layout: layout.clone() }.dims(dims);
        let known: Vec<_> = lens.iter().map(|len| len.known().unwrap_or(-1)).collect();
        if known.iter().filter(|&&len| len < 0).count() < 2 {
            return Some(self.writer.op("Reshape", &[held.wire, self.writer.ints(&known)]));
        }
        let lens: Vec<_> =
            layout.iter().map(|group| self.length(dims, group)).collect::<Option<_>>()?;
        Some(self.writer.reshape_to(held.wire, &[self.writer.vector(&lens)]))
    }

    /// It leaves no length to be inferred, so it fails for a tensor of another size.
    pub fn reshaped_exactly(&mut self, wire: Wire, dims: &[Sym]) -> Option<Held> {
        let long: Vec<_> = (0..dims.len()).filter(|&axis| !dims[axis].is(1)).collect();
        let lens: Vec<_> =
            long.iter().map(|&axis| self.length(dims, &[axis])).collect::<Option<_>>()?;
        let shape = if lens.is_empty() { self.writer.ints(&[]) } else { self.writer.vector(&lens) };
        Some(Held { wire: self.writer.reshape_to(wire, &[shape]), layout: apart(long) })
    }

    /// Of these axes together. `None` if no tensor at hand has one of their free lengths.
    pub fn length(&self, dims: &[Sym], axes: &[usize]) -> Option<Len> {
        let each = axes.iter().map(|&axis| {
            let free =
                || self.lengths.get(&dims[axis]).map(|&(wire, axis)| self.writer.dim(wire, axis));
            dims[axis].size().map(Len::Known).or_else(free)
        });
        let each: Vec<_> = each.collect::<Option<_>>()?;
        Some(
            each.into_iter()
                .reduce(|a, b| self.writer.apply(Op::Mul, a, b))
                .unwrap_or(Len::Known(1)),
        )
    }
}

/// For each group of `to`, the one of `from` that it is.
fn permutation(from: &Layout, to: &Layout) -> Option<Vec<usize>> {
    let mut perm = Vec::new();
    for group in to {
        perm.push((0..from.len()).find(|at| from[*at] == *group && !perm.contains(at))?);
    }
    (perm.len() == from.len()).then_some(perm)
}
