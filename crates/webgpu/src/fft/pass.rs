//! One dispatch, as plain data: how it loads, what it computes, and how it stores.

use std::collections::BTreeMap;

use dftops_core::stage::{Region, Start};
use dftops_core::view::{Framing, ViewAxis};
use dftops_core::{Element, Modes, Parts};

use super::tables::Table;

/// The invocations of a workgroup. Every device allows this many.
pub const THREADS: usize = 128;

/// Work on each line of an array along one axis.
#[derive(Clone, Debug)]
pub struct Pass {
    pub lines: Lines,
    pub kind: PassKind,
    pub load: Load,
    pub store: Store,
}

#[derive(Clone, Debug)]
pub struct Lines {
    /// Of the array.
    pub shape: Vec<usize>,
    /// With none, each element is a line.
    pub axis: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassKind {
    /// One step of Stockham's forward transform: it cuts each line into columns of `radix` points,
    /// which join transforms of length `done` into ones of `done * radix`. A workgroup holds
    /// `columns_per_group` of them in its memory. A line that fits there is a single column.
    Butterflies { radix: usize, done: usize, columns_per_group: usize },
    /// Each sample is the sum of the windowed frames that cover it.
    Overlap { divides_by_envelope: bool },
}

/// The steps happen in the order of the fields.
#[derive(Clone, Debug)]
pub struct Load {
    pub array: Array,
    /// The others are zero.
    pub held: KeptPoints,
    pub scale: f64,
    /// If present, the lines are frames of the array's signals, and the operand is the window.
    pub framing: Option<Framing>,
    /// What the array is multiplied by.
    pub operand: Option<Array>,
    pub conjugates_operand: bool,
    /// Whether the second half of a line is the conjugated mirror image of the first.
    pub mirrors: bool,
    pub conjugates: bool,
    pub factors: Option<Table>,
}

/// The steps happen in the order of the fields. A real array takes the real parts.
#[derive(Clone, Debug)]
pub struct Store {
    pub factors: Option<Table>,
    pub conjugates: bool,
    pub scale: f64,
    pub real_bins: Option<RealBins>,
    /// The others are dropped.
    pub held: KeptPoints,
    pub array: Array,
}

/// The bins of a real signal whose imaginary part is set to `zero`.
#[derive(Clone, Debug)]
pub struct RealBins {
    pub zero: f64,
    /// For each transformed axis, where the array holds the one or two that mirror themselves.
    pub indices: BTreeMap<usize, [usize; 2]>,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub start: Start,
    pub element: Element,
    pub parts: Parts,
    /// How far an imaginary part lies after its real part, if the array has any.
    pub imaginary_offset: Option<isize>,
    /// For each axis of [`Lines::shape`].
    pub strides_elems: Vec<isize>,
}

/// Which points of a line an array holds, side by side: the first and the last few of `len`.
#[derive(Clone, Copy, Debug)]
pub struct KeptPoints {
    pub len: usize,
    pub ends: Modes,
    /// As [`ViewAxis::roll`].
    pub roll: usize,
}

impl Pass {
    /// Of what it reads, its operand, and what it writes. With no operand, the first stands in.
    pub fn starts(&self) -> [Start; 3] {
        let Load { array, operand, .. } = &self.load;
        [array.start, operand.as_ref().unwrap_or(array).start, self.store.array.start]
    }

    /// The columns of one line.
    pub fn columns(&self) -> usize {
        match self.kind {
            PassKind::Butterflies { radix, .. } => self.lines.len() / radix,
            PassKind::Overlap { .. } => self.lines.len(),
        }
    }

    pub fn all_columns(&self) -> usize {
        self.columns() * self.lines.batch().map(|(_, len)| len).product::<usize>()
    }

    pub fn workgroups(&self) -> usize {
        self.all_columns().div_ceil(match self.kind {
            PassKind::Butterflies { columns_per_group, .. } => columns_per_group,
            // Each reads the whole window for its peak: at most two weights for each of its samples.
            PassKind::Overlap { .. } => {
                let window_len =
                    self.load.framing.as_ref().map_or(0, |framing| framing.window.len());
                THREADS.max(window_len / 2)
            }
        })
    }

    pub fn roots(&self) -> Option<Table> {
        matches!(self.kind, PassKind::Butterflies { .. }).then(|| Table::Roots(self.lines.len()))
    }
}

impl Lines {
    pub fn along(shape: &[usize], axis: usize, len: usize) -> Self {
        let mut shape = shape.to_vec();
        shape[axis] = len;
        Self { shape, axis: Some(axis) }
    }

    /// The points of one line.
    pub fn len(&self) -> usize {
        self.axis.map_or(1, |axis| self.shape[axis])
    }

    /// The other axes, with their lengths.
    pub fn batch(&self) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().copied().enumerate().filter(|&(axis, _)| Some(axis) != self.axis)
    }
}

impl Load {
    pub fn new(array: Array, held: KeptPoints) -> Self {
        Self {
            array,
            held,
            scale: 1.0,
            framing: None,
            operand: None,
            conjugates_operand: false,
            mirrors: false,
            conjugates: false,
            factors: None,
        }
    }
}

impl Store {
    pub fn new(array: Array, held: KeptPoints) -> Self {
        Self { factors: None, conjugates: false, scale: 1.0, real_bins: None, held, array }
    }

    /// The load that reads this back.
    pub fn reloaded(&self) -> Load {
        Load::new(self.array.clone(), self.held)
    }
}

impl From<&Region> for Array {
    fn from(Region { start, view }: &Region) -> Self {
        let strides_elems = view.axes.iter().map(|axis| axis.stride_elems).collect();
        let imaginary_offset = view.is_complex().then(|| view.imaginary_offset());
        Self {
            start: *start,
            element: view.element,
            parts: view.parts,
            imaginary_offset,
            strides_elems,
        }
    }
}

impl KeptPoints {
    /// What a view holds of a line of `len` points. A onesided view is shorter than its line.
    pub fn of(axis: ViewAxis, len: usize) -> Self {
        Self { len, ends: axis.kept(), roll: axis.roll }
    }

    pub fn all(len: usize) -> Self {
        Self::first(len, len)
    }

    pub fn first(count: usize, len: usize) -> Self {
        Self { len, ends: Modes { low: count.min(len), high: 0 }, roll: 0 }
    }
}
